#include "client/statctl/run/summary.h"

#include <inttypes.h>
#include <sys/wait.h>

#include "client/statctl/cells.h"
#include "client/statctl/field.h"
#include "client/statctl/listing.h"
#include "client/statctl/report.h"
#include "proto/units.h"

static const char *const parts[] = { "series", "processes", "watches", "findings" };

struct tables {
	struct listing listing;
	size_t unused;
};

static enum style cell_count(FILE *out, json_t *count)
{
	cell_nonzero(out, count);
	return STYLE_PLAIN;
}

/* Forked workers share pages, so every figure is that of the app's largest process, never a sum. */
static const struct column app_columns[] = {
	{ "APP", "app", cell_text, ALIGN_LEFT },
	{ "PROCESSES", "count", cell_count, ALIGN_RIGHT },
	{ "FAILED", "failed", cell_nonzero, ALIGN_RIGHT | IF_USED },
	{ "STILL RUNNING", "running", cell_nonzero, ALIGN_RIGHT | IF_USED },
	{ "AVERAGE RSS", "average", cell_bytes, ALIGN_RIGHT },
	{ "PEAK RSS", "rss", cell_bytes, ALIGN_RIGHT },
	{ "PEAK XSMEM", "xsmem", cell_bytes, ALIGN_RIGHT | IF_USED },
	{ "PEAK DEVICE", "device", cell_bytes, ALIGN_RIGHT | IF_USED },
	{},
};

static void count_if(json_t *app, const char *member, bool condition)
{
	json_object_set_new(app, member, json_integer(field_integer(app, member) + condition));
}

static void keep_largest(json_t *app, const char *member, json_t *figure)
{
	if (figure && json_integer_value(figure) >= field_integer(app, member))
		json_object_set(app, member, figure);
}

static void add_to_app(json_t *apps, json_t *process)
{
	const char *name = field_text(process, "app");

	if (!json_object_get(apps, name))
		json_object_set_new(apps, name, must(json_pack("{s:s}", "app", name)));

	json_t *app = json_object_get(apps, name);

	count_if(app, "count", field(process, "pid"));
	count_if(app, "failed", field_is(process, "state", "signaled") || field_integer(process, "exit_status"));
	count_if(app, "running", field_is(process, "state", "running"));
	keep_largest(app, "average", field(process, "memory.rss.avg"));
	keep_largest(app, "rss", field(process, "memory.rss.peak"));
	keep_largest(app, "xsmem", field(process, "memory.xsmem.peak"));
	keep_largest(app, "device", field(process, "memory.device.peak"));
}

static void print_apps(FILE *out, json_t *processes)
{
	AUTO(drop_json) json_t *apps = must(json_object());
	AUTO(drop_json) json_t *rows = must(json_array());
	const char *name;
	json_t *app;

	for (size_t i = 0; i < json_array_size(processes); i++)
		add_to_app(apps, json_array_get(processes, i));
	json_object_foreach(apps, name, app)
		json_array_append(rows, app);
	table_print_array(out, app_columns, rows);
}

static void print_headline(FILE *out, const struct job *job, const struct outcome *outcome)
{
	char ending[64], elapsed[UNITS_TEXT_SIZE], peak[UNITS_TEXT_SIZE];

	if (WIFSIGNALED(job->wait_status))
		snprintf(ending, sizeof(ending), "Died of signal %d (%s)", WTERMSIG(job->wait_status),
		         strsignal(WTERMSIG(job->wait_status)));
	else
		snprintf(ending, sizeof(ending), "Exited with status %d", job_status(job));
	fputc('\n', out);
	print_styled(out, job->wait_status ? STYLE_BAD : STYLE_BOLD, ending);
	fprintf(out, " after %s. Peak RSS of the largest process: %s.\n", duration_format(elapsed, job->elapsed),
	        bytes_format(peak, outcome->peak_rss));
}

/* An app's live figures are those of its running processes. The table is about what the job never released. */
static void count_ended_too(json_t *resource, const char *live, const char *acquired, const char *released)
{
	json_int_t left = field_integer(resource, acquired) - field_integer(resource, released);

	if (left > field_integer(resource, live))
		json_object_set_new(resource, live, json_integer(left));
}

/* A runtime declares its whole vocabulary, and a run uses little of it. */
static void add_if_used(void *context, const char *part, json_t *row)
{
	static const char *const counts[] = { "total",   "count", "acquire_attempts", "acquired", "release_attempts",
		                              "released" };
	struct tables *tables = context;
	bool used = strcmp(part, "series") != 0 || field_is(row, "kind", "gauge");

	for (size_t i = 0; i < LENGTH(counts); i++)
		used |= field_integer(row, counts[i]) != 0;
	if (field_is(row, "kind", "resource") && !field(row, "pid")) {
		count_ended_too(row, "live", "acquired", "released");
		count_ended_too(row, "live_bytes", "acquired_bytes", "released_bytes");
	}
	if (used)
		listing_add(&tables->listing, part, row);
	else
		tables->unused++;
}

static void print_omissions(FILE *out, const struct outcome *outcome)
{
	json_int_t series = 0;

	/* A private daemon's totals come by app, and so are whole. */
	for (size_t i = 0; i < json_array_size(outcome->processes) && !outcome->keeper; i++)
		series += field_integer(json_array_get(outcome->processes, i), "series_omitted");
	report_print_omitted(out, series);
	if (outcome->processes_omitted)
		fprintf(out, "\nNot shown: %" JSON_INTEGER_FORMAT " early processes. They count in the totals.\n",
		        outcome->processes_omitted);
}

int summary_print(FILE *out, const struct job *job, const struct outcome *outcome)
{
	struct tables tables = { .listing = { .out = out, .omitted = CURRENT, .spaced = true } };
	int r = 0;

	print_headline(out, job, outcome);
	print_apps(out, outcome->processes);
	for (size_t i = 0; i < LENGTH(parts) && r == 0; i++)
		if (strcmp(parts[i], "processes") != 0)
			r = outcome_walk(outcome, parts[i], add_if_used, &tables);
	listing_print(&tables.listing);
	if (tables.unused)
		fprintf(out, "\nNot shown: %zu series that stayed at zero.\n", tables.unused);
	print_omissions(out, outcome);
	return r;
}

int summary_write_csv(FILE *out, const struct outcome *outcome)
{
	struct listing listing = { .out = out };

	listing_start_csv(&listing, "series");
	return outcome_walk(outcome, "series", listing_add, &listing);
}

struct array_writer {
	FILE *out;
	const char *separator;
};

static void write_element(void *context, const char *, json_t *row)
{
	struct array_writer *writer = context;

	fputs(writer->separator, writer->out);
	json_dumpf(row, writer->out, JSON_COMPACT);
	writer->separator = ",";
}

int summary_write_json(FILE *out, const struct job *job, const struct outcome *outcome)
{
	fprintf(out,
	        "{\"at\":%" PRIu64 ",\"run\":{\"status\":%d,\"elapsed_ns\":%" PRIu64 ",\"peak_rss\":%" PRIu64
	        ",\"processes_omitted\":%" JSON_INTEGER_FORMAT "}",
	        clock_ns(CLOCK_REALTIME), job_status(job), job->elapsed, outcome->peak_rss, outcome->processes_omitted);
	for (size_t i = 0; i < LENGTH(parts); i++) {
		fprintf(out, ",\"%s\":[", parts[i]);

		int r = outcome_walk(outcome, parts[i], write_element, &(struct array_writer){ out, "" });

		if (r < 0)
			return r;
		fputc(']', out);
	}
	fputs("}\n", out);
	return 0;
}
