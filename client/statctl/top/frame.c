#include "client/statctl/top/frame.h"

#include "client/statctl/cells.h"
#include "client/statctl/chart.h"
#include "client/statctl/field.h"
#include "client/statctl/rows.h"
#include "client/statctl/top/digest.h"

#define SECTION_HEAD 2      /* an empty line and the titles */
#define PRINTED_ROWS_MAX 10 /* of series and of findings, off a terminal */
#define WIDE_TERMINAL 140

const char *const sort_keys[SORTS + 1] = { "rss", "xsmem", "device", "live", "heartbeat", "pid", "app", nullptr };
static const char *const sort_paths[SORTS] = {
	"memory.rss.now", "memory.xsmem.now", "memory.device.now", "live", "heartbeat", "pid", "app"
};

/* Amounts come largest first. */
static int compare_by(const char *path, json_t *a, json_t *b)
{
	if (strcmp(path, "app") == 0)
		return strverscmp(field_text(a, path), field_text(b, path));
	if (strcmp(path, "heartbeat") == 0)
		return heartbeat_urgency(field_text(b, path)) - heartbeat_urgency(field_text(a, path));

	json_int_t left = field_integer(a, path), right = field_integer(b, path);

	return strcmp(path, "pid") == 0 ? COMPARE(left, right) : COMPARE(right, left);
}

static int process_order(json_t *a, json_t *b, const void *context)
{
	const struct outlook *outlook = context;

	return compare_by(sort_paths[outlook->sort], outlook->reversed ? b : a, outlook->reversed ? a : b);
}

static int newest_first(json_t *a, json_t *b, const void *)
{
	return compare_by("id", a, b);
}

static json_t *matching(json_t *rows, row_order *order, const struct outlook *outlook)
{
	AUTO(drop_json) json_t *kept = must(json_array());

	for (size_t i = 0; i < json_array_size(rows); i++)
		if (row_matches(json_array_get(rows, i), outlook->wishes.filter))
			json_array_append(kept, json_array_get(rows, i));
	return rows_sorted(kept, order, outlook);
}

json_t *outlook_findings(const struct outlook *outlook, const struct snapshot *snapshot)
{
	return matching(snapshot->findings, newest_first, outlook);
}

json_t *outlook_processes(const struct outlook *outlook, const struct snapshot *snapshot)
{
	return matching(snapshot->processes, process_order, outlook);
}

static enum style cell_short_chart(FILE *out, json_t *points)
{
	chart_print_line(out, points, RECENT_POINTS / 6);
	return STYLE_PLAIN;
}

static enum style cell_long_chart(FILE *out, json_t *points)
{
	chart_print_line(out, points, RECENT_POINTS / 2);
	return STYLE_PLAIN;
}

static enum style cell_present(FILE *out, json_t *series)
{
	if (field(series, "value"))
		return cell_number(out, field(series, "value"));
	if (field(series, "live")) {
		cell_integer(out, field(series, "live"));
		fputs(" live", out);
	} else if (field(series, "period.p99_ns")) {
		fputs("p99 ", out);
		cell_duration(out, field(series, "period.p99_ns"));
	}
	return STYLE_PLAIN;
}

static enum style cell_age(FILE *out, json_t *time)
{
	uint64_t now = clock_ns(CLOCK_REALTIME), age = now - least(now, (uint64_t)json_integer_value(time));
	AUTO(drop_json) json_t *seconds = must(json_integer((json_int_t)greatest(age - age % SECOND, SECOND)));

	return cell_duration(out, seconds);
}

// clang-format off
#define PROCESS_COLUMNS(chart) { \
	{ "PID", "pid", cell_integer, ALIGN_RIGHT }, \
	{ "APP", "app", cell_text, ELASTIC }, \
	{ "USER", "user", cell_text, SPARE }, \
	{ "RSS", "memory.rss", cell_memory_now, ALIGN_RIGHT }, \
	{ "RECENT RSS", "recent", chart, ALIGN_LEFT }, \
	{ "XSMEM", "memory.xsmem", cell_memory_now, ALIGN_RIGHT | IF_USED }, \
	{ "DEVICE", "memory.device", cell_memory_now, ALIGN_RIGHT | IF_USED }, \
	{ "LIVE", "live", cell_integer, ALIGN_RIGHT }, \
	{ "LIVE SIZE", "live_bytes", cell_bytes, ALIGN_RIGHT | IF_USED | SPARE }, \
	{ "BEAT", "heartbeat", cell_state, ALIGN_LEFT }, \
	{ "STEP", "step", cell_integer, ALIGN_RIGHT | IF_USED | SPARE }, \
	{ "PEAK RSS", "memory.rss", cell_memory_peak, ALIGN_RIGHT | SPARE }, \
	{ "TIME", "started_at", cell_age, ALIGN_RIGHT | SPARE }, \
	{}, \
}
// clang-format on

static const struct column narrow_process_columns[] = PROCESS_COLUMNS(cell_short_chart);
static const struct column wide_process_columns[] = PROCESS_COLUMNS(cell_long_chart);

static const struct column series_columns[] = {
	{ "SERIES", "", cell_series, ELASTIC },
	{ "KIND", "kind", cell_text, SPARE },
	{ "APP", "app", cell_text, ELASTIC },
	{ "RATE", "rate", cell_rate, ALIGN_RIGHT },
	{ "TOTAL", "total", cell_integer, ALIGN_RIGHT },
	{ "NOW", "", cell_present, ALIGN_RIGHT | IF_USED },
	{},
};

static const struct column finding_columns[] = {
	{ "FINDING", "", cell_finding_kind, ELASTIC },         { "AGE", "at", cell_age, ALIGN_RIGHT },
	{ "PID", "pid", cell_integer, ALIGN_RIGHT | IF_USED }, { "APP", "app", cell_text, IF_USED | SPARE },
	{ "MESSAGE", "message", cell_text, ELASTIC },          {},
};

static void print_headline(FILE *out, const struct outlook *outlook, const struct snapshot *snapshot, size_t processes,
                           size_t findings)
{
	print_styled(out, STYLE_BOLD, "statd");
	fprintf(out, "  %zu %s by %s%s", processes, processes == 1 ? "process" : "processes", sort_keys[outlook->sort],
	        outlook->reversed ? " (reversed)" : "");
	if (snapshot->series)
		fprintf(out, ", %zu series", snapshot->series_count);
	fprintf(out, ", %zu %s", findings, findings == 1 ? "finding" : "findings");
	if (*outlook->wishes.filter) {
		fputs(", matching ", out);
		print_text(out, outlook->wishes.filter);
	}
	fputc('\n', out);
}

static void print_section(FILE *out, const struct frame *frame, const struct column *columns, json_t *rows,
                          size_t count)
{
	struct table table = { .columns = columns, .room = frame->columns };

	for (size_t i = 0; i < count; i++)
		table_add(&table, json_array_get(rows, i));
	if (count)
		fputc('\n', out);
	table_print(&table, out);
}

static size_t section_lines(size_t rows)
{
	return rows ? rows + SECTION_HEAD : 0;
}

struct shares {
	size_t processes, series, findings;
};

/* Series and findings are sure of a part of the screen, and get what the processes leave of theirs. */
static struct shares share_lines(size_t lines, struct shares wanted)
{
	if (!lines)
		return (struct shares){ wanted.processes, least(wanted.series, PRINTED_ROWS_MAX),
			                least(wanted.findings, PRINTED_ROWS_MAX) };

	size_t room = greatest(lines, FRAME_FIRST_ROW + 1) - FRAME_FIRST_ROW;
	struct shares given = { .series = least(wanted.series, room / 5),
		                .findings = least(wanted.findings, room / 7) };

	room -= section_lines(given.series) + section_lines(given.findings);
	given.processes = least(greatest(wanted.processes, 1), room);
	room -= given.processes;
	if (given.findings) {
		size_t more = least(wanted.findings - given.findings, given.series < wanted.series ? room / 2 : room);

		given.findings += more;
		room -= more;
	}
	if (given.series)
		given.series = least(wanted.series, given.series + room);
	return given;
}

static void print_processes(FILE *out, struct frame *frame, struct outlook *outlook, json_t *processes)
{
	size_t count = json_array_size(processes);
	struct table table = { .columns =
		                       frame->columns >= WIDE_TERMINAL ? wide_process_columns : narrow_process_columns,
		               .room = frame->columns };

	if (!count) {
		fputs(*outlook->wishes.filter ? "\nNo running process matches.\n"
		                              : "\nNo tracked process is running. Try 'statctl run --attach -- CMD'.\n",
		      out);
		return;
	}
	outlook->first = least(least(outlook->first, outlook->cursor), count - frame->page);
	outlook->first = greatest(outlook->first + frame->page, outlook->cursor + 1) - frame->page;
	/* All are measured, so that the columns keep still while the rows scroll. */
	if (frame->measured != table.columns) {
		table_add_all(&table, processes);
		table_measure(&table, frame->widths);
		frame->measured = table.columns;
	}
	memcpy(table.widths, frame->widths, sizeof(table.widths));
	for (size_t i = 0; i < frame->page; i++)
		table_add(&table, json_array_get(processes, outlook->first + i));
	table_print(&table, out);
}

void frame_print(FILE *out, struct frame *frame, struct outlook *outlook, const struct snapshot *snapshot,
                 json_t *processes)
{
	AUTO(drop_json) json_t *findings = outlook_findings(outlook, snapshot);
	struct shares wanted = { json_array_size(processes), json_array_size(snapshot->series),
		                 json_array_size(findings) };
	struct shares given = share_lines(frame->lines, wanted);

	frame->page = given.processes;
	print_headline(out, outlook, snapshot, wanted.processes, wanted.findings);
	print_processes(out, frame, outlook, processes);
	print_section(out, frame, series_columns, snapshot->series, given.series);
	print_section(out, frame, finding_columns, findings, given.findings);
}
