/* Aligned tables. A table keeps only the text of its cells, so that a million rows stay small. */
#pragma once

#include <jansson.h>

#include "client/statctl/terminal.h"

#define COLUMNS_MAX 16

/* Writes a value, which is never NULL, as printable text. Writing nothing leaves the cell empty. */
typedef enum style cell_writer(FILE *out, json_t *value);

enum column_flag {
	ALIGN_LEFT = 0,
	ALIGN_RIGHT = 1 << 0,
	IF_USED = 1 << 1, /* left out while all its cells are empty */
	OWNER = 1 << 2,   /* says whose the row is */
	CURRENT = 1 << 3, /* means nothing once the processes have ended */
	ELASTIC = 1 << 4, /* cut short to fit the room */
	SPARE = 1 << 5,   /* left out to fit it, from the right */
};

/* A list of these ends with a NULL title. */
struct column {
	const char *title, *path;
	cell_writer *write;
	unsigned flags;
};

/* Set `columns`, and zero the rest. It must not move while it has rows. */
struct table {
	const struct column *columns;
	unsigned omitted; /* IF_USED columns with any of these flags stay empty */
	size_t room;      /* the columns of the screen, if it has to fit */
	size_t rows;
	size_t widths[COLUMNS_MAX];
	bool titled;

	FILE *stream;
	char *cells; /* each is its text, a NUL and its style */
	size_t size, capacity;
};

void table_add(struct table *table, json_t *row);
void table_add_all(struct table *table, json_t *rows);
/* Prints the rows and lets them go. Later ones line up with them where they fit. */
void table_print(struct table *table, FILE *out);
/* Lets the rows go, and gives the widths that they need. A table that starts with those lines up with them. */
void table_measure(struct table *table, size_t ret_widths[COLUMNS_MAX]);
void table_clear(struct table *table);

/* A table of an array's elements, after an empty line. Nothing if there are none. */
void table_print_array(FILE *out, const struct column *columns, json_t *rows);
/* One row, as a line for each cell that is not empty. */
void table_print_record(FILE *out, const struct column *columns, json_t *row);
