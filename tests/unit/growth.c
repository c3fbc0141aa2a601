#include "daemon/model/growth.h"

#include <math.h>

#include "tests/support/harness.h"

#define SAMPLES 20000
#define EARLIEST ((GROWTH_WARM_UP + GROWTH_FLOORS) * GROWTH_WINDOW)

struct verdicts {
	unsigned count, first_at;
	struct growth_verdict first;
};

static struct verdicts judge(uint64_t (*shape)(uint64_t sample), struct growth_rule rule)
{
	struct verdicts verdicts = { 0 };
	struct growth growth = { 0 };
	struct growth_verdict verdict;

	for (unsigned i = 0; i < SAMPLES; i++) {
		if (growth_add(&growth, shape(i), rule, &verdict) && verdicts.count++ == 0) {
			verdicts.first = verdict;
			verdicts.first_at = i + 1;
		}
	}
	return verdicts;
}

static uint64_t slow_leak(uint64_t i)
{
	return 100 * MIB + i * 32 * KIB;
}

static uint64_t sawtooth(uint64_t i)
{
	return 100 * MIB + i % 25 * 8 * MIB;
}

static uint64_t long_sawtooth(uint64_t i)
{
	return 100 * MIB + i % 270 * MIB;
}

static uint64_t leak_under_a_sawtooth(uint64_t i)
{
	return slow_leak(i) + sawtooth(i) + i * 32 * KIB + random_below(256 * KIB);
}

static uint64_t warm_up(uint64_t i)
{
	return 10 * MIB + least(i, 200) * 20 * MIB;
}

static uint64_t cache(uint64_t i)
{
	return 100 * MIB + least(i, 340) * 4 * MIB;
}

/* Misses get rarer as it fills. */
static uint64_t cache_of_random_keys(uint64_t i)
{
	return 100 * MIB + (uint64_t)((double)GIB * (1 - exp(-(double)i / 150)));
}

static uint64_t noise(uint64_t i)
{
	(void)i;
	return GIB + random_below(GIB);
}

static uint64_t one_jump_and_a_creep(uint64_t i)
{
	return 100 * MIB + i / 5000 * GIB + (i % 5000 < 200 ? 0 : i * 100);
}

static uint64_t small_for_its_size(uint64_t i)
{
	return 100 * GIB + i * 64 * KIB;
}

static uint64_t two_spells(uint64_t i)
{
	return i < 10000 ? least(i, 2000) : i - 8000;
}

static uint64_t leak_with_dips(uint64_t i)
{
	return i % 1000 == 999 ? i - 100 : i;
}

static uint64_t one_in_thirty(uint64_t i)
{
	return i / 30;
}

static uint64_t one_in_fifty(uint64_t i)
{
	return i / 50;
}

START_TEST(a_slow_leak_is_reported_once_with_its_figures)
{
	struct verdicts verdicts = judge(slow_leak, GROWTH_OF_RSS);

	ck_assert_uint_eq(verdicts.count, 1);
	ck_assert_uint_eq(verdicts.first_at, EARLIEST);
	ck_assert_uint_eq(verdicts.first.from, slow_leak(60));
	ck_assert_uint_eq(verdicts.first.to, slow_leak(390));
	ck_assert_uint_eq(verdicts.first.samples, 330);
}
END_TEST

START_TEST(a_leak_shows_under_a_sawtooth)
{
	ck_assert_uint_eq(judge(leak_under_a_sawtooth, GROWTH_OF_RSS).count, 1);
}
END_TEST

START_TEST(healthy_shapes_are_not_growth)
{
	uint64_t (*const shapes[])(
		uint64_t) = { sawtooth, long_sawtooth,        warm_up,           cache, cache_of_random_keys,
		              noise,    one_jump_and_a_creep, small_for_its_size };

	for (size_t i = 0; i < LENGTH(shapes); i++)
		ck_assert_msg(judge(shapes[i], GROWTH_OF_RSS).count == 0, "shape %zu is taken for growth", i);
}
END_TEST

START_TEST(only_a_level_floor_ends_a_spell)
{
	ck_assert_uint_eq(judge(two_spells, GROWTH_OF_RESOURCE).count, 2);
	ck_assert_uint_eq(judge(leak_with_dips, GROWTH_OF_RESOURCE).count, 1);
}
END_TEST

START_TEST(a_resource_must_rise_by_ten)
{
	ck_assert_uint_eq(judge(one_in_thirty, GROWTH_OF_RESOURCE).count, 1);
	ck_assert_uint_eq(judge(one_in_fifty, GROWTH_OF_RESOURCE).count, 0);
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("growth", a_slow_leak_is_reported_once_with_its_figures, a_leak_shows_under_a_sawtooth,
	                healthy_shapes_are_not_growth, only_a_level_floor_ends_a_spell, a_resource_must_rise_by_ten);
}
