/* The five profile commands, which share their selection. */
#include "client/statctl/arguments.h"
#include "client/statctl/cells.h"
#include "client/statctl/csv.h"
#include "client/statctl/field.h"
#include "client/statctl/outfile.h"
#include "client/statctl/rows.h"
#include "client/statctl/trace.h"

#define SELECTION_DESCRIPTION "Without --pid or --app, it means every process that you may control.\n"
// clang-format off
#define OPTION_OUTPUT { "output", "FILE", "Write the trace there, as Chrome trace JSON; - is stdout", 'o', nullptr }
// clang-format on

/* Bad usage exits at once, since there is nothing to undo yet. */
static json_t *selection(const struct ctl *ctl)
{
	json_t *params;

	if (ctl_option(ctl, "pid") && ctl_option(ctl, "app"))
		exit(ctl_misused(ctl, "give --pid or --app, but not both"));
	if (argument_selection(ctl, nullptr, &params) != EXIT_SUCCESS)
		exit(EXIT_USAGE);
	json_object_del(params, "all");
	return params;
}

static int ask(struct ctl *ctl, const char *method, json_t **ret_result)
{
	json_t *params = selection(ctl);

	return rpc_call(ctl_daemon(ctl), method, params, ret_result);
}

static void print_processes(const char *verb, json_t *result)
{
	json_int_t count = field_integer(result, "processes");

	printf("%s %" JSON_INTEGER_FORMAT " %s", verb, count, count == 1 ? "process" : "processes");
}

static void describe_start(const struct ctl *ctl, json_t *result)
{
	print_processes("Recording", result);
	printf("%s. 'statctl profile %s -o FILE' gives the trace.\n",
	       ctl_option(ctl, "pid") ? "" : ", and those that start later",
	       ctl_option(ctl, "flight") ? "save" : "stop");
}

static int start(struct ctl *ctl)
{
	json_t *params = selection(ctl);

	json_object_set_new(params, "flight", json_boolean(ctl_option(ctl, "flight")));
	return ctl_request(ctl, "profile.start", params, describe_start);
}

static int copy_trace(void *context, FILE *out)
{
	struct ctl *ctl = context;

	return rpc_copy(&ctl->rpc, "profile.save", selection(ctl), out);
}

static void describe_saved(const struct ctl *, json_t *saved)
{
	print_saved(stdout, saved);
}

/* `stopped` is what profile.stop gave, or NULL. */
static int save_after(struct ctl *ctl, json_t *stopped)
{
	const char *path = ctl_option(ctl, "output");
	AUTO(drop_json) json_t *saved = nullptr;

	/* Either may exit, which must not leave a draft behind. */
	json_decref(selection(ctl));
	ctl_daemon(ctl);

	int status = trace_save(ctl, path, copy_trace, ctl, RECORDING_IS_KEPT, &saved);

	if (status != EXIT_SUCCESS)
		return status;
	if (stopped)
		json_object_update(saved, stopped);
	if (outfile_is_stdout(path))
		print_losses(stderr, saved);
	else
		ctl_print(ctl, saved, describe_saved);
	return EXIT_SUCCESS;
}

static int save(struct ctl *ctl)
{
	if (!ctl_option(ctl, "output"))
		return ctl_misused(ctl, "profile save needs -o FILE");
	return save_after(ctl, nullptr);
}

static void describe_stop(const struct ctl *, json_t *result)
{
	print_processes("Stopped recording", result);
	puts(field_integer(result, "records") ? ". 'statctl profile save -o FILE' gives the trace." : ".");
	print_losses(stdout, result);
}

static int stop(struct ctl *ctl)
{
	const char *path = ctl_option(ctl, "output");
	AUTO(drop_json) json_t *stopped = nullptr;
	AUTO(drop_json) json_t *summary = nullptr;

	if (path && outfile_check(path) != EXIT_SUCCESS)
		return EXIT_FAILURE;

	int r = ask(ctl, "profile.stop", &stopped);

	if (r < 0)
		return ctl_status(ctl, r);
	if (path)
		return save_after(ctl, stopped);
	if (field_integer(stopped, "processes") && (r = ask(ctl, "profile.summary", &summary)) < 0)
		return ctl_status(ctl, r);
	json_object_update_new(stopped, recordings_total(field(summary, "recordings")));
	ctl_print(ctl, stopped, describe_stop);
	return EXIT_SUCCESS;
}

static enum style cell_mode(FILE *out, json_t *flight)
{
	fputs(json_is_true(flight) ? "flight" : "keep all", out);
	return STYLE_PLAIN;
}

static const struct column recording_columns[] = {
	{ "PID", "pid", cell_integer, ALIGN_RIGHT },
	{ "APP", "app", cell_text, ALIGN_LEFT },
	{ "STATE", "state", cell_text, ALIGN_LEFT },
	{ "MODE", "flight", cell_mode, ALIGN_LEFT },
	{ "RECORDS", "records", cell_integer, ALIGN_RIGHT },
	{ "LOST", "lost", cell_nonzero, ALIGN_RIGHT | IF_USED },
	{ "AGED OUT", "aged_out", cell_nonzero, ALIGN_RIGHT | IF_USED },
	{},
};

static const struct column span_columns[] = {
	{ "SPAN", "name", cell_text, ALIGN_LEFT },           { "COUNT", "count", cell_integer, ALIGN_RIGHT },
	{ "TOTAL", "total_ns", cell_duration, ALIGN_RIGHT }, { "SELF", "self_ns", cell_duration, ALIGN_RIGHT },
	{ "MEAN", "mean_ns", cell_duration, ALIGN_RIGHT },   { "MIN", "min_ns", cell_duration, ALIGN_RIGHT },
	{ "MAX", "max_ns", cell_duration, ALIGN_RIGHT },     {},
};

static int longest_first(json_t *a, json_t *b, const void *)
{
	return COMPARE(field_integer(b, "total_ns"), field_integer(a, "total_ns"));
}

static void describe_summary(const struct ctl *, json_t *summary)
{
	AUTO(drop_json) json_t *total = recordings_total(field(summary, "recordings"));
	AUTO(drop_json) json_t *spans = rows_sorted(field(summary, "spans"), longest_first, nullptr);
	struct table table = { .columns = span_columns };

	table_add_all(&table, spans);
	if (!table.rows)
		puts("No span has ended while recording.");
	table_print(&table, stdout);
	table_print_array(stdout, recording_columns, field(summary, "recordings"));
	print_losses(stdout, total);
}

static int summarize(struct ctl *ctl)
{
	static const char *const paths[] = { "name",    "count",  "total_ns", "self_ns",
		                             "mean_ns", "min_ns", "max_ns",   nullptr };
	AUTO(drop_json) json_t *summary = nullptr;

	if (ctl->format != FORMAT_CSV)
		return ctl_request(ctl, "profile.summary", selection(ctl), describe_summary);

	int r = ask(ctl, "profile.summary", &summary);

	if (r < 0)
		return ctl_status(ctl, r);

	AUTO(drop_json) json_t *total = recordings_total(field(summary, "recordings"));

	csv_print_header(stdout, paths);
	for (size_t i = 0; i < json_array_size(field(summary, "spans")); i++)
		csv_print_row(stdout, paths, json_array_get(field(summary, "spans"), i));
	print_losses(stderr, total);
	return EXIT_SUCCESS;
}

static void describe_clear(const struct ctl *, json_t *result)
{
	print_processes("Dropped the recordings of", result);
	puts(".");
}

static int clear(struct ctl *ctl)
{
	return ctl_request(ctl, "profile.clear", selection(ctl), describe_clear);
}

const struct command command_profile_start = {
	.name = "profile start",
	.operands = "",
	.summary = "Record the spans and memory of running processes",
	.description = SELECTION_DESCRIPTION
	"Unless --pid is given, processes that start later record too. Their stopped recordings are dropped.\n",
	.options = { { "flight", nullptr, "Let the oldest records age out, so that it can stay on", 0, nullptr },
	             OPTION_APP,
	             OPTION_PID },
	.examples = "  statctl profile start --app trainer\n"
		    "  statctl profile start --flight\n",
	.run = start,
};

const struct command command_profile_stop = {
	.name = "profile stop",
	.operands = "",
	.summary = "Stop recording, and perhaps save the trace",
	.description = SELECTION_DESCRIPTION "The daemon keeps the recordings until the next start or clear.\n",
	.options = { OPTION_OUTPUT, OPTION_APP, OPTION_PID },
	.examples = "  statctl profile stop --app trainer -o trace.json\n",
	.run = stop,
};

const struct command command_profile_save = {
	.name = "profile save",
	.operands = "",
	.summary = "Write what has been recorded as one trace, and record on",
	.description = SELECTION_DESCRIPTION "An earlier FILE is replaced only once the new one is whole.\n",
	.options = { OPTION_OUTPUT, OPTION_APP, OPTION_PID },
	.examples = "  statctl profile save --pid 412 -o hang.json\n"
		    "  statctl profile save -o - | gzip >trace.json.gz\n",
	.run = save,
};

const struct command command_profile_summary = {
	.name = "profile summary",
	.operands = "",
	.summary = "Show the count and times of each recorded span",
	.description = SELECTION_DESCRIPTION "SELF leaves out the spans inside. CSV holds the spans alone.\n",
	.options = { OPTION_APP, OPTION_PID },
	.examples = "  statctl profile summary --app trainer\n",
	.run = summarize,
};

const struct command command_profile_clear = {
	.name = "profile clear",
	.operands = "",
	.summary = "Drop the recordings that have stopped",
	.description = SELECTION_DESCRIPTION,
	.options = { OPTION_APP, OPTION_PID },
	.examples = "  statctl profile clear\n",
	.run = clear,
};
