/* What top shows, as text. */
#pragma once

#include "client/statctl/table.h"
#include "client/statctl/top/feed.h"

#define SORTS 7
extern const char *const sort_keys[SORTS + 1];

/* What the user has chosen. */
struct outlook {
	struct wishes wishes;
	int sort;
	bool reversed, typing;
	json_int_t selected;  /* the id of a process, which the cursor follows; 0 stays with the first row */
	size_t cursor, first; /* among the processes that are listed */
};

/* What it lists, in order, as new arrays. */
json_t *outlook_findings(const struct outlook *outlook, const struct snapshot *snapshot);
json_t *outlook_processes(const struct outlook *outlook, const struct snapshot *snapshot);

struct frame {
	size_t columns, lines;         /* 0 for as many as it takes */
	size_t page;                   /* set by printing: how many processes fit */
	const struct column *measured; /* what the widths are of; set it to NULL when the processes change */
	size_t widths[COLUMNS_MAX];
};

/* Scrolls the cursor into view. The first process is on FRAME_FIRST_ROW. */
void frame_print(FILE *out, struct frame *frame, struct outlook *outlook, const struct snapshot *snapshot,
                 json_t *processes);
#define FRAME_FIRST_ROW 2
