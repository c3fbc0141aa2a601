/* track, untrack and ended: processes that know nothing of statd. */
#include <errno.h>
#include <sys/wait.h>

#include "daemon/input/fdstore.h"
#include "daemon/input/profiler.h"
#include "daemon/input/sampler.h"
#include "daemon/rpc/methods.h"
#include "daemon/rpc/params.h"
#include "daemon/rpc/peer.h"

/* Programs take these pids from fork() or the shell, so they are those of the caller's namespace. */
static int translate_pid(struct call *call, pid_t *pid)
{
	struct procfs_identity caller;
	pid_t given = *pid;

	/* One that has already gone, or that /proc hides, is taken at its word. */
	if (procfs_identity(call->peer->credentials.pid, &caller) < 0)
		return 0;
	*pid = procfs_translate(&caller, given);
	return *pid ? 0
	            : call_fail(call, RPC_NOT_FOUND,
	                        "there is no process %d among the caller's relatives in its container", given);
}

static int find_tracked(struct call *call, pid_t pid, struct tracker **ret_tracker)
{
	pid_t given = pid;
	int r = translate_pid(call, &pid);

	*ret_tracker = r < 0 ? nullptr : tracker_find(call->manager, pid, call->reach);
	return r < 0 || *ret_tracker ? r : fail_no_process(call, given, "tracked ");
}

static int start_tracking(struct call *call, pid_t pid, const char *app, bool hidden, struct tracker **ret_tracker)
{
	AUTO(drop_candidate) struct candidate candidate = { call->peer->user, pid, .pidfd = -1 };
	uint64_t last_id = call->manager->model.processes.last_id;
	int r = candidate_identify(&candidate, UINT64_MAX);

	if (r < 0)
		return r;
	if (!candidate.identity.start_ticks ||
	    (!call->reach.everyone && !identity_belongs_to(&candidate.identity, call->reach.uid)))
		return fail_no_process(call, pid, "");
	if (call->reach.everyone)
		candidate.user = call->payer = user_get(&call->manager->model, candidate.identity.uid);
	r = candidate.user ? tracker_get(call->manager, &candidate, app, ret_tracker) : -ENOMEM;
	if (r < 0)
		return r;

	struct process *process = (*ret_tracker)->process;

	process->hidden = hidden && (process->hidden || process->entry.id > last_id);
	(*ret_tracker)->awaited |= process->ppid == call->peer->credentials.pid;
	if (app && !process->sources && process_set_app(process, app) == 0)
		process->app_chosen = true;
	process_touch(process);
	return 0;
}

int method_track(struct call *call, uint64_t)
{
	pid_t pid = 0;
	bool tree = false, descendants_only = false, record = false;
	const char *app = nullptr;
	const struct param params[] = {
		{ "pid", PARAM_PID, REQUIRED, &pid },
		{ "tree", PARAM_FLAG, OPTIONAL, &tree },
		{ "descendants_only", PARAM_FLAG, OPTIONAL, &descendants_only },
		{ "app", PARAM_NAME, OPTIONAL, &app },
		{ "record", PARAM_FLAG, OPTIONAL, &record },
	};
	struct tracker *tracker = nullptr;
	int r = PARAMS(call, params);

	if (r == 0)
		r = translate_pid(call, &pid);
	if (r == 0)
		r = start_tracking(call, pid, app, descendants_only, &tracker);
	if (r < 0 || !tracker)
		return r;
	tracker->records_tree |= record;
	if (!tracker->process->hidden)
		profile_greet(tracker);
	if (tree || descendants_only) {
		tracker->process->tree_app = app;
		r = tree_track(tracker);
	}
	if (r < 0)
		return r;
	fdstore_keep(tracker);

	struct writer *writer = call_result(call);

	write_open(writer, nullptr, '{');
	write_count(writer, "id", tracker->process->entry.id);
	write_integer(writer, "pid", pid);
	write_close(writer, '}');
	return 0;
}

int method_untrack(struct call *call, uint64_t)
{
	pid_t pid = 0;
	const struct param params[] = { { "pid", PARAM_PID, REQUIRED, &pid } };
	int r = PARAMS(call, params);
	struct tracker *tracker = nullptr;

	if (r == 0)
		r = find_tracked(call, pid, &tracker);
	if (!tracker)
		return r;
	if (tracker->process->sources && !tracker->process->tree)
		return call_fail(call, RPC_STATE, "process %d reports its own figures, so it is tracked until it ends",
		                 pid);
	if (tracker->process->tree)
		tree_untrack(tracker);
	if (!tracker->process->sources)
		tracker_end(tracker, PROCESS_UNTRACKED);
	return 0;
}

int method_ended(struct call *call, uint64_t)
{
	pid_t pid = 0;
	uint64_t status = 0, peak = 0;
	const struct param params[] = {
		{ "pid", PARAM_PID, REQUIRED, &pid },
		{ "wait_status", PARAM_COUNT, REQUIRED, &status },
		{ "peak_rss", PARAM_COUNT, OPTIONAL, &peak },
	};
	int r = PARAMS(call, params), wait_status = (int)(status & 0xffff);
	struct tracker *tracker = nullptr;

	if (r == 0)
		r = find_tracked(call, pid, &tracker);
	if (!tracker)
		return r;
	if (status > 0xffff || (!WIFEXITED(wait_status) && !WIFSIGNALED(wait_status)))
		return call_fail(call, RPC_INVALID_PARAMS, "wait_status must be that of a process that has ended");
	if (!tracker_poll_exit(tracker))
		return call_fail(call, RPC_STATE, "process %d is still running", pid);

	struct figures *rss = &tracker->process->memory.levels[LEVEL_RSS].figures;

	tracker_identify(tracker, &(struct procfs_identity){});
	rss->peak = greatest(rss->peak, peak);
	tracker->wait_status = wait_status;
	return 0;
}
