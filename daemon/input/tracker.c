#include "daemon/input/tracker.h"

#include <errno.h>
#include <poll.h>
#include <sys/syscall.h>
#include <utlist.h>

#include "daemon/input/profiler.h"
#include "daemon/input/sampler.h"

static bool pidfd_exited(int pidfd)
{
	return pidfd < 0 || poll(&(struct pollfd){ .fd = pidfd, .events = POLLIN }, 1, 0) > 0;
}

int candidate_identify(struct candidate *candidate, uint64_t seen_at)
{
	bool vouched = candidate->pidfd >= 0;

	if (!vouched)
		candidate->pidfd = (int)syscall(SYS_pidfd_open, candidate->pid, 0);
	if (candidate->pidfd < 0)
		return errno == EMFILE || errno == ENFILE || errno == ENOMEM ? -errno : 0;

	int r = procfs_identity(candidate->pid, &candidate->identity);

	if (r == -EMFILE || r == -ENFILE || r == -ENOMEM)
		return r;
	/* If the pidfd's process is gone and /proc shows a live one, that is another. */
	if (r == 0 && !candidate->identity.zombie && pidfd_exited(candidate->pidfd) &&
	    (procfs_identity(candidate->pid, &candidate->identity) < 0 || !candidate->identity.zombie))
		r = -ESRCH;
	if (r == 0 && !vouched && procfs_ticks_to_ns(candidate->identity.start_ticks) > seen_at) {
		drop_fd(&candidate->pidfd);
		r = -ESRCH;
	}
	if (r < 0)
		candidate->identity = (struct procfs_identity){};
	return 0;
}

void drop_candidate(struct candidate *candidate)
{
	drop_fd(&candidate->pidfd);
}

static struct tracker **bucket_of(const struct manager *manager, pid_t pid)
{
	return &manager->sampler->buckets[(size_t)pid % LENGTH(manager->sampler->buckets)];
}

struct tracker *tracker_next(const struct manager *manager, pid_t pid, struct tracker *after)
{
	struct tracker *tracker = after ? after->same_bucket : *bucket_of(manager, pid);

	while (tracker && tracker->process->pid != pid)
		tracker = tracker->same_bucket;
	return tracker;
}

struct tracker *tracker_find(const struct manager *manager, pid_t pid, struct reach reach)
{
	struct tracker *tracker = tracker_next(manager, pid, nullptr);

	while (tracker && (tracker->process->state != PROCESS_RUNNING || !reaches(reach, tracker->process->entry.user)))
		tracker = tracker_next(manager, pid, tracker);
	return tracker;
}

void tracker_poke(struct tracker *tracker, unsigned wants)
{
	if (!tracker->exited)
		tracker->wants |= wants | WANT_LOOK;
	task_wake(&tracker->task, false);
}

void tracker_alarm(struct tracker *tracker, uint64_t at)
{
	if (at >= tracker->alarm_at)
		return;
	tracker->alarm_at = at;
	timer_set(tracker->alarm, count_subtract(at, clock_ns(CLOCK_MONOTONIC)));
}

static void tracker_alarmed(struct tracker *tracker)
{
	tracker->alarm_at = UINT64_MAX;
	tracker_poke(tracker, WANT_LOOK);
}

static void tracker_exited(struct tracker *tracker)
{
	if (!tracker->exited) {
		tracker->exited = true;
		tracker->exited_at = clock_ns(CLOCK_MONOTONIC);
		tracker->wants = WANT_LOOK | WANT_SERIES;
	}
	task_wake(&tracker->task, false);
}

bool tracker_poll_exit(struct tracker *tracker)
{
	if (pidfd_exited(tracker->pidfd))
		tracker_exited(tracker);
	return tracker->exited;
}

EVENT_HANDLER(on_alarm, tracker_alarmed)
EVENT_HANDLER(on_exit_event, tracker_exited)

static enum progress tracker_run(struct task *task, uint64_t deadline)
{
	struct tracker *tracker = CONTAINER_OF(task, struct tracker, task);
	struct process *process = tracker->process;

	if (process->state != PROCESS_RUNNING)
		return tracker_fold(tracker, deadline);
	/* Its last words, even its hello, may still be on their way. */
	if (tracker->exited && !barrier_passed(&tracker->exit_barrier, &tracker->manager->arrears,
	                                       (struct reach){ .uid = process->entry.user->uid }))
		return PROGRESS_WAIT;

	enum progress progress =
		tracker->wants || tracker->pass.wants ? tracker_pass(tracker, deadline) : PROGRESS_DONE;

	if (progress != PROGRESS_DONE || tracker->wants)
		return progress == PROGRESS_WAIT ? PROGRESS_WAIT : PROGRESS_MORE;
	if (tracker->exited)
		tracker_try_end(tracker);
	return PROGRESS_DONE;
}

/* Takes `pidfd` if it succeeds. */
static int tracker_new(struct manager *manager, struct process *process, int *pidfd)
{
	struct tracker *tracker;
	int r = user_allocate(process->entry.user, sizeof(*tracker), &tracker);

	if (r < 0)
		return r;
	*tracker = (struct tracker){
		.manager = manager,
		.process = process,
		.pidfd = -1,
		.alarm = evtimer_new(manager->base, on_alarm, tracker),
		.exit_event = event_new(manager->base, *pidfd, EV_READ, on_exit_event, tracker),
		.alarm_at = UINT64_MAX,
		.rss = RSS_PROBE_CLOSED,
		.wait_status = -1,
	};
	process->tracker = tracker;
	LL_PREPEND2(*bucket_of(manager, process->pid), tracker, same_bucket);
	if (!tracker->alarm || !tracker->exit_event || (*pidfd >= 0 && event_add(tracker->exit_event, nullptr) < 0) ||
	    task_init(&tracker->task, &manager->scheduler, process->entry.user->uid, tracker_run) < 0) {
		tracker_free(tracker);
		return -ENOMEM;
	}
	tracker->pidfd = take_fd(pidfd);
	sampler_start(manager->sampler);
	if (process->state != PROCESS_RUNNING || pidfd_exited(tracker->pidfd)) {
		tracker_exited(tracker);
	} else {
		rss_probe_open(&tracker->rss, process->pid, process->start_ticks);
		tracker_follow_cgroup(tracker);
	}
	return 0;
}

void tracker_free(struct tracker *tracker)
{
	struct process *process = tracker->process;

	for (struct source *source = process->sources; source; source = source->next)
		drop_segment(&source->segment);
	LL_DELETE2(*bucket_of(tracker->manager, process->pid), tracker, same_bucket);
	task_cancel(&tracker->task);
	event_drop(&tracker->exit_event);
	event_drop(&tracker->alarm);
	drop_fd(&tracker->pidfd);
	rss_probe_close(&tracker->rss);
	oom_watch_clear(&tracker->oom);
	process->tracker = nullptr;
	user_free(process->entry.user, tracker, sizeof(*tracker));
}

/* Two live processes never share a pid, so without start times it is enough to see who lives. */
static bool tracker_follows(const struct tracker *tracker, const struct candidate *candidate)
{
	const struct process *process = tracker->process;

	if (process->state != PROCESS_RUNNING || process->entry.user != candidate->user ||
	    process->boot != process->entry.user->model->boot)
		return false;
	if (process->start_ticks && candidate->identity.start_ticks)
		return process->start_ticks == candidate->identity.start_ticks;

	bool before = pidfd_exited(tracker->pidfd), gone = pidfd_exited(candidate->pidfd);

	return gone == before || gone == pidfd_exited(tracker->pidfd);
}

static void process_describe(struct process *process, const struct candidate *candidate, const struct sampler *sampler)
{
	const struct procfs_identity *identity = &candidate->identity;
	struct history *history = &process->memory.history;
	uint64_t now = clock_ns(CLOCK_BOOTTIME), wall = clock_ns(CLOCK_REALTIME);

	process->pid = candidate->pid;
	process->ppid = identity->ppid;
	process->container_pid = identity->container_pid;
	process->start_ticks = identity->start_ticks;
	memcpy(process->name, identity->name, sizeof(process->name));
	process->started_at =
		identity->start_ticks ? wall - count_subtract(now, procfs_ticks_to_ns(identity->start_ticks)) : wall;
	history->interval = sampler->manager->options.sample_interval;
	history->began = sampler_history_start(sampler, now);
	history->started_at = wall - (now - history->began);
}

int tracker_get(struct manager *manager, struct candidate *candidate, const char *app, struct tracker **ret_tracker)
{
	struct tracker *tracker = tracker_next(manager, candidate->pid, nullptr);
	const char *name = candidate->identity.name[0] ? candidate->identity.name : "unknown";
	struct process *process;

	while (tracker && !tracker_follows(tracker, candidate))
		tracker = tracker_next(manager, candidate->pid, tracker);
	if (tracker) {
		*ret_tracker = tracker;
		return 0;
	}

	int r = process_new(candidate->user, 0, app ? app : name, &process);

	if (r < 0)
		return r;
	sampler_start(manager->sampler);
	process->app_chosen = app;
	process_describe(process, candidate, manager->sampler);
	r = tracker_new(manager, process, &candidate->pidfd);
	if (r < 0) {
		process_remove(process);
		return r;
	}
	if (!process->tracker->exited)
		tracker_sample(process->tracker);
	*ret_tracker = process->tracker;
	return 0;
}

int tracker_restore(struct manager *manager, struct process *process, int pidfd)
{
	AUTO(drop_candidate) struct candidate candidate = { .pid = process->pid, .pidfd = pidfd };
	int r = pidfd < 0 && process->boot == manager->model.boot ? candidate_identify(&candidate, UINT64_MAX) : 0;

	if (candidate.identity.start_ticks && candidate.identity.start_ticks != process->start_ticks)
		drop_fd(&candidate.pidfd);
	if (r == 0)
		r = tracker_new(manager, process, &candidate.pidfd);
	if (r < 0)
		return r;
	process->tracker->kept = pidfd >= 0;
	for (const struct memory_group *group = process->memory.levels[LEVEL_DEVICE].groups; group; group = group->next)
		process->tracker->device_origins |= 1U << (group->origin % DEVICE_ORIGINS);
	/* Nobody listened to its beats while the daemon was away. Those in a segment were counted all the same. */
	for (struct heartbeat *heartbeat = process->heartbeats; heartbeat; heartbeat = heartbeat->hh.next)
		if (heartbeat->state == HEARTBEAT_OK)
			heartbeat->heard_at = clock_ns(CLOCK_MONOTONIC);
	return 0;
}

int tracker_attach(struct tracker *tracker, struct segment **pointer)
{
	AUTO(drop_segment) struct segment *segment = *pointer;
	struct process *process = tracker->process;
	struct source *source = source_find(process, segment->id);
	bool known = source;

	*pointer = nullptr;
	if (source && source->segment && !source->segment->copy)
		return 0;

	int r = source && source->segment ? 0 : user_check(process->entry.user, LIMIT_SEGMENTS, 1);

	if (r == 0)
		r = source_get(process, segment->app, segment->id, &source);
	if (r != 0)
		return r;
	if (!known && process_set_app(process, segment->app) == 0)
		process->app_chosen = true;
	if (!process->start_ticks && !process->ppid)
		process->ppid = segment->ppid;
	source->retired &= tracker->manager->model.restoring;
	if (source->segment) {
		segment_renew(source->segment, segment);
	} else {
		segment_bind(segment, source);
		segment = nullptr;
	}
	if (tracker->pass.source == source)
		tracker->pass.scanned = false;
	tracker->wants |= WANT_LOOK | WANT_SERIES;
	task_wake(&tracker->task, false);
	profile_greet(tracker);
	return 0;
}

static bool takes_orders(const struct source *source)
{
	return source->segment && !source->retired && !source->segment->copy && !source->segment->broken;
}

bool tracker_order(struct tracker *tracker, void (*amend)(struct segment_orders *orders, const void *context),
                   const void *context)
{
	bool ordered = false;

	for (struct source *source = tracker->process->sources; source; source = source->next) {
		if (!takes_orders(source))
			continue;

		struct segment_orders orders = segment_orders(source->segment);

		amend(&orders, context);
		ordered |= segment_order(source->segment, &orders);
	}
	return ordered;
}

bool tracker_obeyed(const struct tracker *tracker)
{
	bool obeyed = true;

	for (const struct source *source = tracker->process->sources; source; source = source->next)
		if (takes_orders(source))
			obeyed = segment_obeyed(source->segment);
	return obeyed;
}

bool tracker_has_segments(const struct tracker *tracker)
{
	for (const struct source *source = tracker->process->sources; source; source = source->next)
		if (source->segment)
			return true;
	return false;
}

bool tracker_lacks_segment(const struct tracker *tracker)
{
	for (const struct source *source = tracker->process->sources; source; source = source->next)
		if (source->segment_id && !source->segment && !source->retired)
			return !tracker->exited;
	return false;
}
