/* dump. It first catches up with all that happened before the request, and then writes its parts a little at a time,
 * no faster than the client reads. */
#include <errno.h>
#include <inttypes.h>

#include "daemon/input/profiler.h"
#include "daemon/input/sampler.h"
#include "daemon/input/watch_walk.h"
#include "daemon/output/json.h"
#include "daemon/output/report.h"
#include "daemon/rpc/methods.h"
#include "daemon/rpc/params.h"
#include "daemon/rpc/peer.h"

#define SERIES_SLICE 128
#define SLICE_BYTES (128 * KIB)
#define EARLIER_MAX 100

enum dump_part {
	PART_SERIES,
	PART_PROCESSES,
	PART_WATCHES,
	PART_FINDINGS,
	PARTS,
};

static const char *const part_names[PARTS] = { "series", "processes", "watches", "findings" };
static const char *const groupings[] = { [BY_APP] = "app", [BY_PROCESS] = "process", [BY_NAME] = "name" };

/* A process that ran at the start, so that its series come from the cursor for as long as it runs. */
struct runner {
	uint64_t id;
	uid_t uid;
	bool ended;
};

struct dump {
	struct manager *manager;
	struct writer *writer;
	struct filter filter;
	pid_t pid;
	enum grouping by;
	unsigned parts;
	bool ended_too, detail, compact;
	uint64_t since, after;

	struct catch_up catch_up;
	enum dump_part part;
	bool part_open;
	uint64_t last; /* the id that the part has come to */
	struct cursor cursor;
	unsigned kinds_seen;
	struct watch_walk watches;
	bool reports_done; /* as far as their watches go */
	uint64_t unshown;  /* the model's processes after `last` and up to this id are not shown */
	struct runner *runners;
	size_t runner_count;
	bool runners_checked; /* in this turn */
};

static int read_parts(struct call *call, const json_t *names, unsigned *ret_parts)
{
	*ret_parts = names ? 0 : (1U << PARTS) - 1;
	for (size_t i = 0; i < json_array_size(names); i++) {
		int part = param_choice(call, "parts", json_string_value(json_array_get(names, i)), part_names, PARTS);

		if (part < 0)
			return part;
		*ret_parts |= 1U << part;
	}
	return 0;
}

static int read_kind(struct call *call, const char *name, enum kind *ret_kind)
{
	int r = param_choice(call, "kind", name,
	                     (const char *[]){ kind_name(KIND_COUNTER), kind_name(KIND_GAUGE), kind_name(KIND_TIMER),
	                                       kind_name(KIND_RESOURCE) },
	                     KIND_RESOURCE);

	if (r < 0)
		return r;
	*ret_kind = KIND_COUNTER + (enum kind)r;
	return 0;
}

static int dump_read_params(struct call *call, struct dump *dump)
{
	const char *match = nullptr, *app = nullptr, *kind = nullptr, *by = groupings[BY_APP];
	json_t *user = nullptr, *parts = nullptr;
	uint64_t since = UINT64_MAX, process = UINT64_MAX, after_process = UINT64_MAX;
	const struct param params[] = {
		{ "match", PARAM_TEXT, OPTIONAL, &match },
		{ "app", PARAM_NAME, OPTIONAL, &app },
		{ "kind", PARAM_NAME, OPTIONAL, &kind },
		{ "user", PARAM_ANY, OPTIONAL, &user },
		{ "pid", PARAM_PID, OPTIONAL, &dump->pid },
		{ "process", PARAM_COUNT, OPTIONAL, &process },
		{ "after_process", PARAM_COUNT, OPTIONAL, &after_process },
		{ "by", PARAM_NAME, OPTIONAL, &by },
		{ "parts", PARAM_ARRAY, OPTIONAL, &parts },
		{ "all", PARAM_FLAG, OPTIONAL, &dump->ended_too },
		{ "detail", PARAM_FLAG, OPTIONAL, &dump->detail },
		{ "compact", PARAM_FLAG, OPTIONAL, &dump->compact },
		{ "since_ns", PARAM_COUNT, OPTIONAL, &since },
		{ "after", PARAM_COUNT, OPTIONAL, &dump->after },
	};
	int r = PARAMS(call, params);

	if (r == 0)
		r = param_filter(call, match, app, user, &dump->filter);
	if (r == 0)
		r = read_parts(call, parts, &dump->parts);
	if (r == 0 && kind)
		r = read_kind(call, kind, &dump->filter.kind);
	if (r == 0)
		r = param_choice(call, "by", by, groupings, LENGTH(groupings));
	if (r < 0)
		return r;
	if (!process || (dump->pid && process != UINT64_MAX))
		return call_fail(call, RPC_INVALID_PARAMS, "process must be an id above 0, and cannot go with pid");
	dump->manager = call->manager;
	dump->filter.process = process == UINT64_MAX ? 0 : process;
	dump->filter.first_process = after_process + 1;
	if (dump->filter.first_process && (dump->pid || dump->filter.process))
		return call_fail(call, RPC_INVALID_PARAMS, "after_process cannot go with pid or process");
	dump->by = dump->pid || !filter_process(&dump->filter, 0) ? BY_PROCESS : (enum grouping)r;
	dump->ended_too |= dump->pid || dump->filter.process;
	dump->since = count_subtract(clock_ns(CLOCK_REALTIME), since);
	return 0;
}

/* A process stays in the model until the store has its report. */
static bool shown_from_model(const struct dump *dump, const struct process *process)
{
	return !process->hidden && filter_user(&dump->filter, process->entry.user) &&
	       (process->state == PROCESS_RUNNING || (dump->ended_too && process->report.summary));
}

/* The latest process below `before` that has had this pid, or 0. */
static uint64_t latest_with_pid(const struct dump *dump, pid_t pid, uint64_t before)
{
	uint64_t latest = store_report_before(dump->manager->store, &dump->filter, pid, before);

	for (struct tracker *tracker = nullptr; (tracker = tracker_next(dump->manager, pid, tracker));)
		if (shown_from_model(dump, tracker->process) && tracker->process->entry.id < before)
			latest = greatest(latest, tracker->process->entry.id);
	return latest;
}

/* A process from the model, or else a report from the store. */
struct subject {
	struct process *process;
	struct stored_report stored;
};

static void drop_subject(struct subject *subject)
{
	report_clear(&subject->stored.report);
}

static const struct report *subject_report(const struct subject *subject)
{
	return subject->process ? &subject->process->report : &subject->stored.report;
}

/* Finds the process after `dump->last`, and moves that on. Returns 1, 0 if there is none, or a failure. */
static int next_subject(struct dump *dump, unsigned report_parts, struct subject *subject)
{
	const struct roster *processes = &dump->manager->model.processes;
	uint64_t only = dump->filter.process;
	uint64_t after = greatest(dump->last, count_subtract(greatest(only, dump->filter.first_process), 1));
	struct process *process = roster_after(processes, greatest(after, dump->unshown));

	for (; process && !shown_from_model(dump, process); process = roster_after(processes, dump->unshown))
		dump->unshown = process->entry.id;

	bool next_of_all = process && process->entry.id == after + 1;
	int r = dump->ended_too && !next_of_all
	                ? store_report_after(dump->manager->store, &dump->filter, after, report_parts, &subject->stored)
	                : 0;

	if (r < 0 || (!r && !process))
		return r;
	subject->process = process && (!r || process->entry.id <= subject->stored.process) ? process : nullptr;
	dump->last = subject->process ? process->entry.id : subject->stored.process;
	/* Those that started after the request are left out, or a busy host's dump would never end. */
	return dump->last <= (only ? only : dump->catch_up.last);
}

static int dump_find_process(struct call *call, struct dump *dump)
{
	AUTO(drop_subject) struct subject subject = {};
	const char *whose = call->reach.everyone ? "" : " of yours";

	if (dump->pid && !dump->filter.process)
		return call_fail(call, RPC_NOT_FOUND, "there is no tracked process %d%s, and no report of one",
		                 dump->pid, whose);

	int r = dump->filter.process ? next_subject(dump, 0, &subject) : 1;

	if (r == 0)
		return call_fail(call, RPC_NOT_FOUND, "there is no process%s with the id %" PRIu64, whose,
		                 dump->filter.process);
	if (subject.process && subject.process->state == PROCESS_RUNNING)
		tracker_read_peak(subject.process->tracker);
	dump->last = dump->unshown = 0;
	return r < 0 ? r : 0;
}

static void dump_row(void *context, const struct row *row)
{
	struct dump *dump = context;

	dump->writer->keyless = dump->compact && (dump->kinds_seen & 1U << row->kind);
	write_row(dump->writer, row, dump->by, dump->manager->model.period.last_length);
	dump->writer->keyless = false;
	dump->kinds_seen |= 1U << row->kind;
	dump->cursor.enough = dump->writer->out->size >= SLICE_BYTES;
}

static int runner_compare(const void *id, const void *runner)
{
	uint64_t first = *(const uint64_t *)id, second = ((const struct runner *)runner)->id;

	return (first > second) - (first < second);
}

static bool ran_at_start(const struct dump *dump, uint64_t id)
{
	return dump->runner_count &&
	       bsearch(&id, dump->runners, dump->runner_count, sizeof(struct runner), runner_compare);
}

/* One that has ended since the dump last looked, or NULL. Both lists are in order of id. */
static struct runner *runner_just_ended(struct dump *dump)
{
	const struct list *processes = &dump->manager->model.processes.entries;
	const struct process *process = nullptr;

	for (size_t i = 0, at = 0; i < dump->runner_count && !dump->runners_checked; i++) {
		struct runner *runner = &dump->runners[i];

		while (at < processes->count && (process = processes->items[at])->entry.id < runner->id)
			at++;
		if (!runner->ended &&
		    !(process && process->entry.id == runner->id && process->state == PROCESS_RUNNING))
			return runner;
	}
	dump->runners_checked = true;
	return nullptr;
}

/* Its report has the series that the cursor has not come to. */
static int finish_runner(struct dump *dump, struct runner *runner)
{
	AUTO(drop_subject) struct subject subject = {};

	runner->ended = true;
	dump->last = runner->id - 1;

	int r = next_subject(dump, REPORT_SERIES, &subject);

	if (r > 0 && dump->last == runner->id)
		write_report_series(dump->writer, subject_report(&subject), &dump->filter, &dump->cursor, runner->uid);
	dump->last = dump->unshown = 0;
	return r < 0 ? r : 1;
}

/* Each of the four writes a little more of its part. It returns 1, 0 when the part is complete, or a failure. */

static int dump_series(struct dump *dump)
{
	struct model *model = &dump->manager->model;
	struct runner *ended = dump->cursor.done ? nullptr : runner_just_ended(dump);
	uint64_t only = dump->filter.process;

	if (ended)
		return finish_runner(dump, ended);
	if (!dump->cursor.done && (!only || process_running(model, only))) {
		int r = cursor_rows(&dump->cursor, model, &dump->filter, dump->by, SERIES_SLICE, dump_row, dump);

		return r < 0 ? r : 1;
	}
	if (dump->by != BY_PROCESS || !dump->ended_too)
		return 0;

	AUTO(drop_subject) struct subject subject = {};
	int r = next_subject(dump, REPORT_SERIES, &subject);

	if (r > 0 && !ran_at_start(dump, dump->last))
		write_report_series(dump->writer, subject_report(&subject), &dump->filter, nullptr, 0);
	return r;
}

static void write_earlier(const struct dump *dump, pid_t pid, uint64_t id)
{
	write_open(dump->writer, "earlier", '[');
	for (size_t count = 0; count < EARLIER_MAX && (id = latest_with_pid(dump, pid, id)); count++)
		write_count(dump->writer, nullptr, id);
	write_close(dump->writer, ']');
}

static int dump_processes(struct dump *dump)
{
	AUTO(drop_subject) struct subject subject = {};
	AUTO(drop_threads) struct thread *threads = nullptr;
	int r = next_subject(dump, REPORT_SUMMARY | (dump->detail ? REPORT_DETAIL : 0), &subject);
	const struct process *process = subject.process;
	const struct report *report = subject_report(&subject);
	const char *app = process ? process->app->name : subject.stored.app;

	if (r <= 0 || !filter_app_name(&dump->filter, app))
		return r;
	write_open(dump->writer, nullptr, '{');
	if (process && process->state == PROCESS_RUNNING) {
		write_process_summary(dump->writer, process);
		threads = dump->detail ? tracker_threads(process->tracker) : nullptr;
		if (dump->detail)
			write_process_detail(dump->writer, process, threads,
			                     profiler_wall_ahead(dump->manager->sampler->profiler));
	} else {
		write_raw(dump->writer, nullptr, report->summary, strlen(report->summary));
		if (dump->detail)
			write_raw(dump->writer, nullptr, report->detail, strlen(report->detail));
	}
	if (dump->detail)
		write_earlier(dump, process ? process->pid : subject.stored.pid, dump->last);
	write_close(dump->writer, '}');
	return 1;
}

static int dump_watches(struct dump *dump)
{
	AUTO(drop_subject) struct subject subject = {};
	struct watch_view view;

	/* Reports come first, so that a process that ends meanwhile is not shown twice. */
	if (dump->ended_too && !dump->reports_done) {
		int r = next_subject(dump, REPORT_WATCHES, &subject);

		if (r > 0)
			write_report_watches(dump->writer, subject_report(&subject), &dump->filter);
		dump->reports_done = r == 0;
		return r < 0 ? r : 1;
	}

	int r = watch_walk_next(&dump->watches, &dump->manager->model, &dump->filter, &view);

	if (r == WALK_FOUND)
		write_watch(dump->writer, &view);
	return r != WALK_DONE;
}

static int dump_findings(struct dump *dump)
{
	const struct filter *filter = &dump->filter;
	const struct finding *finding = roster_after(&dump->manager->model.findings, dump->last);

	if (!finding)
		return 0;

	const char *app = finding->texts[FINDING_APP];

	dump->last = finding->entry.id;
	if (filter_app(filter, finding->entry.user, app ? app : "") && finding->at >= dump->since &&
	    finding->revision > dump->after && filter_process(filter, finding->process))
		write_finding(dump->writer, finding);
	return 1;
}

static int dump_step(struct dump *dump)
{
	static int (*const steps[PARTS])(struct dump *) = { dump_series, dump_processes, dump_watches, dump_findings };

	if (dump->parts & 1U << dump->part) {
		if (!dump->part_open)
			write_open(dump->writer, part_names[dump->part], '[');

		int r = steps[dump->part](dump);

		dump->part_open = r > 0;
		if (r != 0)
			return r;
		write_close(dump->writer, ']');
	}
	dump->last = dump->unshown = 0;
	return ++dump->part < PARTS;
}

static void dump_drop(void *job)
{
	free(((struct dump *)job)->runners);
}

static int note_runners(struct dump *dump)
{
	const struct list *processes = &dump->manager->model.processes.entries;

	if (dump->by != BY_PROCESS || !dump->ended_too || !processes->count)
		return 0;
	dump->runners = calloc(processes->count, sizeof(struct runner));
	for (size_t i = 0; dump->runners && i < processes->count; i++) {
		const struct process *process = processes->items[i];
		const struct entry *entry = &process->entry;

		if (process->state == PROCESS_RUNNING && filter_user(&dump->filter, entry->user) &&
		    filter_process(&dump->filter, entry->id))
			dump->runners[dump->runner_count++] = (struct runner){ entry->id, entry->user->uid, false };
	}
	return dump->runners ? 0 : -ENOMEM;
}

/* A pid is looked up as soon as its hello must have arrived, so that only its own segments are read. */
static bool dump_caught_up(struct dump *dump)
{
	struct manager *manager = dump->manager;

	if (!barrier_passed(&dump->catch_up.barrier, &manager->arrears, dump->filter.reach))
		return false;
	if (dump->pid && !dump->filter.process)
		dump->filter.process = latest_with_pid(dump, dump->pid, UINT64_MAX);
	return sampler_caught_up(manager->sampler, &dump->catch_up, &dump->filter, dump->parts & 1U << PART_SERIES);
}

static int dump_begin(struct call *call, struct dump *dump)
{
	if (!dump_caught_up(dump))
		return PROGRESS_WAIT;

	int r = dump_find_process(call, dump);

	call->drop_job = dump_drop;
	if (r == 0)
		r = note_runners(dump);
	if (r < 0)
		return r;
	dump->writer = call_result(call);
	write_open(dump->writer, nullptr, '{');
	write_count(dump->writer, "at", clock_ns(CLOCK_REALTIME));
	write_count(dump->writer, "revision", call->manager->model.revision);
	return 0;
}

int method_dump(struct call *call, uint64_t deadline)
{
	int r = 0;

	if (!call->job && (r = call_start_job(call, sizeof(struct dump))) == 0)
		r = dump_read_params(call, call->job);

	struct dump *dump = call->job;

	if (r < 0 || !call->id || call->peer->deaf)
		return r;
	if (!dump->writer && (r = dump_begin(call, dump)) != 0)
		return r;
	dump->runners_checked = false;
	while ((r = dump_step(dump)) > 0)
		if (peer_backed_up(call->peer) || past(deadline))
			return PROGRESS_MORE;
	if (r == 0)
		write_close(dump->writer, '}');
	return r;
}
