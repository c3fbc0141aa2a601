/* One sample of a process's memory, and the chores that go with some samples. */
#include <errno.h>

#include "daemon/input/profiler.h"
#include "daemon/input/sampler.h"
#include "daemon/input/tracker.h"
#include "daemon/input/xsmem.h"
#include "daemon/model/conclude.h"

#define EARLY_SAMPLES 4 /* a process that was seen between fork and exec has its own name by then */
#define CHECKPOINT_INTERVAL (10 * SECOND)
#define IDLE_CHECKPOINT_INTERVAL (60 * SECOND)

uint64_t tracker_growth_interval(const struct tracker *tracker)
{
	const struct options *options = &tracker->manager->options;

	if (options->growth_interval <= options->sample_interval)
		return options->sample_interval;

	uint64_t every = options->growth_interval / options->sample_interval;

	return tracker->samples % every ? 0 : every * options->sample_interval;
}

static void sample_rss(struct tracker *tracker, uint64_t now)
{
	struct process *process = tracker->process;
	struct level *level = &process->memory.levels[LEVEL_RSS];
	uint64_t cpu = tracker->rss.cpu_at_peak;
	struct rss_sample sample;
	int r = rss_probe_sample(&tracker->rss, &sample);

	if (r == 0) {
		tracker->active |= cpu != tracker->rss.cpu_at_peak || sample.now != level->figures.now;
		memory_sample(&process->memory, LEVEL_RSS, sample.now, sample.peak, now);
		profile_note_memory(tracker, LEVEL_RSS);
		if (tracker_growth_interval(tracker))
			conclude_rss_growth(process, tracker_growth_interval(tracker));
	} else if (r != -ESRCH) {
		level->state = r == -EACCES ? LEVEL_DENIED : LEVEL_UNREADABLE;
	}
}

void tracker_read_peak(struct tracker *tracker)
{
	struct figures *figures = &tracker->process->memory.levels[LEVEL_RSS].figures;
	struct rss_sample sample;

	if (!tracker->exited && rss_probe_sample_fully(&tracker->rss, &sample) == 0)
		figures->peak = greatest(figures->peak, sample.peak);
}

static void sample_xsmem(struct tracker *tracker, uint64_t now)
{
	AUTO(xsmem_summary_clear) struct xsmem_summary summary = {};
	struct process *process = tracker->process;
	struct level *level = &process->memory.levels[LEVEL_XSMEM];
	int r = tracker->manager->sampler->xsmem
	                ? xsmem_read(tracker->manager->options.driver_root, process->pid, &summary)
	                : -ENOENT;

	if (r < 0) {
		level->state = r == -ENOENT ? LEVEL_ABSENT : r == -EACCES ? LEVEL_DENIED : LEVEL_UNREADABLE;
		return;
	}
	for (size_t i = 0; i < summary.count; i++)
		level_tell(level, process->entry.user, summary.groups[i].name, 0, summary.groups[i].now,
		           summary.groups[i].peak);
	level_told_all(level, 0);
	memory_sample(&process->memory, LEVEL_XSMEM, summary.now, summary.peak, now);
	profile_note_memory(tracker, LEVEL_XSMEM);
}

bool tracker_identify(struct tracker *tracker, struct procfs_identity *ret_identity)
{
	struct process *process = tracker->process;

	if (tracker->pidfd < 0 || procfs_identity(process->pid, ret_identity) < 0 ||
	    ret_identity->start_ticks != process->start_ticks)
		return false;
	memcpy(process->name, ret_identity->name, sizeof(process->name));
	if (!process->app_chosen && process->name[0] && strcmp(process->name, process->app->name) != 0 &&
	    process_set_app(process, process->name) == 0 && !process->hidden)
		profile_greet(tracker);
	return true;
}

void tracker_follow_cgroup(struct tracker *tracker)
{
	oom_watch_update(&tracker->oom, tracker->process->pid);
	if (!tracker->oom.cgroup)
		return;
	free(tracker->process->cgroup);
	tracker->process->cgroup = strdup(tracker->oom.cgroup);
}

static void checkpoint(struct tracker *tracker, uint64_t now)
{
	struct process *process = tracker->process;

	if (tracker->samples > 1)
		tracker_follow_cgroup(tracker);
	process_checkpoint(process);
	/* Spread out, so that processes that started together are not all stored together. */
	tracker->checkpoint_at = now - process->entry.id * 7919 * MILLISECOND % (CHECKPOINT_INTERVAL / 2);
	tracker->active = false;
}

void tracker_sample(struct tracker *tracker)
{
	uint64_t now = clock_ns(CLOCK_BOOTTIME);

	tracker->samples++;
	sample_rss(tracker, now);
	sample_xsmem(tracker, now);
	if (tracker->device_origins)
		devices_check_age(tracker, now);
	/* Reading its identity costs ten samples, so that waits for a sign. */
	if (tracker->rss.renamed || (tracker->active && tracker->samples > 1 && tracker->samples <= EARLY_SAMPLES)) {
		tracker->rss.renamed = false;
		tracker_identify(tracker, &(struct procfs_identity){});
	}
	if (tracker->samples == 1 || tracker->samples == EARLY_SAMPLES ||
	    now - tracker->checkpoint_at >= (tracker->active ? CHECKPOINT_INTERVAL : IDLE_CHECKPOINT_INTERVAL))
		checkpoint(tracker, now);
}
