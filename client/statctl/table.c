#include "client/statctl/table.h"

#include <assert.h>
#include <stdio_ext.h>

#include "client/statctl/ctl.h"
#include "client/statctl/field.h"

#define GAP 2
/* A wider cell pushes its own row aside, instead of padding every other. */
#define WIDTH_MAX 100
/* An elastic column shrinks to the first before spare ones go, and to the second after. */
#define WIDTH_FAIR 32
#define WIDTH_MIN 7

struct cell {
	const char *text;
	enum style style;
};

/* Unlike open_memstream(), which grows by copying, this never holds a large table twice. */
static ssize_t store_cells(void *cookie, const char *bytes, size_t size)
{
	struct table *table = cookie;

	if (table->size + size > table->capacity) {
		table->capacity = 2 * (table->size + size);
		table->cells = must(realloc(table->cells, table->capacity));
	}
	memcpy(table->cells + table->size, bytes, size);
	table->size += size;
	return (ssize_t)size;
}

void table_add(struct table *table, json_t *row)
{
	if (!table->stream) {
		table->stream = must(fopencookie(table, "w", (cookie_io_functions_t){ .write = store_cells }));
		__fsetlocking(table->stream, FSETLOCKING_BYCALLER);
	}
	for (const struct column *column = table->columns; column->title; column++) {
		json_t *value = column->flags & table->omitted ? nullptr : field(row, column->path);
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
	table->stream = nullptr;
	table->cells = nullptr;
	table->rows = table->size = table->capacity = 0;
}

static const char *first_cell(struct table *table)
{
	fflush(table->stream);
	return table->cells;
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
			if (width <= WIDTH_MAX || table->columns[i].flags & ELASTIC)
				table->widths[i] = greatest(table->widths[i], width);
		}
	return grew;
}

static bool fits(const struct table *table)
{
	size_t total = 0;

	for (size_t i = 0; table->columns[i].title; i++)
		total += table->widths[i] ? table->widths[i] + GAP : 0;
	return total <= table->room + GAP;
}

static void squeeze(struct table *table, size_t narrowest)
{
	while (!fits(table)) {
		size_t *widest = &narrowest;

		for (size_t i = 0; table->columns[i].title; i++)
			if (table->columns[i].flags & ELASTIC && table->widths[i] > *widest)
				widest = &table->widths[i];
		if (widest == &narrowest)
			return;
		--*widest;
	}
}

static void make_fit(struct table *table)
{
	size_t natural[COLUMNS_MAX], count = 0;

	memcpy(natural, table->widths, sizeof(natural));
	squeeze(table, WIDTH_FAIR);
	while (table->columns[count].title)
		count++;
	while (count-- > 0 && !fits(table))
		if (table->columns[count].flags & SPARE)
			table->widths[count] = natural[count] = 0;
	memcpy(table->widths, natural, sizeof(natural));
	squeeze(table, WIDTH_MIN);
}

/* Text that is wider than `width`, with a mark in place of what is over. The caller frees it. */
static char *cut_short(const char *text, size_t width)
{
	size_t size = 0, used = 0, step, columns;
	char *cut;

	for (; (step = text_step(text + size, &columns)) && used + columns < width; size += step)
		used += columns;
	return must(asprintf(&cut, "%.*s%s", (int)size, text, terminal_draws() ? "\u2026" : "~") < 0 ? nullptr : cut);
}

/* Blanks are owed until something follows them, so that no line ends in any. */
static void print_cell(FILE *out, const struct column *column, size_t width, struct cell cell, size_t *owed)
{
	if (!width)
		return;
	if (!*cell.text)
		cell = (struct cell){ "-", STYLE_DIM };

	AUTO(drop_memory)
	char *cut = column->flags & ELASTIC && text_width(cell.text) > width ? cut_short(cell.text, width) : nullptr;

	cell.text = cut ? cut : cell.text;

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

void table_measure(struct table *table, size_t ret_widths[COLUMNS_MAX])
{
	if (table->rows)
		measure(table);
	memcpy(ret_widths, table->widths, sizeof(table->widths));
	table_clear(table);
}

void table_print(struct table *table, FILE *out)
{
	if (!table->rows)
		return;

	bool has_new_column = measure(table);
	const char *at = first_cell(table);

	if (table->room)
		make_fit(table);
	if (has_new_column || !table->titled)
		print_titles(table, out);
	table->titled = true;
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
