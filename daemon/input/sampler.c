#include "daemon/input/sampler.h"

#include <errno.h>

#include "daemon/input/profiler.h"
#include "daemon/input/xsmem.h"

#define PAUSE_NOTICED (100 * MILLISECOND)
#define HOLD (1500 * MILLISECOND) /* the library tries to reconnect at least once a second */

static struct tracker *tracker_at(const struct sampler *sampler, size_t position)
{
	return ((struct process *)sampler->manager->model.processes.entries.items[position])->tracker;
}

static size_t tracker_count(const struct sampler *sampler)
{
	return sampler->manager->model.processes.entries.count;
}

static void schedule_tick(struct sampler *sampler, uint64_t now)
{
	uint64_t interval = sampler->manager->options.sample_interval;

	sampler->xsmem = xsmem_present(sampler->manager->options.driver_root);
	sampler->tick_at += (count_subtract(now, sampler->tick_at) / interval + 1) * interval;
	timer_set(sampler->tick, sampler->tick_at - now);
}

static void sampler_rest(struct sampler *sampler)
{
	evtimer_del(sampler->summary);
	if (evtimer_pending(sampler->period, nullptr)) {
		evtimer_del(sampler->period);
		sampler->timing_period = false;
	}
}

static void sampler_tick(struct sampler *sampler)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);
	bool trees = false;

	if (now > sampler->tick_at + PAUSE_NOTICED) {
		sampler->paused = now - sampler->tick_at;
		sampler->resumed_at = now;
	}
	for (size_t i = 0; i < tracker_count(sampler); i++) {
		struct tracker *tracker = tracker_at(sampler, i);

		trees |= tracker->process->tree;
		if (!tracker->exited && !tracker->process->hidden && tracker->process->state == PROCESS_RUNNING)
			tracker_poke(tracker, WANT_SAMPLE);
	}
	if (tracker_count(sampler))
		schedule_tick(sampler, now);
	else
		sampler_rest(sampler);
	if (trees) {
		tree_scan(sampler);
	} else {
		procfs_scanner_free(sampler->scanner);
		sampler->scanner = nullptr;
	}
}

void sampler_start(struct sampler *sampler)
{
	sampler_follow_period(sampler);
	sampler_time_period(sampler);
	if (evtimer_pending(sampler->tick, nullptr))
		return;
	sampler->tick_at = clock_ns(CLOCK_MONOTONIC);
	schedule_tick(sampler, sampler->tick_at);
	if (sampler->manager->options.summary_interval)
		timer_ensure(sampler->summary, sampler->manager->options.summary_interval);
}

uint64_t sampler_history_start(const struct sampler *sampler, uint64_t now)
{
	uint64_t interval = sampler->manager->options.sample_interval;
	uint64_t to_tick = least(count_subtract(sampler->tick_at, clock_ns(CLOCK_MONOTONIC)), interval);

	return count_subtract(now, (interval + interval / 2 - to_tick) % interval);
}

static void sampler_summarize(struct sampler *sampler)
{
	manager_summarize(sampler->manager);
	timer_set(sampler->summary, sampler->manager->options.summary_interval);
}

void sampler_follow_period(struct sampler *sampler)
{
	if (!sampler->timing_period)
		period_follow(&sampler->manager->model.period, clock_ns(CLOCK_BOOTTIME));
}

void sampler_time_period(struct sampler *sampler)
{
	const struct period *period = &sampler->manager->model.period;

	if (!sampler->timing_period)
		timer_set(sampler->period, count_subtract(period->began + period->length, clock_ns(CLOCK_BOOTTIME)));
	sampler->timing_period = true;
}

static void sampler_period_due(struct sampler *sampler)
{
	sampler->period_catch_up = (struct catch_up){};
	task_wake(&sampler->period_task, true);
}

static enum progress period_run(struct task *task, uint64_t)
{
	static const struct filter everything = { .reach.everyone = true };
	struct sampler *sampler = CONTAINER_OF(task, struct sampler, period_task);

	if (!sampler_caught_up(sampler, &sampler->period_catch_up, &everything, true))
		return PROGRESS_WAIT;
	period_end(&sampler->manager->model.period, clock_ns(CLOCK_BOOTTIME));
	sampler->timing_period = false;
	if (tracker_count(sampler))
		sampler_time_period(sampler);
	return PROGRESS_DONE;
}

static bool needs_pass(const struct process *process, const struct filter *filter)
{
	const struct source *source = process->sources;

	if (process->state != PROCESS_RUNNING || !filter_user(filter, process->entry.user) ||
	    !filter_process(filter, process->entry.id))
		return false;
	while (source && !(source->segment && (filter_app(filter, source->app->user, source->app->name) ||
	                                       filter_app(filter, source->app->user, process->app->name))))
		source = source->next;
	return source || process->tracker->exited;
}

static bool is_behind(const struct sampler *sampler, const struct process *process, uint64_t ticket,
                      const struct filter *filter, bool series)
{
	const struct tracker *tracker = process->tracker;

	if (needs_pass(process, filter) && (series ? tracker->synced : tracker->looked) < ticket)
		return true;
	if (!filter_user(filter, process->entry.user))
		return false;
	/* One that has ended has its task queued for as long as it folds. */
	if (process->state != PROCESS_RUNNING)
		return tracker->task.queue;
	return tracker_lacks_segment(tracker) && !past(sampler->hold_until);
}

bool sampler_caught_up(struct sampler *sampler, struct catch_up *catch_up, const struct filter *filter, bool series)
{
	struct manager *manager = sampler->manager;
	const struct roster *processes = &manager->model.processes;

	if (!catch_up->ticket) {
		if (!barrier_passed(&catch_up->barrier, &manager->arrears, filter->reach))
			return false;
		catch_up->ticket = arrears_ticket(&manager->arrears);
		catch_up->last = processes->last_id;
		for (size_t i = 0; i < tracker_count(sampler); i++)
			if (needs_pass(tracker_at(sampler, i)->process, filter))
				tracker_poke(tracker_at(sampler, i), series ? WANT_SERIES : WANT_LOOK);
	}
	for (const struct process *process;
	     (process = roster_after(processes, catch_up->done)) && process->entry.id <= catch_up->last;
	     catch_up->done = process->entry.id)
		if (is_behind(sampler, process, catch_up->ticket, filter, series))
			return false;
	return true;
}

EVENT_HANDLER(on_tick, sampler_tick)
EVENT_HANDLER(on_period, sampler_period_due)
EVENT_HANDLER(on_summary, sampler_summarize)

int sampler_new(struct manager *manager)
{
	struct sampler *sampler = calloc(1, sizeof(*sampler));

	if (!sampler)
		return -ENOMEM;
	manager->sampler = sampler;
	sampler->manager = manager;
	sampler->hold_until = clock_ns(CLOCK_MONOTONIC) + HOLD;
	for (size_t i = 0; i < DEVICE_ORIGINS; i++)
		sampler->feeds[i] = (struct device_feed){ clock_ns(CLOCK_BOOTTIME), SECOND };
	sampler->tick = evtimer_new(manager->base, on_tick, sampler);
	sampler->period = evtimer_new(manager->base, on_period, sampler);
	sampler->summary = evtimer_new(manager->base, on_summary, sampler);
	sampler->profiler = profiler_new();
	if (!sampler->profiler || !sampler->tick || !sampler->period || !sampler->summary)
		return -ENOMEM;
	return task_init(&sampler->period_task, &manager->scheduler, LANE_OF_DAEMON, period_run);
}

void sampler_free(struct sampler *sampler)
{
	if (!sampler)
		return;
	for (size_t i = 0; i < tracker_count(sampler); i++) {
		struct tracker *tracker = tracker_at(sampler, i);

		if (tracker && tracker->process->state == PROCESS_RUNNING) {
			tracker->pass.wants = 0;
			tracker->wants = WANT_LOOK | WANT_SERIES;
			tracker_pass(tracker, UINT64_MAX);
			process_checkpoint(tracker->process);
		}
		if (tracker)
			tracker_free(tracker);
	}
	task_cancel(&sampler->period_task);
	procfs_scanner_free(sampler->scanner);
	profiler_free(sampler->profiler);
	event_drop(&sampler->tick);
	event_drop(&sampler->period);
	event_drop(&sampler->summary);
	free(sampler);
}
