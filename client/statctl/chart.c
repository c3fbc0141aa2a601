#include "client/statctl/chart.h"

#include "client/statctl/terminal.h"
#include "proto/units.h"

#define WIDTH 60
#define HEIGHT 5
#define STEPS 8 /* in one row */
#define LABEL_WIDTH 10
#define GAP (-1)

/* A column shows the highest point under it, so that no spike is lost. */
static json_int_t column_value(json_t *points, size_t column, size_t width)
{
	size_t count = json_array_size(points), first = column * count / width;
	json_int_t highest = GAP;

	for (size_t i = first; i < greatest(first + 1, (column + 1) * count / width); i++) {
		json_t *point = json_array_get(points, i);

		if (json_is_integer(point) && json_integer_value(point) > highest)
			highest = json_integer_value(point);
	}
	return highest;
}

static const char *block(unsigned steps)
{
	static const char *const blocks[STEPS + 1] = { " ",      "\u2581", "\u2582", "\u2583", "\u2584",
		                                       "\u2585", "\u2586", "\u2587", "\u2588" };
	static const char *const ascii[STEPS + 1] = { " ", "_", "_", ".", ".", "o", "o", "#", "#" };

	return (terminal_draws() ? blocks : ascii)[steps];
}

/* Any sample gets at least one step, to tell it from a gap. */
static unsigned column_height(json_int_t value, json_int_t top, unsigned steps)
{
	if (value == GAP)
		return 0;
	return top ? (unsigned)greatest(1, (uint64_t)((double)value / (double)top * steps + 0.5)) : 1;
}

/* Returns the highest point, which fills all the steps, or GAP. */
static json_int_t measure(json_t *points, size_t width, unsigned steps, unsigned heights[WIDTH])
{
	json_int_t top = column_value(points, 0, 1);

	for (size_t i = 0; i < width; i++)
		heights[i] = column_height(column_value(points, i, width), top, steps);
	return top;
}

void chart_print_line(FILE *out, json_t *points, size_t width)
{
	unsigned heights[WIDTH];

	width = least(width, WIDTH);
	/* One step short of a full block, so that the charts of neighbouring rows do not run together. */
	if (measure(points, width, STEPS - 1, heights) != GAP)
		for (size_t i = 0; i < width; i++)
			fputs(block(heights[i]), out);
}

static void print_row(FILE *out, const char *label, const unsigned heights[WIDTH], unsigned floor)
{
	size_t end = WIDTH;

	while (end && heights[end - 1] <= floor)
		end--;
	fprintf(out, "%*s %s", LABEL_WIDTH, label, terminal_draws() ? "\u2502" : "|");
	for (size_t i = 0; i < end; i++)
		fputs(block(heights[i] > floor ? (unsigned)least(heights[i] - floor, STEPS) : 0), out);
	fputc('\n', out);
}

void chart_print(FILE *out, const char *title, json_t *points, uint64_t interval_ns)
{
	unsigned heights[WIDTH];
	json_int_t top = measure(points, WIDTH, HEIGHT * STEPS, heights);
	char text[UNITS_TEXT_SIZE];

	if (top == GAP)
		return;
	fputc('\n', out);
	print_styled(out, STYLE_BOLD, title);
	fprintf(out, " over %s\n", duration_format(text, json_array_size(points) * interval_ns));
	bytes_format(text, (uint64_t)top);
	for (unsigned row = HEIGHT; row-- > 0;)
		print_row(out, row == HEIGHT - 1 ? text : row == 0 ? "0" : "", heights, row * STEPS);
}
