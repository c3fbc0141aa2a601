#include "client/statctl/table.h"

#include <assert.h>

#include "client/statctl/ctl.h"
#include "client/statctl/field.h"

#define GAP 2
/* A wider cell pushes its own row aside, instead of padding every other. */
#define WIDTH_MAX 100

struct cell {
	const char *text;
	enum style style;
};

void table_add(struct table *table, json_t *row)
{
	if (!table->stream)
		table->stream = must(open_memstream(&table->cells, &table->size));
	for (const struct column *column = table->columns; column->title; column++) {
		json_t *value = column->flags & table->omitted ? NULL : field(row, column->path);
		enum style style = value ? column->write(table->stream, value) : STYLE_PLAIN;

		assert(column < table->columns + COLUMNS_MAX);
		putc_unlocked('\0', table->stream);
		putc_unlocked(style, table->stream);
	}
	table->rows++;
}

void table_add_all(struct table *table, json_t *rows)
{
	for (size_t i = 0; i < json_array_size(rows); i++)
		table_add(table, json_array_get(rows, i));
}

void table_clear(struct table *table)
{
	if (table->stream)
		fclose(table->stream);
	free(table->cells);
	table->stream = NULL;
	table->cells = NULL;
	table->rows = 0;
}

static const char *first_cell(struct table *table)
{
	return must(fflush(table->stream) == 0 && !ferror(table->stream) ? table->cells : NULL);
}

static struct cell next_cell(const char **at)
{
	const char *text = *at;

	*at += strlen(text) + 2;
	return (struct cell){ text, (enum style)(*at)[-1] };
}

/* A width of 0 leaves the column out. Returns whether one has come that was left out before. */
static bool measure(struct table *table)
{
	const char *at = first_cell(table);
	bool grew = false;

	for (size_t row = 0; row < table->rows; row++)
		for (size_t i = 0; table->columns[i].title; i++) {
			size_t width = text_width(next_cell(&at).text);

			if (!table->widths[i] && (width || !(table->columns[i].flags & IF_USED))) {
				table->widths[i] = strlen(table->columns[i].title);
				grew = true;
			}
			if (width <= WIDTH_MAX)
				table->widths[i] = greatest(table->widths[i], width);
		}
	return grew;
}

/* Blanks are owed until something follows them, so that no line ends in any. */
static void print_cell(FILE *out, const struct column *column, size_t width, struct cell cell, size_t *owed)
{
	if (!width)
		return;
	if (!*cell.text)
		cell = (struct cell){ "-", STYLE_DIM };

	size_t padding = width - least(width, text_width(cell.text));
	size_t before = column->flags & ALIGN_RIGHT ? padding : 0;

	for (size_t i = 0; i < *owed + before; i++)
		putc_unlocked(' ', out);
	print_styled(out, cell.style, cell.text);
	*owed = padding - before + GAP;
}

static void print_titles(const struct table *table, FILE *out)
{
	size_t owed = 0;

	for (size_t i = 0; table->columns[i].title; i++)
		print_cell(out, &table->columns[i], table->widths[i],
		           (struct cell){ table->columns[i].title, STYLE_BOLD }, &owed);
	putc_unlocked('\n', out);
}

void table_print(struct table *table, FILE *out)
{
	if (!table->rows)
		return;
	if (measure(table))
		print_titles(table, out);

	const char *at = first_cell(table);

	for (size_t row = 0; row < table->rows; row++) {
		size_t owed = 0;

		for (size_t i = 0; table->columns[i].title; i++)
			print_cell(out, &table->columns[i], table->widths[i], next_cell(&at), &owed);
		putc_unlocked('\n', out);
	}
	table_clear(table);
}

void table_print_array(FILE *out, const struct column *columns, json_t *rows)
{
	struct table table = { .columns = columns };

	table_add_all(&table, rows);
	if (table.rows)
		fputc('\n', out);
	table_print(&table, out);
}

void table_print_record(FILE *out, const struct column *columns, json_t *row)
{
	AUTO(table_clear) struct table table = { .columns = columns };
	size_t width = 0;

	for (const struct column *column = columns; column->title; column++)
		width = greatest(width, strlen(column->title));
	table_add(&table, row);

	const char *at = first_cell(&table);

	for (const struct column *column = columns; column->title; column++) {
		struct cell cell = next_cell(&at);

		if (!*cell.text)
			continue;
		fprintf(out, "%-*s", (int)width + GAP, column->title);
		print_styled(out, cell.style, cell.text);
		fputc('\n', out);
	}
}
