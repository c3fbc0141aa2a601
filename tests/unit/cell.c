/* Cells against a plain list of what was put into them. */
#include "proto/cell.h"

#include "tests/support/harness.h"

#define ROUNDS 400
#define VALUES_MAX 600

/* Durations of every size, or of one size with many repeats. */
static void draw(uint64_t *values, size_t count)
{
	uint64_t spread = random_below(3), base = random_next() >> (14 + random_below(50));

	for (size_t i = 0; i < count; i++)
		values[i] = spread ? random_next() >> (14 + random_below(50)) : base + random_below(4);
}

static void observe(union cell *cell, const uint64_t *values, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		unsigned bucket = timer_bucket(values[i]);

		if (timer_cover(&cell->timer, bucket, bucket + 1) < 0)
			ck_abort_msg("out of memory");
		timer_update(&cell->timer->head, &cell->timer->buckets[bucket - cell->timer->first], values[i]);
	}
}

static int compare_values(const void *a, const void *b)
{
	uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;

	return (x > y) - (x < y);
}

/* The true figures, with percentiles by nearest rank. Sorts the values. */
static struct timer_summary summarize_list(uint64_t *values, size_t count)
{
	struct timer_summary truth = { .count = count };

	if (!count)
		return truth;
	qsort(values, count, sizeof(*values), compare_values);
	for (size_t i = 0; i < count; i++)
		truth.sum += values[i];
	truth.min = values[0];
	truth.max = values[count - 1];
	truth.second_max = count > 1 ? values[count - 2] : 0;
	truth.p50 = values[(count * 50 + 99) / 100 - 1];
	truth.p90 = values[(count * 90 + 99) / 100 - 1];
	truth.p99 = values[(count * 99 + 99) / 100 - 1];
	return truth;
}

static void assert_near(uint64_t estimate, uint64_t truth, const char *figure)
{
	uint64_t error = greatest(estimate, truth) - least(estimate, truth);

	ck_assert_msg((double)error <= 0.032 * (double)truth, "%s is %ju, not %ju", figure, (uintmax_t)estimate,
	              (uintmax_t)truth);
}

static void assert_all_near(struct timer_summary got, struct timer_summary truth)
{
	ck_assert_uint_eq(got.count, truth.count);
	ck_assert_uint_eq(got.sum, truth.sum);
	assert_near(got.min, truth.min, "min");
	assert_near(got.max, truth.max, "max");
	assert_near(got.second_max, truth.second_max, "second_max");
	assert_near(got.p50, truth.p50, "p50");
	assert_near(got.p90, truth.p90, "p90");
	assert_near(got.p99, truth.p99, "p99");
	ck_assert(got.min <= got.p50 && got.p50 <= got.p90 && got.p90 <= got.p99 && got.p99 <= got.max);
	ck_assert(got.second_max <= got.max);
}

static size_t draw_count(void)
{
	return random_below(random_below(2) ? 5 : VALUES_MAX);
}

START_TEST(every_duration_lies_in_its_bucket)
{
	for (unsigned bucket = 0; bucket < TIMER_BUCKETS; bucket++) {
		uint64_t low = timer_bucket_low(bucket), high = timer_bucket_low(bucket + 1) - 1;

		ck_assert_uint_eq(timer_bucket(low), bucket);
		ck_assert_uint_eq(timer_bucket(high), bucket);
		ck_assert_uint_le(high - low, low / TIMER_OCTAVE_BUCKETS);
	}
	ck_assert_uint_eq(timer_bucket_low(0), 0);
	ck_assert_uint_eq(timer_bucket(COUNT_MAX), TIMER_BUCKETS - 1);
}
END_TEST

START_TEST(a_timer_has_exact_extremes_and_near_percentiles)
{
	for (int round = 0; round < ROUNDS; round++) {
		uint64_t values[VALUES_MAX];
		size_t count = draw_count();
		union cell cell = {};

		draw(values, count);
		observe(&cell, values, count);

		struct timer_summary got = timer_summarize(cell.timer), truth = summarize_list(values, count);

		assert_all_near(got, truth);
		ck_assert_uint_eq(got.min, truth.min);
		ck_assert_uint_eq(got.max, truth.max);
		ck_assert_uint_eq(got.second_max, truth.second_max);
		cell_clear(KIND_TIMER, &cell);
	}
}
END_TEST

START_TEST(merged_timers_equal_one_that_saw_everything)
{
	for (int round = 0; round < ROUNDS; round++) {
		union cell whole = {}, merged = {};

		for (uint64_t parts = random_below(6); parts; parts--) {
			uint64_t values[VALUES_MAX];
			size_t count = draw_count();
			union cell part = {};

			draw(values, count);
			observe(&part, values, count);
			observe(&whole, values, count);
			ck_assert_int_eq(cell_merge(KIND_TIMER, &merged, part), 0);
			cell_clear(KIND_TIMER, &part);
		}
		struct timer_summary got = timer_summarize(merged.timer), wanted = timer_summarize(whole.timer);

		ck_assert_mem_eq(&got, &wanted, sizeof(got));
		cell_clear(KIND_TIMER, &whole);
		cell_clear(KIND_TIMER, &merged);
	}
}
END_TEST

START_TEST(subtracting_a_timer_leaves_what_came_later)
{
	for (int round = 0; round < 5 * ROUNDS; round++) {
		uint64_t values[2 * VALUES_MAX] = {};
		size_t before = draw_count(), after = draw_count();
		union cell cell = {}, earlier = {};

		draw(values, before + after);
		observe(&cell, values, before);
		ck_assert_int_eq(cell_copy(KIND_TIMER, &earlier, cell), 0);
		observe(&cell, values + before, after);
		cell_subtract(KIND_TIMER, &cell, earlier);
		assert_all_near(timer_summarize(cell.timer), summarize_list(values + before, after));
		cell_clear(KIND_TIMER, &cell);
		cell_clear(KIND_TIMER, &earlier);
	}
}
END_TEST

START_TEST(counts_stop_instead_of_wrapping)
{
	const uint64_t longest[] = { COUNT_MAX, COUNT_MAX, COUNT_MAX };
	union cell counter = { .counter = COUNT_MAX - 1 }, timer = {};

	ck_assert_uint_eq(count_add(COUNT_MAX - 2, 1), COUNT_MAX - 1);
	ck_assert_uint_eq(count_add(UINT64_MAX, 2), COUNT_MAX);
	ck_assert_int_eq(cell_merge(KIND_COUNTER, &counter, counter), 0);
	ck_assert_uint_eq(counter.counter, COUNT_MAX);

	counter.counter = 3;
	cell_subtract(KIND_COUNTER, &counter, (union cell){ .counter = 4 });
	ck_assert_uint_eq(counter.counter, 0);

	observe(&timer, longest, LENGTH(longest));
	ck_assert_uint_eq(timer_summarize(timer.timer).count, 3);
	ck_assert_uint_eq(timer_summarize(timer.timer).sum, COUNT_MAX);
	ck_assert_uint_eq(timer_summarize(timer.timer).p50, COUNT_MAX);
	cell_clear(KIND_TIMER, &timer);
}
END_TEST

static union cell resource_of(uint64_t acquired, uint64_t released, int64_t settled)
{
	union cell cell = {};

	ck_assert_int_eq(resource_cover(&cell.resource), 0);
	resource_update(&cell.resource->counts, &(struct resource_counts){ .acquired = { acquired, 8 * acquired },
	                                                                   .released = { released, 8 * released },
	                                                                   .acquire_attempts = acquired + 1 });
	cell.resource->settled = (struct balance){ settled, 8 * settled };
	return cell;
}

START_TEST(a_resource_is_live_by_what_nobody_released_or_settled)
{
	union cell sum = {};
	int64_t live = 0;
	uint64_t attempts = 0;

	ck_assert_int_eq(resource_balance(nullptr).count, 0);
	for (int round = 0; round < ROUNDS; round++) {
		uint64_t acquired = random_below(1000), released = random_below(1000);
		int64_t settled = (int64_t)random_below(200) - 100;
		union cell part = resource_of(acquired, released, settled);

		ck_assert_int_eq(cell_merge(KIND_RESOURCE, &sum, part), 0);
		live += (int64_t)acquired - (int64_t)released - settled;
		attempts += acquired + 1;
		ck_assert_int_eq(resource_balance(sum.resource).count, live);
		ck_assert_int_eq(resource_balance(sum.resource).bytes, 8 * live);
		cell_clear(KIND_RESOURCE, &part);
	}
	ck_assert_uint_eq(sum.resource->counts.acquire_attempts, attempts);
	cell_clear(KIND_RESOURCE, &sum);
}
END_TEST

START_TEST(a_balance_stops_at_either_end)
{
	struct balance balance = { INT64_MAX - 1, -INT64_MAX };

	balance_add(&balance, (struct balance){ 5, -1 });
	ck_assert_int_eq(balance.count, INT64_MAX);
	ck_assert_int_eq(balance.bytes, -INT64_MAX);
}
END_TEST

START_TEST(a_copy_replaces_its_target_and_shares_nothing)
{
	union cell original = resource_of(5, 1, 0), copy = resource_of(90, 0, 0);

	ck_assert_int_eq(cell_copy(KIND_RESOURCE, &copy, original), 0);
	cell_clear(KIND_RESOURCE, &original);
	ck_assert_int_eq(resource_balance(copy.resource).count, 4);
	ck_assert_uint_eq(cell_size(KIND_RESOURCE, original), 0);
	ck_assert_uint_eq(cell_size(KIND_RESOURCE, copy), sizeof(struct resource_cell));
	cell_clear(KIND_RESOURCE, &copy);
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("cell", every_duration_lies_in_its_bucket, a_timer_has_exact_extremes_and_near_percentiles,
	                merged_timers_equal_one_that_saw_everything, subtracting_a_timer_leaves_what_came_later,
	                counts_stop_instead_of_wrapping, a_resource_is_live_by_what_nobody_released_or_settled,
	                a_balance_stops_at_either_end, a_copy_replaces_its_target_and_shares_nothing);
}
