#include "daemon/model/growth.h"

#include <math.h>

#include "tests/support/harness.h"

#define SAMPLES 20000
#define EARLIEST ((GROWTH_WARM_UP + GROWTH_FLOORS) * GROWTH_WINDOW)

struct verdicts {
	unsigned count, first_at;
	struct growth_verdict first;
};

static void note(struct verdicts *verdicts, bool found, const struct growth_verdict *verdict, unsigned sample)
{
	if (found && verdicts->count++ == 0) {
		verdicts->first = *verdict;
		verdicts->first_at = sample + 1;
	}
}

static struct verdicts judge_resource(uint64_t (*shape)(uint64_t sample))
{
	struct verdicts verdicts = {};
	struct growth growth = {};
	struct growth_verdict verdict;

	for (unsigned i = 0; i < SAMPLES; i++)
		note(&verdicts, growth_add(&growth, shape(i), GROWTH_OF_RESOURCE, &verdict), &verdict, i);
	return verdicts;
}

static struct verdicts judge_rss(uint64_t (*shape)(uint64_t sample))
{
	struct verdicts verdicts = {};
	struct growth_pair growth = {};
	struct growth_verdict verdict;

	for (unsigned i = 0; i < SAMPLES; i++)
		note(&verdicts, growth_pair_add(&growth, shape(i), GROWTH_OF_RSS, &verdict), &verdict, i);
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

static uint64_t noise(uint64_t)
{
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

/* The floors of a Python loop that keeps 40 kB a step and replaces a batch of buffers, in tenths of a MiB. */
static uint64_t leak_beside_frees(uint64_t i)
{
	static const uint64_t floors[] = { 162, 199, 218, 254, 251, 267, 292, 275, 292, 303 };
	uint64_t window = i / GROWTH_WINDOW;

	return (floors[window % LENGTH(floors)] + window / LENGTH(floors) * 160) * MIB / 10;
}

static uint64_t gentle_leak(uint64_t i)
{
	return 100 * MIB + i * 8 * KIB;
}

/* What malloc() keeps comes and goes by more than a window's rise. */
static uint64_t leak_in_noise(uint64_t i)
{
	return 20 * MIB + i * 36 * KIB + i / GROWTH_WINDOW * 7 % 10 * MIB;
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
	struct verdicts verdicts = judge_rss(slow_leak);

	ck_assert_uint_eq(verdicts.count, 1);
	ck_assert_uint_eq(verdicts.first_at, EARLIEST);
	ck_assert_uint_eq(verdicts.first.from, slow_leak(60));
	ck_assert_uint_eq(verdicts.first.to, slow_leak(390));
	ck_assert_uint_eq(verdicts.first.samples, 330);
}
END_TEST

START_TEST(a_leak_shows_under_a_sawtooth)
{
	ck_assert_uint_eq(judge_rss(leak_under_a_sawtooth).count, 1);
	ck_assert_uint_eq(judge_rss(leak_beside_frees).count, 1);
}
END_TEST

START_TEST(a_gentle_or_noisy_leak_shows_later)
{
	struct verdicts gentle = judge_rss(gentle_leak);

	ck_assert_uint_eq(gentle.count, 1);
	ck_assert_uint_eq(gentle.first_at, (uint64_t)GROWTH_SLOWNESS * EARLIEST);
	ck_assert_uint_eq(gentle.first.to - gentle.first.from, gentle_leak(gentle.first.samples) - gentle_leak(0));
	ck_assert_uint_eq(judge_rss(leak_in_noise).count, 1);
}
END_TEST

START_TEST(healthy_shapes_are_not_growth)
{
	uint64_t (*const shapes[])(
		uint64_t) = { sawtooth, long_sawtooth,        warm_up,           cache, cache_of_random_keys,
		              noise,    one_jump_and_a_creep, small_for_its_size };

	for (size_t i = 0; i < LENGTH(shapes); i++)
		ck_assert_msg(judge_rss(shapes[i]).count == 0, "shape %zu is taken for growth", i);
}
END_TEST

START_TEST(only_a_level_floor_ends_a_spell)
{
	ck_assert_uint_eq(judge_resource(two_spells).count, 2);
	ck_assert_uint_eq(judge_resource(leak_with_dips).count, 1);
}
END_TEST

START_TEST(a_resource_must_rise_by_ten)
{
	ck_assert_uint_eq(judge_resource(one_in_thirty).count, 1);
	ck_assert_uint_eq(judge_resource(one_in_fifty).count, 0);
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("growth", a_slow_leak_is_reported_once_with_its_figures, a_leak_shows_under_a_sawtooth,
	                a_gentle_or_noisy_leak_shows_later, healthy_shapes_are_not_growth,
	                only_a_level_floor_ends_a_spell, a_resource_must_rise_by_ten);
}
