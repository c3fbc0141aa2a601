/* Turns elements of any type into floats where those are exact, else into doubles. Only integers above 2^53 are
 * rounded. */
#pragma once

#include <statd/tensor.h>
#include <string.h>

#include "client/tensor/dtype.h"
#include "client/tensor/vector.h"

#define LOAD(type, from)                              \
	({                                            \
		type loaded_;                         \
		memcpy(&loaded_, from, sizeof(type)); \
		loaded_;                              \
	})

/* Moved into an f16's fields, an e4m3 is 2^8 too small. Its NaN is the one magnitude that carries when 1 is added. */
INLINE floats decode_e4m3(shorts bytes)
{
	shorts magnitude = bytes & 0x7f;
	shorts bits = (bytes + (bytes & 0x80)) << 7;

	return widen_halves(bits | ((shorts)(magnitude == 0x7f) & 0x7e00)) * 256;
}

/* AVX2 has no such conversion. Each half goes into the mantissa of a power of two, which is then taken away. */
INLINE doubles decode_64(ulongs bits, bool is_signed)
{
	ulongs high = (bits >> 32) ^ (is_signed ? 0x4530000080000000 : 0x4530000000000000);
	ulongs low = (bits & 0xffffffff) | 0x4330000000000000;

	return ((doubles)high - (0x1p84 + 0x1p52 + (is_signed ? 0x1p63 : 0))) + (doubles)low;
}

INLINE struct pair decode_u32(uints bits)
{
	struct pair centred = widen_ints((ints)(bits ^ 0x80000000));

	return (struct pair){ centred.low + 0x1p31, centred.high + 0x1p31 };
}

INLINE floats decode_small(shorts bits, int sign_bit)
{
	return __builtin_convertvector(((ints)widen_shorts(bits) ^ sign_bit) - sign_bit, floats);
}

/* Whether a float holds every value of the type. Here and below, `dtype` is a constant wherever speed matters. */
INLINE bool is_narrow(statd_dtype dtype)
{
	return dtype == STATD_F32 || dtype_size(dtype) < sizeof(float);
}

/* These two take the next 2 * LANES elements, in order. */
INLINE floats decode_narrow(statd_dtype dtype, const uint8_t *from)
{
	switch (dtype) {
	case STATD_F32:
		return LOAD(floats, from);
	case STATD_F16:
		return widen_halves(LOAD(shorts, from));
	case STATD_BF16:
		return (floats)(widen_shorts(LOAD(shorts, from)) << 16);
	case STATD_F8_E4M3:
		return decode_e4m3(load_bytes(from));
	case STATD_F8_E5M2:
		return widen_halves(load_bytes(from) << 8);
	case STATD_I16:
	case STATD_U16:
		return decode_small(LOAD(shorts, from), dtype == STATD_I16 ? 0x8000 : 0);
	default:
		return decode_small(load_bytes(from), dtype == STATD_I8 ? 0x80 : 0);
	}
}

INLINE struct pair decode_wide(statd_dtype dtype, const uint8_t *from)
{
	switch (dtype) {
	case STATD_F64:
		return (struct pair){ LOAD(doubles, from), LOAD(doubles, from + VECTOR_SIZE) };
	case STATD_I32:
		return widen_ints(LOAD(ints, from));
	case STATD_U32:
		return decode_u32(LOAD(uints, from));
	default:
		return (struct pair){ decode_64(LOAD(ulongs, from), dtype == STATD_I64),
			              decode_64(LOAD(ulongs, from + VECTOR_SIZE), dtype == STATD_I64) };
	}
}

/* Elements in a turn of the kernel's loop: four vectors of doubles, to keep the multipliers busy. */
#define ROW (4 * LANES)

struct row {
	bool narrow;
	reals at[4]; /* only two if they are floats */
};

#define UNROLLED _Pragma("GCC unroll 8")

INLINE size_t row_length(struct row row)
{
	return row.narrow ? 2 : 4;
}

INLINE struct row row_of_pairs(struct pair first, struct pair second)
{
	return (struct row){ false, { (reals)first.low, (reals)first.high, (reals)second.low, (reals)second.high } };
}

INLINE struct row row_decode(statd_dtype dtype, const uint8_t *from)
{
	const uint8_t *middle = from + ROW / 2 * dtype_size(dtype);

	if (is_narrow(dtype))
		return (struct row){ true, { decode_narrow(dtype, from), decode_narrow(dtype, middle) } };
	return row_of_pairs(decode_wide(dtype, from), decode_wide(dtype, middle));
}

/* Fewer elements than a row, filled up with NaNs. */
INLINE struct row row_decode_last(statd_dtype dtype, const uint8_t *from, size_t count)
{
	uint8_t copy[ROW * sizeof(double)] = {};
	size_t used = count * (is_narrow(dtype) ? sizeof(float) : sizeof(double));

	memcpy(copy, from, count * dtype_size(dtype));
	struct row row = row_decode(dtype, copy);

	memset((uint8_t *)row.at + used, 0xff, sizeof(row.at) - used);
	return row;
}

INLINE struct row row_widen(struct row row)
{
	return row.narrow ? row_of_pairs(widen_floats(row.at[0]), widen_floats(row.at[1])) : row;
}

/* The same for a row of f32, straight from memory, which spares the shuffles. */
INLINE struct row row_widen_f32(const uint8_t *from)
{
	struct row row = { .narrow = false };

	UNROLLED
	for (size_t i = 0; i < 4; i++)
		row.at[i] = (reals)load_floats(from + i * LANES * sizeof(float));
	return row;
}
