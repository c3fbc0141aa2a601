/* Counters, gauges, timers and resources. */
#include <errno.h>

#include "client/lib/handle.h"

statd_counter statd_counter_get(const char *name, const char *const *labels)
{
	return (statd_counter){ handle_get(&(struct request){ KIND_COUNTER, name, labels, 0 }) };
}

void statd_counter_add_slowly(statd_counter counter, uint64_t amount)
{
	uint64_t *total = handle_slot(KIND_COUNTER, counter.id);

	if (total)
		count_update(total, amount);
}

uint64_t statd_counter_value(statd_counter counter)
{
	union cell cell = {};

	handle_read(KIND_COUNTER, counter.id, &cell);
	return cell.counter;
}

statd_gauge statd_gauge_get(const char *name, const char *const *labels)
{
	return (statd_gauge){ handle_get(&(struct request){ KIND_GAUGE, name, labels, 0 }) };
}

void statd_gauge_set(statd_gauge gauge, double value)
{
	double *cell = handle_slot(KIND_GAUGE, gauge.id);

	if (cell)
		gauge_set(cell, value);
}

void statd_gauge_add(statd_gauge gauge, double step)
{
	double *cell = handle_slot(KIND_GAUGE, gauge.id);

	if (cell)
		gauge_step(cell, step);
}

double statd_gauge_value(statd_gauge gauge)
{
	union cell cell = {};

	handle_read(KIND_GAUGE, gauge.id, &cell);
	return cell.gauge;
}

statd_timer statd_timer_get(const char *name, const char *const *labels)
{
	return (statd_timer){ handle_get(&(struct request){ KIND_TIMER, name, labels, 0 }) };
}

static inline void observe(const struct timer_slot *slot, unsigned bucket, uint64_t ns)
{
	timer_update(slot->head, &slot->octaves[bucket / TIMER_OCTAVE_BUCKETS][bucket % TIMER_OCTAVE_BUCKETS], ns);
}

/* Kept apart, so that the usual case needs no stack frame. */
[[gnu::noinline]] static void observe_slowly(statd_timer timer, unsigned bucket, uint64_t ns)
{
	const struct timer_slot *slot = handle_timer_slot(timer.id, bucket / TIMER_OCTAVE_BUCKETS);

	if (slot)
		observe(slot, bucket, ns);
}

void statd_timer_observe(statd_timer timer, uint64_t ns)
{
	const struct timer_slot *slot = table_get(statd_thread_slots, timer.id);
	uint64_t bounded = least(ns, COUNT_MAX);
	unsigned bucket = timer_bucket(bounded);

	if (__builtin_expect(slot && slot->octaves[bucket / TIMER_OCTAVE_BUCKETS], 1))
		observe(slot, bucket, bounded);
	else
		observe_slowly(timer, bucket, bounded);
}

int statd_timer_read(statd_timer timer, statd_timer_summary *summary)
{
	union {
		struct timer_cell cell;
		char room[sizeof(struct timer_cell) + sizeof(uint64_t[TIMER_BUCKETS])];
	} whole = { .room = {} };

	whole.cell.end = TIMER_BUCKETS;

	int r = summary ? handle_read(KIND_TIMER, timer.id, &(union cell){ .timer = &whole.cell }) : -EINVAL;

	if (r < 0)
		return r;

	struct timer_summary figures = timer_summarize(&whole.cell);

	*summary = (statd_timer_summary){
		.count = figures.count,
		.sum_ns = figures.sum,
		.min_ns = figures.min,
		.max_ns = figures.max,
		.second_max_ns = figures.second_max,
		.p50_ns = figures.p50,
		.p90_ns = figures.p90,
		.p99_ns = figures.p99,
	};
	return 0;
}

statd_resource statd_resource_get(const char *name, const char *const *labels, unsigned flags)
{
	if (flags & ~STATD_UNPAIRED) {
		errno = EINVAL;
		return (statd_resource){};
	}
	return (statd_resource){ handle_get(&(struct request){ KIND_RESOURCE, name, labels, flags }) };
}

void statd_resource_acquiring(statd_resource resource)
{
	struct resource_counts *counts = handle_slot(KIND_RESOURCE, resource.id);

	if (counts)
		count_update(&counts->acquire_attempts, 1);
}

void statd_resource_acquired(statd_resource resource, uint64_t bytes)
{
	struct resource_counts *counts = handle_slot(KIND_RESOURCE, resource.id);

	if (counts)
		pair_update(&counts->acquired, (pair){ 1, bytes });
}

void statd_resource_releasing(statd_resource resource)
{
	struct resource_counts *counts = handle_slot(KIND_RESOURCE, resource.id);

	if (counts)
		count_update(&counts->release_attempts, 1);
}

void statd_resource_released(statd_resource resource, uint64_t bytes)
{
	struct resource_counts *counts = handle_slot(KIND_RESOURCE, resource.id);

	if (counts)
		resource_release(counts, (pair){ 1, bytes });
}

int statd_resource_read(statd_resource resource, statd_resource_summary *summary)
{
	struct resource_cell cell = {};
	int r = summary ? handle_read(KIND_RESOURCE, resource.id, &(union cell){ .resource = &cell }) : -EINVAL;

	if (r < 0)
		return r;

	struct balance live = resource_balance(&cell);

	*summary = (statd_resource_summary){
		.acquire_attempts = cell.counts.acquire_attempts,
		.acquired = cell.counts.acquired[PAIR_COUNT],
		.acquired_bytes = cell.counts.acquired[PAIR_SUM],
		.release_attempts = cell.counts.release_attempts,
		.released = cell.counts.released[PAIR_COUNT],
		.released_bytes = cell.counts.released[PAIR_SUM],
		.live = live.count,
		.live_bytes = live.bytes,
	};
	return 0;
}
