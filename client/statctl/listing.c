#include "client/statctl/listing.h"

#include <assert.h>
#include <inttypes.h>

#include "client/statctl/cells.h"
#include "client/statctl/csv.h"
#include "client/statctl/field.h"
#include "proto/update.h"

/* A sum over one process has no spread worth a column. */
static enum style cell_gauge_range(FILE *out, json_t *gauge)
{
	json_t *min = field(gauge, "min"), *max = field(gauge, "max");

	if (!min || !max || (json_equal(min, max) && json_equal(min, field(gauge, "value"))))
		return STYLE_PLAIN;
	cell_number(out, min);
	fputs(" to ", out);
	return cell_number(out, max);
}

static enum style cell_mean(FILE *out, json_t *timer)
{
	json_int_t count = field_integer(timer, "count");
	AUTO(drop_json) json_t *mean = count > 0 ? json_integer(field_integer(timer, "sum_ns") / count) : nullptr;

	return mean ? cell_duration(out, mean) : STYLE_PLAIN;
}

/* Attempts that have not succeeded. A program need not count attempts at all. */
static enum style cell_failed(FILE *out, json_t *resource)
{
	uint64_t failed = count_subtract((uint64_t)field_integer(resource, "acquire_attempts"),
	                                 (uint64_t)field_integer(resource, "acquired")) +
	                  count_subtract((uint64_t)field_integer(resource, "release_attempts"),
	                                 (uint64_t)field_integer(resource, "released"));

	if (failed)
		fprintf(out, "%" PRIu64, failed);
	return STYLE_WARNING;
}

/* `ps --tree` adds the branch. */
static enum style cell_app_in_tree(FILE *out, json_t *process)
{
	fputs(field_text(process, "branch"), out);
	return cell_text(out, field(process, "app"));
}

static enum style cell_other_name(FILE *out, json_t *process)
{
	return field_is(process, "name", field_text(process, "app")) ? STYLE_PLAIN
	                                                             : cell_text(out, field(process, "name"));
}

static enum style cell_frozen(FILE *out, json_t *watch)
{
	if (!json_is_true(field(watch, "ordered")))
		return cell_yes(out, field(watch, "frozen"));
	fputs("by rule", out);
	return STYLE_PLAIN;
}

/* When a sample was taken: "after matmul", or "check". */
static enum style cell_moment(FILE *out, json_t *sample)
{
	print_text(out, field_text(sample, "phase"));
	if (*field_text(sample, "op"))
		fputs(field_is(sample, "phase", "check") ? " in " : " ", out);
	return cell_text(out, field(sample, "op"));
}

static enum style cell_statistic(FILE *out, json_t *value)
{
	if (!json_is_real(value))
		return cell_number(out, value);
	fprintf(out, "%.6g", json_real_value(value));
	return STYLE_PLAIN;
}

static enum style cell_verdicts(FILE *out, json_t *verdicts)
{
	for (size_t i = 0; i < json_array_size(verdicts); i++) {
		fputs(i ? ", " : "", out);
		cell_text(out, json_array_get(verdicts, i));
	}
	return STYLE_BAD;
}

// clang-format off
#define OWNER_COLUMNS \
	{ "APP", "app", cell_text, IF_USED | OWNER }, \
	{ "USER", "user", cell_text, IF_USED | OWNER }, \
	{ "PID", "pid", cell_integer, ALIGN_RIGHT | IF_USED | OWNER }
// clang-format on

static const struct column counter_columns[] = {
	{ "COUNTER", "", cell_series, ALIGN_LEFT },
	OWNER_COLUMNS,
	{ "TOTAL", "total", cell_integer, ALIGN_RIGHT },
	{ "RATE", "rate", cell_rate, ALIGN_RIGHT | IF_USED | CURRENT },
	{},
};

static const struct column gauge_columns[] = {
	{ "GAUGE", "", cell_series, ALIGN_LEFT },
	OWNER_COLUMNS,
	{ "VALUE", "value", cell_number, ALIGN_RIGHT },
	{ "EACH PROCESS", "", cell_gauge_range, IF_USED },
	{},
};

static const struct column timer_columns[] = {
	{ "TIMER", "", cell_series, ALIGN_LEFT },        OWNER_COLUMNS,
	{ "COUNT", "count", cell_integer, ALIGN_RIGHT }, { "MEAN", "", cell_mean, ALIGN_RIGHT },
	{ "MIN", "min_ns", cell_duration, ALIGN_RIGHT }, { "P50", "p50_ns", cell_duration, ALIGN_RIGHT },
	{ "P90", "p90_ns", cell_duration, ALIGN_RIGHT }, { "P99", "p99_ns", cell_duration, ALIGN_RIGHT },
	{ "MAX", "max_ns", cell_duration, ALIGN_RIGHT }, {},
};

static const struct column resource_columns[] = {
	{ "RESOURCE", "", cell_series, ALIGN_LEFT },
	OWNER_COLUMNS,
	{ "ACQUIRED", "acquired", cell_integer, ALIGN_RIGHT },
	{ "RELEASED", "released", cell_integer, ALIGN_RIGHT },
	{ "FAILED", "", cell_failed, ALIGN_RIGHT | IF_USED },
	{ "LIVE", "live", cell_integer, ALIGN_RIGHT },
	{ "LIVE SIZE", "live_bytes", cell_bytes, ALIGN_RIGHT },
	{},
};

static const struct column process_columns[] = {
	{ "PID", "pid", cell_integer, ALIGN_RIGHT },
	{ "CONTAINER PID", "container_pid", cell_integer, ALIGN_RIGHT | IF_USED },
	{ "APP", "", cell_app_in_tree, ALIGN_LEFT },
	{ "NAME", "", cell_other_name, IF_USED },
	{ "USER", "user", cell_text, ALIGN_LEFT },
	{ "STATE", "", cell_fate, ALIGN_LEFT },
	{ "TIME", "", cell_lifetime, ALIGN_RIGHT },
	{ "STEP", "step", cell_integer, ALIGN_RIGHT | IF_USED },
	{ "RSS", "memory.rss", cell_memory_now, ALIGN_RIGHT },
	{ "AVERAGE", "memory.rss", cell_memory_average, ALIGN_RIGHT },
	{ "PEAK", "memory.rss", cell_memory_peak, ALIGN_RIGHT },
	{ "XSMEM", "memory.xsmem", cell_memory_now, ALIGN_RIGHT | IF_USED },
	{ "DEVICE", "memory.device", cell_memory_now, ALIGN_RIGHT | IF_USED },
	{},
};

static const struct column watch_columns[] = {
	{ "WATCH", "name", cell_text, ALIGN_LEFT },
	OWNER_COLUMNS,
	{ "ENDED", "ended", cell_yes, IF_USED | OWNER | CURRENT },
	{ "SIZE", "size", cell_bytes, ALIGN_RIGHT },
	{ "DTYPE", "dtype", cell_text, ALIGN_LEFT },
	{ "FROZEN", "", cell_frozen, ALIGN_LEFT },
	{ "STATE", "state", cell_state, IF_USED },
	{ "CHECKS", "checks", cell_integer, ALIGN_RIGHT | IF_USED },
	{ "LAST CHECK", "last", cell_moment, IF_USED },
	{ "MIN", "last.min", cell_statistic, ALIGN_RIGHT | IF_USED },
	{ "MAX", "last.max", cell_statistic, ALIGN_RIGHT | IF_USED },
	{ "MEAN", "last.mean", cell_statistic, ALIGN_RIGHT | IF_USED },
	{ "NAN", "last.nan", cell_nonzero, ALIGN_RIGHT | IF_USED },
	{ "VERDICT", "last.verdicts", cell_verdicts, IF_USED },
	{},
};

static const struct column sample_columns[] = {
	{ "TIME", "at", cell_time, ALIGN_LEFT },
	{ "STEP", "step", cell_integer, ALIGN_RIGHT | IF_USED },
	{ "CHECK", "", cell_moment, ALIGN_LEFT },
	{ "OUTPUT", "output", cell_yes, IF_USED },
	{ "HASH", "hash", cell_text, IF_USED },
	{ "MIN", "min", cell_statistic, ALIGN_RIGHT | IF_USED },
	{ "MAX", "max", cell_statistic, ALIGN_RIGHT | IF_USED },
	{ "MEAN", "mean", cell_statistic, ALIGN_RIGHT | IF_USED },
	{ "NORM", "norm", cell_statistic, ALIGN_RIGHT | IF_USED },
	{ "NAN", "nan", cell_nonzero, ALIGN_RIGHT | IF_USED },
	{ "+INF", "pos_inf", cell_nonzero, ALIGN_RIGHT | IF_USED },
	{ "-INF", "neg_inf", cell_nonzero, ALIGN_RIGHT | IF_USED },
	{ "FIRST BAD", "first_bad", cell_integer, ALIGN_RIGHT | IF_USED },
	{ "VERDICT", "verdicts", cell_verdicts, IF_USED },
	{},
};

static const struct column finding_columns[] = {
	{ "FINDING", "", cell_finding_kind, ALIGN_LEFT },
	{ "TIME", "at", cell_time, ALIGN_LEFT },
	OWNER_COLUMNS,
	{ "MESSAGE", "message", cell_text, ALIGN_LEFT },
	{},
};

static const struct {
	const char *part, *kind;
	const struct column *columns;
} views[VIEWS] = {
	[VIEW_COUNTERS] = { "series", "counter", counter_columns },
	[VIEW_GAUGES] = { "series", "gauge", gauge_columns },
	[VIEW_TIMERS] = { "series", "timer", timer_columns },
	[VIEW_RESOURCES] = { "series", "resource", resource_columns },
	[VIEW_PROCESSES] = { "processes", nullptr, process_columns },
	[VIEW_WATCHES] = { "watches", nullptr, watch_columns },
	[VIEW_FINDINGS] = { "findings", nullptr, finding_columns },
	[VIEW_SAMPLES] = { "samples", nullptr, sample_columns },
};

#define MEMORY_FIELDS(source) \
	"memory." source ".state", "memory." source ".now", "memory." source ".avg", "memory." source ".peak"
#define SAMPLE_FIELDS(in)                                                                                      \
	in "at", in "step", in "op", in "phase", in "output", in "hash", in "nan", in "pos_inf", in "neg_inf", \
		in "first_bad", in "min", in "max", in "mean", in "norm", in "verdicts"

/* Scripts rely on these: add at the end only. */
// clang-format off
static const struct {
	const char *part, *paths[32];
} csv_layouts[] = {
	{ "series", { "kind", "name", "labels", "app", "user", "pid", "total", "increase", "rate", "value", "min", "max",
	              "count", "sum_ns", "min_ns", "max_ns", "second_max_ns", "p50_ns", "p90_ns", "p99_ns",
	              "acquire_attempts", "acquired", "acquired_bytes", "release_attempts", "released", "released_bytes",
	              "live", "live_bytes" } },
	{ "processes", { "id", "pid", "ppid", "container_pid", "app", "user", "name", "state", "exit_status", "signal",
	                 "oom", "started_at", "ended_at", "step", MEMORY_FIELDS("rss"), MEMORY_FIELDS("xsmem"),
	                 MEMORY_FIELDS("device") } },
	{ "watches", { "name", "app", "user", "pid", "address", "size", "dtype", "frozen", "allow_inf", "state",
	               "ordered", "checks", SAMPLE_FIELDS("last."), "ended" } },
	{ "samples", { SAMPLE_FIELDS("") } },
	{ "findings", { "id", "kind", "at", "resolved_at", "pid", "app", "user", "name", "op", "message" } },
};
// clang-format on

static const char *const *csv_paths(const char *part)
{
	size_t i = 0;

	while (strcmp(csv_layouts[i].part, part) != 0) {
		i++;
		assert(i < LENGTH(csv_layouts));
	}
	return csv_layouts[i].paths;
}

void listing_start_csv(struct listing *listing, const char *part)
{
	listing->csv_part = part;
	csv_print_header(listing->out, csv_paths(part));
}

void listing_add(void *context, const char *part, json_t *row)
{
	struct listing *listing = context;

	if (listing->csv_part) {
		if (strcmp(part, listing->csv_part) == 0)
			csv_print_row(listing->out, csv_paths(part), row);
		return;
	}
	for (size_t i = 0; i < VIEWS; i++)
		if (strcmp(part, views[i].part) == 0 && (!views[i].kind || field_is(row, "kind", views[i].kind))) {
			listing->tables[i].columns = views[i].columns;
			listing->tables[i].omitted = listing->omitted;
			table_add(&listing->tables[i], row);
			return;
		}
}

bool listing_print(struct listing *listing)
{
	bool printed = false;

	for (struct table *table = listing->tables; table < listing->tables + VIEWS; table++) {
		if (!table->rows)
			continue;
		if (printed || listing->spaced)
			fputc('\n', listing->out);
		table_print(table, listing->out);
		printed = true;
	}
	return printed;
}

void listing_clear(struct listing *listing)
{
	for (size_t i = 0; i < VIEWS; i++)
		table_clear(&listing->tables[i]);
}

/* A refusal must leave stdout empty, so the header of CSV waits for the first sign of a result. */
struct request {
	struct listing listing;
	const char *csv_part;
};

static void request_begin_output(struct request *request)
{
	if (request->csv_part && !request->listing.csv_part)
		listing_start_csv(&request->listing, request->csv_part);
}

static void request_add(void *context, const char *part, json_t *row)
{
	struct request *request = context;

	request_begin_output(request);
	listing_add(&request->listing, part, row);
}

int listing_request(struct ctl *ctl, const char *method, json_t *params, const char *part, const char *if_empty)
{
	if (ctl->format == FORMAT_JSON)
		return ctl_request(ctl, method, params, nullptr);

	struct request request = { { .out = stdout }, ctl->format == FORMAT_CSV ? part : nullptr };
	struct rpc *rpc = ctl_daemon(ctl);
	int r = strcmp(method, "dump") == 0 ? rows_walk(rpc, params, request_add, &request)
	                                    : rpc_walk(rpc, method, params, request_add, &request);

	if (r == 0)
		request_begin_output(&request);
	if (r == 0 && ctl->format == FORMAT_TABLE && !listing_print(&request.listing))
		puts(if_empty);
	listing_clear(&request.listing);
	return ctl_status(ctl, r);
}

int listing_show(struct ctl *ctl, json_t *params, const char *part, const char *if_empty)
{
	return listing_request(ctl, "dump", ctl->format == FORMAT_CSV ? only_part(params, part) : params, part,
	                       if_empty);
}
