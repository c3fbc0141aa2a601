/* profile.start, profile.stop and profile.clear. */
#include <errno.h>

#include "daemon/model/conclude.h"
#include "daemon/rpc/methods.h"
#include "daemon/rpc/params.h"
#include "daemon/rpc/selection.h"

#define OBEDIENCE_PATIENCE (2 * SECOND) /* one that is slower finds its orders later */

static int selection_read(struct call *call, struct selection *selection, bool takes_flight)
{
	const char *app = nullptr;
	const struct param params[] = {
		{ "pid", PARAM_PID, OPTIONAL, &selection->pid },
		{ "app", PARAM_NAME, OPTIONAL, &app },
		{ "flight", PARAM_FLAG, OPTIONAL, &selection->flight },
	};
	int r = params_read(call, call->params, nullptr, params, LENGTH(params) - !takes_flight);

	if (r == 0 && selection->pid && app)
		return call_fail(call, RPC_INVALID_PARAMS, "give pid or app, but not both");
	return r < 0 ? r : param_filter(call, nullptr, app, nullptr, &selection->filter);
}

int selection_prepare(struct call *call, size_t size, bool takes_flight)
{
	int r = 0;

	if (!call->job && (r = call_start_job(call, size)) == 0)
		r = selection_read(call, call->job, takes_flight);
	if (r < 0)
		return r;

	struct selection *selection = call->job;

	return sampler_caught_up(call->manager->sampler, &selection->catch_up, &selection->filter, false)
	               ? PROGRESS_DONE
	               : PROGRESS_WAIT;
}

static bool selects(const struct selection *selection, pid_t pid, const struct app *app)
{
	return filter_app(&selection->filter, app->user, app->name) && (!selection->pid || selection->pid == pid);
}

bool recording_selected(const struct call *call, const struct recording *recording)
{
	return selects(call->job, recording->pid, recording->app);
}

struct recording *selected_after(const struct call *call, uint64_t id)
{
	const struct roster *recordings = &call->manager->model.recordings;
	struct recording *recording = roster_after(recordings, id);

	while (recording && !recording_selected(call, recording))
		recording = roster_after(recordings, recording->entry.id);
	return recording;
}

int fail_no_recording(struct call *call)
{
	return call_fail(call, RPC_STATE, "nothing has been recorded%s",
	                 ((struct selection *)call->job)->pid
	                         ? " of that process; start profiling first"
	                         : "; start profiling first, or wait for a process that it selects");
}

/* Steps through the trackers of the selected processes that run. Start with `position` 0. */
static struct tracker *next_selected(const struct call *call, size_t *position)
{
	const struct list *processes = &call->manager->model.processes.entries;

	while (*position < processes->count) {
		const struct process *process = processes->items[(*position)++];

		if (process->state == PROCESS_RUNNING && !process->hidden &&
		    selects(call->job, process->pid, process->app))
			return process->tracker;
	}
	return nullptr;
}

struct switching {
	struct selection selection;
	uint64_t ordered_at, count;
	struct catch_up drained;
};

static bool all_obeyed(const struct call *call, const struct switching *switching)
{
	size_t position = 0;

	for (const struct tracker *tracker; (tracker = next_selected(call, &position));)
		if (!tracker->exited && !tracker_obeyed(tracker))
			return past(switching->ordered_at + OBEDIENCE_PATIENCE);
	return true;
}

static int answer_count(struct call *call, uint64_t count)
{
	struct writer *writer = call_result(call);

	write_open(writer, nullptr, '{');
	write_count(writer, "processes", count);
	write_close(writer, '}');
	return 0;
}

static uint64_t clear_finished(struct call *call)
{
	uint64_t count = 0, id = 0;

	for (struct recording *recording; (recording = selected_after(call, id));) {
		id = recording->entry.id;
		if (recording->state != RECORDING_ON) {
			recording_free(recording);
			count++;
		}
	}
	return count;
}

static int order_start(struct call *call, struct switching *switching)
{
	const struct selection *selection = &switching->selection;
	size_t position = 0;
	int r = 0;

	if (selection->pid && !tracker_find(call->manager, selection->pid, call->reach))
		return fail_no_process(call, selection->pid, "running, tracked ");
	if (!selection->pid)
		r = session_begin(call->manager->sampler->profiler, call->reach, selection->filter.app,
		                  selection->flight);
	if (r == -E2BIG)
		return call_fail(call, RPC_LIMIT, "past the limit of %d apps that are profiled at once", SESSIONS_MAX);
	if (r == 0)
		clear_finished(call);
	for (struct tracker *tracker; r == 0 && (tracker = next_selected(call, &position));) {
		call->payer = tracker->process->entry.user;
		r = profile_start(tracker, selection->flight);
		switching->count += r == 0;
		/* One user's full recordings must not keep the others' processes from recording. */
		if (r == -EDQUOT && !selection->pid && call->payer->uid != call->reach.uid) {
			conclude_refused(call->payer, tracker->process, 1);
			r = 0;
		}
	}
	return r;
}

int method_profile_start(struct call *call, uint64_t)
{
	int r = selection_prepare(call, sizeof(struct switching), true);
	struct switching *switching = call->job;

	if (r == PROGRESS_DONE && !switching->ordered_at) {
		switching->ordered_at = clock_ns(CLOCK_MONOTONIC);
		r = order_start(call, switching);
	}
	if (r != PROGRESS_DONE)
		return r;
	return all_obeyed(call, switching) ? answer_count(call, switching->count) : PROGRESS_WAIT;
}

static int order_stop(struct call *call, struct switching *switching)
{
	const struct selection *selection = &switching->selection;
	bool started =
		!selection->pid && sessions_end(call->manager->sampler->profiler, call->reach, selection->filter.app);
	size_t position = 0;

	for (struct tracker *tracker; (tracker = next_selected(call, &position));)
		if (tracker->recording)
			profile_order_stop(tracker);
	/* A process that ended while it recorded is stopped with the rest. */
	for (struct recording *recording = nullptr;
	     (recording = selected_after(call, recording ? recording->entry.id : 0));) {
		switching->count += !recording->stop_asked;
		recording->stop_asked = true;
	}
	if (started || switching->count)
		return 0;
	return call_fail(call, RPC_STATE, "profiling has not been started%s",
	                 selection->pid ? " for that process" : "");
}

int method_profile_stop(struct call *call, uint64_t)
{
	int r = selection_prepare(call, sizeof(struct switching), false);
	struct switching *switching = call->job;
	size_t position = 0;

	if (r == PROGRESS_DONE && !switching->ordered_at) {
		switching->ordered_at = clock_ns(CLOCK_MONOTONIC);
		r = order_stop(call, switching);
	}
	if (r != PROGRESS_DONE)
		return r;
	if (!all_obeyed(call, switching) ||
	    !sampler_caught_up(call->manager->sampler, &switching->drained, &switching->selection.filter, false))
		return PROGRESS_WAIT;
	for (struct tracker *tracker; (tracker = next_selected(call, &position));)
		if (tracker->recording && tracker->recording->stop_asked)
			profile_finish(tracker, RECORDING_STOPPED);
	return answer_count(call, switching->count);
}

int method_profile_clear(struct call *call, uint64_t)
{
	int r = selection_prepare(call, sizeof(struct selection), false);

	return r != PROGRESS_DONE ? r : answer_count(call, clear_finished(call));
}
