#include "client/statctl/arguments.h"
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
	{ 0 },
};

static const struct column memory_columns[] = {
	{ "MEMORY", "title", cell_text, ALIGN_LEFT },
	{ "STATE", "state", cell_state, ALIGN_LEFT },
	{ "AGE", "age_ns", cell_duration, ALIGN_RIGHT | IF_USED },
	{ "LAST", "now", cell_bytes, ALIGN_RIGHT },
	{ "AVERAGE", "avg", cell_bytes, ALIGN_RIGHT },
	{ "PEAK", "peak", cell_bytes, ALIGN_RIGHT },
	{ "SAMPLES", "samples", cell_integer, ALIGN_RIGHT },
	{ 0 },
};

static const struct column held_columns[] = {
	{ "HELD", "", cell_series, ALIGN_LEFT },
	{ "COUNT", "live", cell_integer, ALIGN_RIGHT },
	{ "SIZE", "live_bytes", cell_bytes, ALIGN_RIGHT },
	{ 0 },
};

static const struct column heartbeat_columns[] = {
	{ "HEARTBEAT", "name", cell_text, ALIGN_LEFT },
	{ "STATE", "state", cell_state, ALIGN_LEFT },
	{ "SILENT FOR", "age_ns", cell_duration, ALIGN_RIGHT },
	{ "TIMEOUT", "timeout_ns", cell_duration, ALIGN_RIGHT },
	{ "THREAD", "tid", cell_integer, ALIGN_RIGHT | IF_USED },
	{ 0 },
};

static const struct column thread_columns[] = {
	{ "THREAD", "tid", cell_integer, ALIGN_RIGHT },
	{ "NAME", "name", cell_text, IF_USED },
	{ "STATE", "state", cell_thread_state, IF_USED },
	{ "WAITS IN", "wchan", cell_text, IF_USED },
	{ "UNBALANCED ENDS", "unbalanced", cell_nonzero, ALIGN_RIGHT | IF_USED },
	{ "OPEN SPANS", "", cell_open_spans, ALIGN_LEFT },
	{ 0 },
};

static void add_memory_row(json_t *rows, json_t *figures, json_t *title)
{
	json_object_set_new(figures, "title", title);
	json_array_append(rows, figures);
}

static void print_memory(json_t *process)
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
	table_print_array(stdout, memory_columns, rows);

	json_t *history = field(process, "history");

	for (size_t i = 0; i < LENGTH(memory_sources); i++)
		chart_print(stdout, memory_sources[i].title, field(history, memory_sources[i].member),
		            (uint64_t)field_integer(history, "interval_ns"));
}

static void print_earlier(json_t *earlier)
{
	size_t count = json_array_size(earlier);

	if (count)
		printf("\n%zu earlier %s had this pid. Newest first:\n", count, count == 1 ? "process" : "processes");
	for (size_t i = 0; i < least(count, EARLIER_SHOWN_MAX); i++)
		printf("  statctl report --process %" JSON_INTEGER_FORMAT "\n",
		       json_integer_value(json_array_get(earlier, i)));
	if (count > EARLIER_SHOWN_MAX)
		puts("With --json, \"earlier\" lists them all.");
}

static void collect(void *context, const char *part, json_t *row)
{
	struct report *report = context;

	if (strcmp(part, "processes") != 0)
		listing_add(&report->listing, part, row);
	else if (!report->process)
		report->process = json_incref(row);
}

static int show(struct ctl *ctl, json_t *params)
{
	struct report report = { .listing = { .out = stdout, .omitted = OWNER, .spaced = true } };
	int r = rpc_walk(ctl_daemon(ctl), "dump", params, collect, &report);

	if (r == 0) {
		table_print_record(stdout, process_lines, report.process);
		print_memory(report.process);
		table_print_array(stdout, held_columns, field(report.process, "held"));
		table_print_array(stdout, heartbeat_columns, field(report.process, "heartbeats"));
		table_print_array(stdout, thread_columns, field(report.process, "threads"));
		listing_print(&report.listing);
		print_earlier(field(report.process, "earlier"));
	}
	json_decref(report.process);
	listing_clear(&report.listing);
	return ctl_status(ctl, r);
}

static int run(struct ctl *ctl)
{
	const char *pid = ctl->operands[0], *id = ctl_option(ctl, "process");
	json_int_t number;

	if (!pid == !id)
		return ctl_misused(ctl, "report needs either a PID or --process ID");

	int status = pid ? argument_pid(ctl, pid, &number) : argument_count(ctl, "the process id", id, &number);

	if (status != EXIT_SUCCESS)
		return status;

	json_t *params = json_pack("{s:I,s:b,s:b}", pid ? "pid" : "process", number, "all", true, "detail", true);

	return ctl->format == FORMAT_TABLE ? show(ctl, params) : ctl_request(ctl, "dump", params, NULL);
}

const struct command command_report = {
	.name = "report",
	.operands = "PID",
	.summary = "Show all that is known of a process, running or ended",
	.description =
		"That is how it ended, its memory over time, what it holds, its heartbeats, threads, open spans,\n"
		"series and findings. If the pid was reused, the report is of the latest process, and names the\n"
		"earlier ones.\n",
	.options = { { "process", "ID", "Report on the process with this id, instead of a PID", 0 } },
	.examples = "  statctl report 412\n"
		    "  statctl report 412 --json | jq '.processes[0].threads'\n",
	.operands_max = 1,
	.run = run,
};
