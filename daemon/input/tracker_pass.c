/* One pass over a process: its memory, then each source, then its heartbeats. */
#include "daemon/input/profiler.h"
#include "daemon/input/sampler.h"
#include "daemon/input/tracker.h"
#include "daemon/model/conclude.h"

/* An exiting process lets go of its segment too. One that still has memory afterwards has called exec. */
static bool source_replaced(struct tracker *tracker, const struct source *source)
{
	struct rss_sample sample;

	/* It called exec while nothing held the segment: a newer one has come since the restart, and this one has not.
	 */
	if (source->segment_id && !source->segment && source->next && source->next->segment &&
	    past(tracker->manager->sampler->hold_until)) {
		tracker->process->incomplete = true;
		return true;
	}
	return source->segment && !tracker->exited && segment_users(source->segment) == SEGMENT_USERS_NONE &&
	       rss_probe_sample(&tracker->rss, &sample) == 0;
}

static void read_share(struct tracker *tracker, struct source *source, struct share *share)
{
	if (source->segment)
		segment_read_share(source->segment, share);
	if (share->tally.kind != KIND_RESOURCE || !(share->tally.flags & TALLY_PRESENT))
		return;
	conclude_over_release((struct part){ share->series, share });
	if ((tracker->pass.wants & WANT_SAMPLE) && tracker_growth_interval(tracker))
		conclude_resource_growth(share, tracker_growth_interval(tracker));
}

/* False if it ran out of time. */
static bool read_source(struct tracker *tracker, struct source *source, uint64_t deadline)
{
	struct pass *pass = &tracker->pass;

	if (!pass->scanned) {
		pass->replaced = (tracker->active || tracker->process->heartbeats || (pass->wants & WANT_SERIES)) &&
		                 source_replaced(tracker, source);
		if (source->segment && !segment_scan(source->segment, deadline))
			return false;
		pass->scanned = true;
		pass->share = pass->ring = 0;
	}

	bool all = source->segment && (pass->replaced || (pass->wants & WANT_SERIES));
	size_t resources = source->resources.count, count = resources + (all ? source->others.count : 0);

	while (pass->share < count) {
		size_t i = pass->share++;

		read_share(tracker, source,
		           i < resources ? source->resources.items[i] : source->others.items[i - resources]);
		if (pass->share % 16 == 0 && past(deadline))
			return false;
	}
	if (source->segment && tracker->recording &&
	    !segment_drain(source->segment, tracker->recording, &tracker->manager->sampler->profiler->clock,
	                   &pass->ring, deadline))
		return false;
	if (source->segment)
		segment_read_news(source->segment);
	if (all && source->segment)
		source->segment->recent = true;
	if (pass->replaced && source->segment)
		segment_raise_held(source->segment);
	if (pass->replaced)
		process_retire_source(source);
	return true;
}

struct thread *tracker_threads(struct tracker *tracker)
{
	AUTO(drop_memory) struct procfs_thread *seen = nullptr;
	struct process *process = tracker->process;
	struct thread *snapshot = nullptr;
	int count = tracker->exited ? 0 : procfs_threads(process->pid, THREADS_MAX, &seen);

	threads_copy(&snapshot, process->threads);
	for (struct source *source = process->sources; source; source = source->next)
		if (source->segment && !source->retired)
			segment_read_threads(source->segment, &snapshot);
	for (int i = 0; i < count; i++) {
		struct thread *thread = thread_get(&snapshot, seen[i].own_tid);

		if (thread) {
			thread->state = seen[i].state;
			memcpy(thread->name, seen[i].name, sizeof(thread->name));
			memcpy(thread->wchan, seen[i].wchan, sizeof(thread->wchan));
		}
	}
	return snapshot;
}

/* When it may be called stalled; UINT64_MAX if its beats cannot be seen. */
static uint64_t stall_time(const struct tracker *tracker, struct heartbeat *heartbeat, uint64_t now)
{
	const struct sampler *sampler = tracker->manager->sampler;
	const struct source *source = heartbeat->source;

	if (source && source->segment && heartbeat->offset)
		segment_read_heartbeat(heartbeat, now);
	if (source && (!source->segment || !heartbeat->offset || source->segment->broken))
		return UINT64_MAX;
	/* Whatever paused the daemon may have paused the process too. */
	return greatest(heartbeat_deadline(heartbeat),
	                sampler->resumed_at + least(sampler->paused, heartbeat->timeout));
}

/* False if it must first wait for beats that may lie in a socket. */
static bool judge_heartbeats(struct tracker *tracker)
{
	AUTO(drop_threads) struct thread *threads = nullptr;
	struct process *process = tracker->process;
	struct reach owner = { .uid = process->entry.user->uid };
	uint64_t now = process->heartbeats ? clock_ns(CLOCK_MONOTONIC) : 0;

	for (struct heartbeat *heartbeat = process->heartbeats; heartbeat; heartbeat = heartbeat->hh.next) {
		uint64_t at = stall_time(tracker, heartbeat, now);

		if (tracker->exited)
			continue;
		if (at > now) {
			if (at - now < tracker->manager->options.sample_interval)
				tracker_alarm(tracker, at);
			continue;
		}
		if (!barrier_passed(&tracker->pass.barrier, &tracker->manager->arrears, owner))
			return false;
		if (!threads)
			threads = tracker_threads(tracker);
		conclude_stall(heartbeat, threads);
	}
	return true;
}

enum progress tracker_pass(struct tracker *tracker, uint64_t deadline)
{
	struct pass *pass = &tracker->pass;

	if (!pass->wants) {
		*pass = (struct pass){ .wants = tracker->wants,
			               .ticket = arrears_ticket(&tracker->manager->arrears),
			               .source = tracker->process->sources };
		tracker->wants = 0;
		if (pass->wants & WANT_SAMPLE)
			tracker_sample(tracker);
	}
	for (; pass->source; pass->source = pass->source->next) {
		if (!pass->source->retired && !read_source(tracker, pass->source, deadline))
			return PROGRESS_MORE;
		pass->scanned = false;
	}
	if (!judge_heartbeats(tracker))
		return PROGRESS_WAIT;
	if (!tracker->exited) {
		tracker->looked = pass->ticket;
		tracker->synced = pass->wants & WANT_SERIES ? pass->ticket : tracker->synced;
	}
	pass->wants = 0;
	return PROGRESS_DONE;
}
