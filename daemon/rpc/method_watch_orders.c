/* What an operator asks about the watches of a running process: watch.check, watch.ops, watch.clear, watch.history. */
#include <errno.h>

#include "daemon/input/sampler.h"
#include "daemon/input/watch_walk.h"
#include "daemon/output/json.h"
#include "daemon/output/report.h"
#include "daemon/rpc/methods.h"
#include "daemon/rpc/params.h"

#define OBEDIENCE_PATIENCE (10 * SECOND)

struct errand {
	pid_t pid;
	bool check; /* or else set the rule */
	struct op_rule rule;
	const char *name; /* of the watch whose history is wanted */

	struct filter filter;
	struct catch_up before, after;
	uint64_t ordered_at, revision;
	struct watch_walk walk;
};

/* Reads the parameters the first time, and catches up. Returns PROGRESS_DONE once the process is found. */
static int errand_prepare(struct call *call, int (*read)(struct call *call, struct errand *errand))
{
	int r = 0;

	if (!call->job && (r = call_start_job(call, sizeof(struct errand))) == 0)
		r = read(call, call->job);
	if (r < 0)
		return r;

	struct errand *errand = call->job;

	errand->filter.reach = call->reach;
	if (!sampler_caught_up(call->manager->sampler, &errand->before, &errand->filter, false))
		return PROGRESS_WAIT;
	if (errand->filter.process || !errand->pid)
		return PROGRESS_DONE;

	const struct tracker *tracker = tracker_find(call->manager, errand->pid, call->reach);

	if (!tracker && !errand->name)
		return fail_no_process(call, errand->pid, "running, tracked ");
	errand->filter.process = tracker ? tracker->process->entry.id : 0;
	return PROGRESS_DONE;
}

static void amend_orders(struct segment_orders *orders, const void *context)
{
	const struct errand *errand = context;

	if (errand->check) {
		orders->checks++;
	} else {
		orders->rules++;
		orders->rule = errand->rule;
	}
}

static int errand_order(struct call *call, int (*read)(struct call *call, struct errand *errand))
{
	int r = errand_prepare(call, read);

	if (r != PROGRESS_DONE)
		return r;

	struct errand *errand = call->job;
	const struct process *process = process_running(&call->manager->model, errand->filter.process);

	if (errand->after.barrier.polled)
		return PROGRESS_DONE;
	if (!process)
		return call_fail(call, RPC_STATE, "process %d ended before it obeyed", errand->pid);
	if (!errand->ordered_at) {
		errand->ordered_at = clock_ns(CLOCK_MONOTONIC);
		errand->revision = call->manager->model.revision;
		if (!tracker_order(process->tracker, amend_orders, errand))
			return call_fail(call, RPC_STATE, "process %d does not use libstatd, so it takes no orders",
			                 errand->pid);
	}
	if (tracker_obeyed(process->tracker))
		return PROGRESS_DONE;
	if (!past(errand->ordered_at + OBEDIENCE_PATIENCE))
		return PROGRESS_WAIT;
	return call_fail(call, RPC_STATE,
	                 "process %d has not obeyed within 10 s: it is busy, stopped, or runs with "
	                 "STATD_THREAD=0; the order stands",
	                 errand->pid);
}

static int read_pid(struct call *call, struct errand *errand)
{
	const struct param params[] = { { "pid", PARAM_PID, REQUIRED, &errand->pid } };

	return PARAMS(call, params);
}

static int read_check(struct call *call, struct errand *errand)
{
	errand->check = true;
	return read_pid(call, errand);
}

static int read_rule(struct call *call, struct errand *errand)
{
	const char *from = "", *to = "", *folder = "";
	uint64_t output = UINT64_MAX;
	const struct param params[] = {
		{ "pid", PARAM_PID, REQUIRED, &errand->pid },      { "to", PARAM_NAME, REQUIRED, &to },
		{ "from", PARAM_NAME, OPTIONAL, &from },           { "output", PARAM_COUNT, OPTIONAL, &output },
		{ "full_content", PARAM_TEXT, OPTIONAL, &folder },
	};
	int r = PARAMS(call, params);

	if (r < 0)
		return r;
	if (output != UINT64_MAX && output > INT32_MAX)
		return call_fail(call, RPC_INVALID_PARAMS, "output must be below 2^31");
	if (*folder && *folder != '/')
		return call_fail(call, RPC_INVALID_PARAMS, "full_content must be an absolute path");
	errand->rule.output = output == UINT64_MAX ? -1 : (int32_t)output;
	memcpy(errand->rule.from, from, strlen(from));
	memcpy(errand->rule.to, to, strlen(to));
	memcpy(errand->rule.full_content, folder, strlen(folder));
	return 0;
}

int method_watch_ops(struct call *call, uint64_t)
{
	return errand_order(call, read_rule);
}

int method_watch_clear(struct call *call, uint64_t)
{
	return errand_order(call, read_pid);
}

int method_watch_check(struct call *call, uint64_t)
{
	const struct list *findings = &call->manager->model.findings.entries;
	int r = errand_order(call, read_check);
	struct errand *errand = call->job;

	if (r != PROGRESS_DONE)
		return r;
	if (!sampler_caught_up(call->manager->sampler, &errand->after, &errand->filter, false))
		return PROGRESS_WAIT;

	struct writer *writer = call_result(call);

	write_open(writer, nullptr, '{');
	write_open(writer, "findings", '[');
	for (size_t i = 0; i < findings->count; i++) {
		const struct finding *finding = findings->items[i];

		if (finding->process == errand->filter.process && finding->revision > errand->revision)
			write_finding(writer, finding);
	}
	write_close(writer, ']');
	write_close(writer, '}');
	return 0;
}

static int read_history(struct call *call, struct errand *errand)
{
	const struct param params[] = {
		{ "name", PARAM_NAME, REQUIRED, &errand->name },
		{ "pid", PARAM_PID, OPTIONAL, &errand->pid },
	};

	return PARAMS(call, params);
}

static int history_from_report(struct call *call, const struct errand *errand)
{
	struct store *store = call->manager->store;
	uint64_t id = store_report_before(store, &errand->filter, errand->pid, UINT64_MAX);
	struct stored_report stored = {};
	int r = id ? store_report_after(store, &errand->filter, id - 1, REPORT_WATCHES, &stored) : 0;
	const char *history = r > 0 ? report_history(&stored.report, errand->name) : nullptr;

	if (history)
		write_raw(call_result(call), nullptr, history, strlen(history));
	report_clear(&stored.report);
	if (r <= 0)
		return r < 0 ? r : fail_no_process(call, errand->pid, "tracked ");
	return history ? 0
	               : call_fail(call, RPC_NOT_FOUND,
	                           "process %d has ended, and its report has no history of a watch '%s'; only a "
	                           "finding keeps one",
	                           errand->pid, errand->name);
}

int method_watch_history(struct call *call, uint64_t deadline)
{
	int r = errand_prepare(call, read_history);
	struct errand *errand = call->job;
	struct watch_history history;
	struct watch_view view;

	if (r != PROGRESS_DONE)
		return r;
	if (errand->pid && !errand->filter.process)
		return history_from_report(call, errand);
	while ((r = watch_walk_next(&errand->walk, &call->manager->model, &errand->filter, &view)) != WALK_FOUND ||
	       strcmp(view.name, errand->name) != 0 || (!errand->pid && view.process)) {
		if (r == WALK_DONE)
			return fail_no_watch(call, errand->name);
		if (past(deadline))
			return PROGRESS_MORE;
	}
	if (!errand->walk.found_watch)
		segment_read_history(errand->walk.found_segment, errand->walk.found_record, &history);
	write_samples(call_result(call), errand->walk.found_watch ? errand->walk.found_watch->history : &history);
	return 0;
}
