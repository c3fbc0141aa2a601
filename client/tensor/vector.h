/* Vector types for a register of VECTOR_SIZE bytes, and the few operations on them that C's operators cannot spell.
 * Each kernel_*.c defines those for its instruction set. */
#pragma once

#include <math.h>
#include <stdint.h>

#define INLINE [[gnu::always_inline]] static inline

#define LANES (VECTOR_SIZE / sizeof(double))

/* LANES of each. */
typedef double doubles [[gnu::vector_size(VECTOR_SIZE)]];
typedef int64_t longs [[gnu::vector_size(VECTOR_SIZE)]];
typedef uint64_t ulongs [[gnu::vector_size(VECTOR_SIZE)]];

/* Twice as many. */
typedef float floats [[gnu::vector_size(VECTOR_SIZE)]];
typedef int32_t ints [[gnu::vector_size(VECTOR_SIZE)]];
typedef uint32_t uints [[gnu::vector_size(VECTOR_SIZE)]];
typedef uint16_t shorts [[gnu::vector_size(VECTOR_SIZE / 2)]];

struct pair {
	doubles low, high;
};

/* A register of floats or of doubles, as a `narrow` flag beside it says. */
typedef floats reals;

INLINE shorts load_bytes(const uint8_t *from);
INLINE doubles load_floats(const uint8_t *from);
INLINE uints widen_shorts(shorts values);
INLINE floats widen_halves(shorts bits);
INLINE struct pair widen_floats(floats values);
INLINE struct pair widen_ints(ints values);

/* Many processors have two adders, which also convert, and two multipliers with less to do here. */
INLINE doubles add_by_multiplier(doubles a, doubles b);

/* Where `values` is a quiet NaN, these give `bound`. */
INLINE reals lesser(bool narrow, reals values, reals bound);
INLINE reals greater(bool narrow, reals values, reals bound);

INLINE reals reals_of(bool narrow, double value)
{
	return narrow ? (floats){} + (float)value : (reals)((doubles){} + value);
}

/* These two set every bit of each lane in which they hold. */
INLINE ints is_equal(bool narrow, reals values, double to)
{
	return narrow ? values == (float)to : (ints)((doubles)values == to);
}

INLINE ints is_finite(bool narrow, reals values)
{
	reals magnitudes = narrow ? (reals)((ints)values & INT32_MAX) : (reals)((longs)values & INT64_MAX);

	return narrow ? magnitudes < INFINITY : (ints)((doubles)magnitudes < INFINITY);
}
