/* The end of a process: how it ended, its findings and report, then the fold, and last its descriptors. */
#include <errno.h>
#include <signal.h>
#include <sys/wait.h>

#include "daemon/input/fdstore.h"
#include "daemon/input/profiler.h"
#include "daemon/input/sampler.h"
#include "daemon/model/conclude.h"

/* The kernel gives the status of another user's process only once its parent has reaped it. */
#define REAPING_PATIENCE (10 * SECOND)
#define PARENT_PATIENCE SECOND
#define STORE_RETRY SECOND

/* The mark of the last program that the process ran. */
static bool last_exit_mark(const struct process *process, struct exit_mark *ret_mark)
{
	bool marked = false;

	for (const struct source *source = process->sources; source; source = source->next)
		if (source->segment && !source->retired && segment_exit_mark(source->segment, ret_mark))
			marked = true;
	return marked;
}

/* A parent that is tracked only for its descendants' sake, as `statctl run` is, says how each child ended. */
static bool parent_will_tell(const struct tracker *tracker, pid_t ppid)
{
	const struct tracker *parent = tracker_find(tracker->manager, ppid, (struct reach){ .everyone = true });

	return tracker->awaited || (parent && parent->process->hidden);
}

/* False while it is worth waiting for more. */
static bool learn_status(struct tracker *tracker, uint64_t waited)
{
	struct procfs_identity identity;
	struct exit_mark mark;
	bool zombie = tracker_identify(tracker, &identity) && identity.zombie;

	if (tracker->wait_status >= 0)
		return true;

	int r = tracker->pidfd < 0 ? -ESRCH : procfs_pidfd_wait_status(tracker->pidfd, &tracker->wait_status);

	if (r == 0)
		return true;
	if (zombie && waited < PARENT_PATIENCE && parent_will_tell(tracker, identity.ppid))
		return false;
	if (zombie && identity.wait_status >= 0)
		tracker->wait_status = identity.wait_status;
	else if (last_exit_mark(tracker->process, &mark))
		tracker->wait_status = W_EXITCODE(mark.status, 0);
	return tracker->wait_status >= 0 || r != -EAGAIN || waited >= REAPING_PATIENCE;
}

/* A program that leaves no mark, before one that does, was replaced by exec. */
static void retire_replaced(struct process *process)
{
	struct source *unmarked = process->sources;
	struct exit_mark mark;

	for (struct source *source = process->sources; source; source = source->next) {
		if (!source->segment || !segment_exit_mark(source->segment, &mark))
			continue;
		for (; unmarked != source; unmarked = unmarked->next)
			if (unmarked->segment && !unmarked->retired)
				process_retire_source(unmarked);
		unmarked = source->next;
	}
}

static void take_last_memory(struct process *process)
{
	struct figures *rss = &process->memory.levels[LEVEL_RSS].figures;
	struct exit_mark mark;

	if (!last_exit_mark(process, &mark) || !mark.rss)
		return;
	if (!rss->samples)
		memory_sample(&process->memory, LEVEL_RSS, mark.rss, 0, clock_ns(CLOCK_BOOTTIME));
	rss->peak = least(greatest(rss->peak, mark.rss_peak), COUNT_MAX);
}

static void conclude_exit(struct process *process)
{
	for (const struct source *source = process->sources; source; source = source->next)
		if (source->segment && !source->retired && segment_users(source->segment) == SEGMENT_USERS_SOME)
			return;
	for (struct source *source = process->sources; source && !process->incomplete; source = source->next)
		conclude_leaks(source);
}

void tracker_end(struct tracker *tracker, enum process_state state)
{
	struct process *process = tracker->process;

	for (struct source *source = process->sources; source; source = source->next)
		if (source->segment && !source->retired && state != PROCESS_UNTRACKED)
			segment_raise_held(source->segment);
	retire_replaced(process);
	profile_finish(tracker, RECORDING_ENDED);

	AUTO(drop_threads) struct thread *threads = tracker_threads(tracker);

	process->state = state;
	process->ended_at = clock_ns(CLOCK_REALTIME);
	if (tracker->exited)
		process->ended_at -= clock_ns(CLOCK_MONOTONIC) - tracker->exited_at;
	for (const struct source *source = process->sources; source; source = source->next)
		process->incomplete |= source->segment_id && !source->retired && !source->segment;
	take_last_memory(process);
	process->notable |= state == PROCESS_VANISHED || (state == PROCESS_EXITED && process->status);
	if (!process->hidden) {
		if (state == PROCESS_EXITED)
			conclude_exit(process);
		if (state == PROCESS_SIGNALED)
			conclude_signaled(process, threads);
		manager_report(process, threads, profiler_wall_ahead(tracker->manager->sampler->profiler));
	}
	process_retire(process);
	task_wake(&tracker->task, false);
}

void tracker_try_end(struct tracker *tracker)
{
	struct process *process = tracker->process;
	uint64_t now = clock_ns(CLOCK_MONOTONIC), waited = now - tracker->exited_at;

	if (!learn_status(tracker, waited)) {
		tracker->looked = tracker->synced = arrears_ticket(&tracker->manager->arrears);
		tracker_alarm(tracker, now + least(waited + MILLISECOND, 200 * MILLISECOND));
	} else if (tracker->wait_status < 0) {
		tracker_end(tracker, PROCESS_VANISHED);
	} else if (WIFSIGNALED(tracker->wait_status)) {
		process->status = WTERMSIG(tracker->wait_status);
		process->oom = process->status == SIGKILL ? oom_watch_rose(&tracker->oom) : 0;
		tracker_end(tracker, PROCESS_SIGNALED);
	} else {
		process->status = WEXITSTATUS(tracker->wait_status);
		tracker_end(tracker, PROCESS_EXITED);
	}
}

/* Every commit takes the fold so far along with the mark that the process has ended, so its segments are never read
 * again, and a restarted daemon folds the rest from the store. */
enum progress tracker_fold(struct tracker *tracker, uint64_t deadline)
{
	struct process *process = tracker->process;
	int r = 1;

	for (unsigned count = 1; r > 0; count++) {
		if (count % 64 == 0 && past(deadline))
			return PROGRESS_MORE;
		r = process_fold_one(process);
	}
	if (r < 0 || manager_commit(tracker->manager) < 0) {
		tracker_alarm(tracker, clock_ns(CLOCK_MONOTONIC) + STORE_RETRY);
		return PROGRESS_DONE;
	}
	fdstore_forget(tracker);
	tracker_free(tracker);
	process_remove(process);
	return PROGRESS_GONE;
}
