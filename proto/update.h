/* How each kind of cell is updated, by the library in its segment and by the daemon for a push.
 * A cell has one writer (a gauge excepted), but may be read at any moment, even after its writer was killed. */
#pragma once

#include "proto/base.h"

/* Counts stop here instead of wrapping, so they fit the signed integers of JSON libraries. */
#define COUNT_MAX ((uint64_t)INT64_MAX)

static inline uint64_t count_add(uint64_t a, uint64_t b)
{
	uint64_t sum = a + b;

	return (a | b | sum) > COUNT_MAX ? COUNT_MAX : sum;
}

static inline uint64_t count_subtract(uint64_t a, uint64_t b)
{
	return a > b ? a - b : 0;
}

static inline uint64_t count_load(const uint64_t *count)
{
	return __atomic_load_n(count, __ATOMIC_RELAXED);
}

static inline void count_store(uint64_t *count, uint64_t value)
{
	__atomic_store_n(count, value, __ATOMIC_RELAXED);
}

static inline void count_update(uint64_t *count, uint64_t amount)
{
	count_store(count, count_add(count_load(count), amount));
}

/* How many, and how much in all. One instruction moves both, so a kill or a preemption never parts them. */
typedef uint64_t pair [[gnu::vector_size(16)]];
enum {
	PAIR_COUNT,
	PAIR_SUM,
};

/* ThreadSanitizer knows no 16-byte relaxed access. */
[[gnu::no_sanitize("thread")]] static inline pair pair_load(const pair *cell)
{
	return *(const volatile pair *)cell;
}

[[gnu::no_sanitize("thread")]] static inline void pair_update(pair *cell, pair more)
{
	pair old = *cell, sum = old + more, bits = old | more | sum;

	if (__builtin_expect((bits[0] | bits[1]) > COUNT_MAX, 0))
		sum = (pair){ count_add(old[0], more[0]), count_add(old[1], more[1]) };
	*(volatile pair *)cell = sum;
}

static inline double gauge_load(const double *gauge)
{
	double value;

	__atomic_load(gauge, &value, __ATOMIC_RELAXED);
	return value;
}

static inline void gauge_set(double *gauge, double value)
{
	__atomic_store(gauge, &value, __ATOMIC_RELAXED);
}

static inline void gauge_step(double *gauge, double step)
{
	double old = gauge_load(gauge), sum = old + step;

	while (!__atomic_compare_exchange(gauge, &old, &sum, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
		sum = old + step;
}

/* Each doubling is cut in 16 buckets, so a bucket's middle is within 1/32 of all that it holds. */
#define TIMER_OCTAVE_BUCKETS 16
#define TIMER_OCTAVES 60
#define TIMER_BUCKETS (TIMER_OCTAVES * TIMER_OCTAVE_BUCKETS)

/* The exact figures of a timer. All zero is empty, which is why the minimum is kept inverted. */
struct timer_head {
	pair seen;
	uint64_t min_inverted, max, second_max;
};

/* A bucket is the exponent and the next four bits of a double, since some processors are slow to count leading zeros.
 * The conversion is exact, so it leaves the host's floating-point flags alone.
 * `ns` is at most COUNT_MAX, here and below. */
static inline unsigned timer_bucket(uint64_t ns)
{
	constexpr uint64_t past_53_bits = 0x3ff;
	constexpr unsigned exponent_of_8 = 1023 + 3;

	if (__builtin_expect(ns < TIMER_OCTAVE_BUCKETS, 0))
		return (unsigned)ns;

	union {
		double real;
		uint64_t bits;
	} exact = { (double)(int64_t)(__builtin_expect(ns >= UINT64_C(1) << 53, 0) ? ns & ~past_53_bits : ns) };

	return (unsigned)(exact.bits >> 48) - exponent_of_8 * TIMER_OCTAVE_BUCKETS;
}

static inline void timer_note_large(struct timer_head *head, uint64_t ns)
{
	if (__builtin_expect(ns > count_load(&head->second_max), 0)) {
		uint64_t max = count_load(&head->max);

		count_store(&head->second_max, least(ns, max));
		count_store(&head->max, greatest(ns, max));
	}
}

/* The count goes last: whoever sees an observation counted also sees its bucket and its extremes. */
static inline void timer_update(struct timer_head *head, uint64_t *bucket, uint64_t ns)
{
	if (__builtin_expect(~ns > count_load(&head->min_inverted), 0))
		count_store(&head->min_inverted, ~ns);
	timer_note_large(head, ns);
	count_store(bucket, count_load(bucket) + 1);
	__atomic_thread_fence(__ATOMIC_RELEASE);
	pair_update(&head->seen, (pair){ 1, ns });
}

/* Each pair is successes and bytes. */
struct resource_counts {
	pair acquired, released;
	uint64_t acquire_attempts, release_attempts;
};

/* Whoever sees a release also sees the acquisition before it, whichever thread made that. */
static inline void resource_release(struct resource_counts *counts, pair released)
{
	__atomic_thread_fence(__ATOMIC_RELEASE);
	pair_update(&counts->released, released);
}

static inline void resource_update(struct resource_counts *counts, const struct resource_counts *more)
{
	count_update(&counts->acquire_attempts, more->acquire_attempts);
	pair_update(&counts->acquired, more->acquired);
	count_update(&counts->release_attempts, more->release_attempts);
	resource_release(counts, more->released);
}
