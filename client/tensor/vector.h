/* Vector types for a register of VECTOR_SIZE bytes, and the few operations on them that C's operators cannot spell.
 * Each kernel_*.c defines those for its instruction set. */
#pragma once

#include <stdint.h>

#define INLINE static inline __attribute__((always_inline))

#define LANES (VECTOR_SIZE / sizeof(double))

/* LANES of each. */
typedef double doubles __attribute__((vector_size(VECTOR_SIZE)));
typedef int64_t longs __attribute__((vector_size(VECTOR_SIZE)));
typedef uint64_t ulongs __attribute__((vector_size(VECTOR_SIZE)));

/* Twice as many. */
typedef float floats __attribute__((vector_size(VECTOR_SIZE)));
typedef int32_t ints __attribute__((vector_size(VECTOR_SIZE)));
typedef uint32_t uints __attribute__((vector_size(VECTOR_SIZE)));
typedef uint16_t shorts __attribute__((vector_size(VECTOR_SIZE / 2)));

struct pair {
	doubles low, high;
};

INLINE shorts load_bytes(const uint8_t *from);
INLINE uints widen_shorts(shorts values);
INLINE floats widen_halves(shorts bits);
INLINE struct pair widen_floats(floats values);
INLINE struct pair widen_ints(ints values);

/* Where `values` is a quiet NaN, these give `bound`. */
INLINE doubles lesser(doubles values, doubles bound);
INLINE doubles greater(doubles values, doubles bound);
