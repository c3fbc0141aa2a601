#include "proto/cell.h"

#include <errno.h>
#include <stdckdint.h>

static pair pair_subtract(pair a, pair b)
{
	return (pair){ count_subtract(a[0], b[0]), count_subtract(a[1], b[1]) };
}

static int64_t signed_add(int64_t a, int64_t b)
{
	int64_t sum;

	if (ckd_add(&sum, a, b) || sum == INT64_MIN)
		return a < 0 ? -INT64_MAX : INT64_MAX;
	return sum;
}

void balance_add(struct balance *balance, struct balance more)
{
	balance->count = signed_add(balance->count, more.count);
	balance->bytes = signed_add(balance->bytes, more.bytes);
}

int resource_cover(struct resource_cell **resource)
{
	if (!*resource)
		*resource = calloc(1, sizeof(**resource));
	return *resource ? 0 : -ENOMEM;
}

struct balance resource_balance(const struct resource_cell *resource)
{
	if (!resource)
		return (struct balance){};

	pair held = resource->counts.acquired - resource->counts.released;
	struct balance balance = { (int64_t)held[PAIR_COUNT], (int64_t)held[PAIR_SUM] };

	balance_add(&balance, (struct balance){ -resource->settled.count, -resource->settled.bytes });
	return balance;
}

static void resource_subtract(struct resource_counts *counts, const struct resource_counts *earlier)
{
	counts->acquire_attempts = count_subtract(counts->acquire_attempts, earlier->acquire_attempts);
	counts->release_attempts = count_subtract(counts->release_attempts, earlier->release_attempts);
	counts->acquired = pair_subtract(counts->acquired, earlier->acquired);
	counts->released = pair_subtract(counts->released, earlier->released);
}

static size_t timer_size(unsigned first, unsigned end)
{
	return sizeof(struct timer_cell) + (end - first) * sizeof(uint64_t);
}

int timer_cover(struct timer_cell **timer, unsigned first, unsigned end)
{
	struct timer_cell *old = *timer;
	bool has_buckets = old && old->first < old->end;

	if (old && (first == end || (first >= old->first && end <= old->end)))
		return 0;
	if (has_buckets) {
		first = (unsigned)least(first, old->first);
		end = (unsigned)greatest(end, old->end);
	}

	struct timer_cell *wider = calloc(1, timer_size(first, end));

	if (!wider)
		return -ENOMEM;
	wider->first = first;
	wider->end = end;
	if (old)
		wider->head = old->head;
	if (has_buckets)
		memcpy(wider->buckets + (old->first - first), old->buckets, (old->end - old->first) * sizeof(uint64_t));
	free(old);
	*timer = wider;
	return 0;
}

void timer_head_merge(struct timer_head *into, const struct timer_head *from)
{
	pair_update(&into->seen, from->seen);
	into->min_inverted = greatest(into->min_inverted, from->min_inverted);
	timer_note_large(into, least(from->max, COUNT_MAX));
	timer_note_large(into, least(from->second_max, COUNT_MAX));
}

static void timer_merge(struct timer_cell *into, const struct timer_cell *from)
{
	timer_head_merge(&into->head, &from->head);
	for (unsigned i = from->first; i < from->end; i++)
		count_update(&into->buckets[i - into->first], from->buckets[i - from->first]);
}

uint64_t timer_bucket_low(unsigned bucket)
{
	unsigned shift = bucket < TIMER_OCTAVE_BUCKETS ? 0 : bucket / TIMER_OCTAVE_BUCKETS - 1;

	return (uint64_t)(bucket - shift * TIMER_OCTAVE_BUCKETS) << shift;
}

/* The observation of this rank, counted from 1, as nearly as the buckets tell. */
static uint64_t timer_estimate(const struct timer_cell *timer, uint64_t rank)
{
	uint64_t below = 0;

	for (unsigned i = timer->first; i < timer->end; i++) {
		below = count_add(below, timer->buckets[i - timer->first]);
		if (below >= rank) {
			uint64_t low = timer_bucket_low(i), middle = low + (timer_bucket_low(i + 1) - low) / 2;

			return least(greatest(middle, ~timer->head.min_inverted), timer->head.max);
		}
	}
	return timer->head.max;
}

static void timer_subtract(struct timer_cell *timer, const struct timer_cell *earlier)
{
	struct timer_head *head = &timer->head;

	for (unsigned i = (unsigned)greatest(timer->first, earlier->first); i < least(timer->end, earlier->end); i++) {
		uint64_t *bucket = &timer->buckets[i - timer->first];

		*bucket = count_subtract(*bucket, earlier->buckets[i - earlier->first]);
	}
	head->seen = pair_subtract(head->seen, earlier->head.seen);

	/* An extreme beyond the earlier ones was observed since, and stays exact. */
	uint64_t count = head->seen[PAIR_COUNT], min = ~head->min_inverted, max = head->max, second = head->second_max;

	if (head->min_inverted <= earlier->head.min_inverted)
		min = timer_estimate(timer, 1);
	if (max <= earlier->head.max)
		max = timer_estimate(timer, count);
	if (second <= earlier->head.max)
		second = greatest(least(timer_estimate(timer, count - 1), max), min);
	min = least(min, second);
	if (count <= 1) {
		min = max = head->seen[PAIR_SUM];
		second = 0;
	}
	head->min_inverted = count ? ~min : 0;
	head->max = count ? max : 0;
	head->second_max = second;
}

static uint64_t timer_percentile(const struct timer_cell *timer, uint64_t percent)
{
	const struct timer_head *head = &timer->head;
	uint64_t count = head->seen[PAIR_COUNT];
	uint64_t rank = count / 100 * percent + (count % 100 * percent + 99) / 100;

	if (rank == count)
		return head->max;
	if (rank == 1)
		return least(~head->min_inverted, head->max);
	return rank == count - 1 ? head->second_max : least(timer_estimate(timer, rank), head->second_max);
}

struct timer_summary timer_summarize(const struct timer_cell *timer)
{
	if (!timer || !timer->head.seen[PAIR_COUNT])
		return (struct timer_summary){};
	return (struct timer_summary){
		.count = timer->head.seen[PAIR_COUNT],
		.sum = timer->head.seen[PAIR_SUM],
		.min = least(~timer->head.min_inverted, timer->head.max),
		.max = timer->head.max,
		.second_max = timer->head.second_max,
		.p50 = timer_percentile(timer, 50),
		.p90 = timer_percentile(timer, 90),
		.p99 = timer_percentile(timer, 99),
	};
}

void cell_clear(enum kind kind, union cell *cell)
{
	if (kind == KIND_TIMER)
		free(cell->timer);
	if (kind == KIND_RESOURCE)
		free(cell->resource);
	*cell = (union cell){};
}

size_t cell_size(enum kind kind, union cell cell)
{
	if (kind == KIND_TIMER && cell.timer)
		return timer_size(cell.timer->first, cell.timer->end);
	return kind == KIND_RESOURCE && cell.resource ? sizeof(*cell.resource) : 0;
}

int cell_reserve(enum kind kind, union cell *into, union cell from)
{
	if (kind == KIND_TIMER && from.timer)
		return timer_cover(&into->timer, from.timer->first, from.timer->end);
	return kind == KIND_RESOURCE && from.resource ? resource_cover(&into->resource) : 0;
}

int cell_merge(enum kind kind, union cell *into, union cell from)
{
	int r = cell_reserve(kind, into, from);

	if (r < 0)
		return r;
	if (kind == KIND_COUNTER) {
		count_update(&into->counter, from.counter);
	} else if (kind == KIND_GAUGE) {
		into->gauge += from.gauge;
	} else if (kind == KIND_TIMER && from.timer) {
		timer_merge(into->timer, from.timer);
	} else if (kind == KIND_RESOURCE && from.resource) {
		resource_update(&into->resource->counts, &from.resource->counts);
		balance_add(&into->resource->settled, from.resource->settled);
	}
	return 0;
}

int cell_copy(enum kind kind, union cell *into, union cell from)
{
	union cell copy = {};
	int r = cell_merge(kind, &copy, from);

	if (r < 0)
		return r;
	cell_clear(kind, into);
	*into = copy;
	return 0;
}

void cell_subtract(enum kind kind, union cell *cell, union cell earlier)
{
	if (kind == KIND_COUNTER)
		cell->counter = count_subtract(cell->counter, earlier.counter);
	else if (kind == KIND_TIMER && cell->timer && earlier.timer && earlier.timer->head.seen[PAIR_COUNT])
		timer_subtract(cell->timer, earlier.timer);
	else if (kind == KIND_RESOURCE && cell->resource && earlier.resource)
		resource_subtract(&cell->resource->counts, &earlier.resource->counts);
}
