#include "client/statctl/report.h"

#include "client/statctl/cells.h"
#include "client/statctl/chart.h"
#include "client/statctl/field.h"
#include "client/statctl/listing.h"

#define EARLIER_SHOWN_MAX 5

static const struct {
	const char *member, *title;
} memory_sources[] = { { "rss", "RSS" }, { "xsmem", "xsmem" }, { "device", "device" } };

struct report {
	json_t *process;
	struct listing listing;
};

static enum style cell_open_spans(FILE *out, json_t *thread)
{
	json_t *spans = field(thread, "open_spans"), *span;
	json_int_t unnamed = field_integer(thread, "depth") - (json_int_t)json_array_size(spans);
	size_t i;

	json_array_foreach(spans, i, span) {
		fputs(i ? " > " : "", out);
		cell_text(out, span);
	}
	if (unnamed > 0)
		fprintf(out, " > and %" JSON_INTEGER_FORMAT " more, nested past the limit", unnamed);
	return STYLE_PLAIN;
}

static enum style cell_thread_state(FILE *out, json_t *letter)
{
	static const char *const words['z' + 1] = {
		['R'] = "running", ['S'] = "sleeping", ['D'] = "uninterruptible",
		['T'] = "stopped", ['t'] = "traced",   ['Z'] = "zombie",
		['X'] = "dead",    ['I'] = "idle",
	};
	unsigned char first = (unsigned char)*field_text(letter, "");

	cell_text(out, letter);
	if (first < LENGTH(words) && words[first])
		fprintf(out, " (%s)", words[first]);
	return first == 'D' ? STYLE_WARNING : STYLE_PLAIN;
}

static enum style cell_instant(FILE *out, json_t *time)
{
	cell_time(out, time);
	fprintf(out, ".%06u", (unsigned)((uint64_t)json_integer_value(time) % SECOND / MICROSECOND));
	return STYLE_PLAIN;
}

static enum style cell_incomplete(FILE *out, json_t *incomplete)
{
	if (json_is_true(incomplete))
		fputs("it ended while no daemon held its figures, so these are its last checkpoint", out);
	return STYLE_WARNING;
}

static const struct column process_lines[] = {
	{ "PID", "pid", cell_integer, 0 },
	{ "Container PID", "container_pid", cell_integer, 0 },
	{ "Parent", "ppid", cell_integer, 0 },
	{ "App", "app", cell_text, 0 },
	{ "Name", "name", cell_text, 0 },
	{ "User", "user", cell_text, 0 },
	{ "Cgroup", "cgroup", cell_text, 0 },
	{ "State", "", cell_fate, 0 },
	{ "Started", "started_at", cell_time, 0 },
	{ "Ended", "ended_at", cell_time, 0 },
	{ "Time", "", cell_lifetime, 0 },
	{ "Step", "step", cell_integer, 0 },
	{ "Incomplete", "incomplete", cell_incomplete, 0 },
	{},
};

static const struct column memory_columns[] = {
	{ "MEMORY", "title", cell_text, ALIGN_LEFT },
	{ "STATE", "state", cell_state, ALIGN_LEFT },
	{ "AGE", "age_ns", cell_duration, ALIGN_RIGHT | IF_USED },
	{ "LAST", "now", cell_bytes, ALIGN_RIGHT },
	{ "AVERAGE", "avg", cell_bytes, ALIGN_RIGHT },
	{ "PEAK", "peak", cell_bytes, ALIGN_RIGHT },
	{ "SAMPLES", "samples", cell_integer, ALIGN_RIGHT },
	{},
};

static const struct column held_columns[] = {
	{ "HELD", "", cell_series, ALIGN_LEFT },
	{ "COUNT", "live", cell_integer, ALIGN_RIGHT },
	{ "SIZE", "live_bytes", cell_bytes, ALIGN_RIGHT },
	{},
};

static const struct column heartbeat_columns[] = {
	{ "HEARTBEAT", "name", cell_text, ALIGN_LEFT },
	{ "STATE", "state", cell_state, ALIGN_LEFT },
	{ "SILENT FOR", "age_ns", cell_duration, ALIGN_RIGHT },
	{ "TIMEOUT", "timeout_ns", cell_duration, ALIGN_RIGHT },
	{ "THREAD", "tid", cell_integer, ALIGN_RIGHT | IF_USED },
	{},
};

static const struct column thread_columns[] = {
	{ "THREAD", "tid", cell_integer, ALIGN_RIGHT },
	{ "NAME", "name", cell_text, IF_USED },
	{ "STATE", "state", cell_thread_state, IF_USED },
	{ "WAITS IN", "wchan", cell_text, IF_USED },
	{ "UNBALANCED ENDS", "unbalanced", cell_nonzero, ALIGN_RIGHT | IF_USED },
	{ "OPEN SPANS", "", cell_open_spans, ALIGN_LEFT },
	{},
};

static const struct column last_span_columns[] = {
	{ "THREAD", "tid", cell_integer, ALIGN_RIGHT },        { "LAST SPANS", "name", cell_text, ALIGN_LEFT },
	{ "ITEM", "item", cell_integer, ALIGN_RIGHT },         { "ENDED", "ended_at", cell_instant, ALIGN_LEFT },
	{ "TOOK", "duration_ns", cell_duration, ALIGN_RIGHT }, {},
};

static void add_memory_row(json_t *rows, json_t *figures, json_t *title)
{
	json_object_set_new(figures, "title", title);
	json_array_append(rows, figures);
}

static void print_memory(FILE *out, json_t *process)
{
	AUTO(drop_json) json_t *rows = must(json_array());

	for (size_t i = 0; i < LENGTH(memory_sources); i++) {
		json_t *source = field(field(process, "memory"), memory_sources[i].member), *group;
		const char *name;

		if (i > 0 && field_is(source, "state", "absent") && !field(source, "peak"))
			continue;
		add_memory_row(rows, source, json_string(memory_sources[i].title));
		json_object_foreach(field(source, "groups"), name, group)
			add_memory_row(rows, group, json_sprintf("  %s", name));
	}
	table_print_array(out, memory_columns, rows);

	json_t *history = field(process, "history");

	for (size_t i = 0; i < LENGTH(memory_sources); i++)
		chart_print(out, memory_sources[i].title, field(history, memory_sources[i].member),
		            (uint64_t)field_integer(history, "interval_ns"));
}

static void print_earlier(FILE *out, json_t *earlier)
{
	size_t count = json_array_size(earlier);

	if (count)
		fprintf(out, "\n%zu earlier %s had this pid. Newest first:\n", count,
		        count == 1 ? "process" : "processes");
	for (size_t i = 0; i < least(count, EARLIER_SHOWN_MAX); i++)
		fprintf(out, "  statctl report --process %" JSON_INTEGER_FORMAT "\n",
		        json_integer_value(json_array_get(earlier, i)));
	if (count > EARLIER_SHOWN_MAX)
		fputs("With --json, \"earlier\" lists them all.\n", out);
}

void report_print_omitted(FILE *out, json_int_t series)
{
	if (series)
		fprintf(out,
		        "\nNot shown: %" JSON_INTEGER_FORMAT
		        " series of ended processes, which count only in their apps' totals.\n",
		        series);
}

static void collect(void *context, const char *part, json_t *row)
{
	struct report *report = context;

	if (strcmp(part, "processes") != 0)
		listing_add(&report->listing, part, row);
	else if (!report->process)
		report->process = json_incref(row);
}

json_t *report_params(const char *by, json_int_t number)
{
	return json_pack("{s:I,s:b,s:b}", by, number, "all", true, "detail", true);
}

int report_print(FILE *out, struct rpc *rpc, json_t *params)
{
	struct report report = { .listing = { .out = out, .omitted = OWNER, .spaced = true } };
	int r = rows_walk(rpc, params, collect, &report);

	if (r == 0) {
		table_print_record(out, process_lines, report.process);
		print_memory(out, report.process);
		table_print_array(out, held_columns, field(report.process, "held"));
		table_print_array(out, heartbeat_columns, field(report.process, "heartbeats"));
		table_print_array(out, thread_columns, field(report.process, "threads"));
		table_print_array(out, last_span_columns, field(report.process, "last_spans"));
		listing_print(&report.listing);
		report_print_omitted(out, field_integer(report.process, "series_omitted"));
		print_earlier(out, field(report.process, "earlier"));
	}
	json_decref(report.process);
	listing_clear(&report.listing);
	return r;
}
