/* Turns elements of any type into doubles. Only integers above 2^53 are rounded. */
#pragma once

#include <statd/tensor.h>
#include <stdbool.h>
#include <string.h>

#include "client/tensor/vector.h"

#define LOAD(type, from)                               \
	({                                             \
		type loaded_;                          \
		memcpy(&loaded_, from, sizeof(type));  \
		loaded_;                               \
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

INLINE struct pair decode_small(shorts bits, int sign_bit)
{
	return widen_ints(((ints)widen_shorts(bits) ^ sign_bit) - sign_bit);
}

/* The next 2 * LANES elements, in order. `dtype` is a constant wherever speed matters. */
INLINE struct pair decode(statd_dtype dtype, const uint8_t *from)
{
	switch (dtype) {
	case STATD_F64:
		return (struct pair){ LOAD(doubles, from), LOAD(doubles, from + VECTOR_SIZE) };
	case STATD_F32:
		return widen_floats(LOAD(floats, from));
	case STATD_F16:
		return widen_floats(widen_halves(LOAD(shorts, from)));
	case STATD_BF16:
		return widen_floats((floats)(widen_shorts(LOAD(shorts, from)) << 16));
	case STATD_F8_E4M3:
		return widen_floats(decode_e4m3(load_bytes(from)));
	case STATD_F8_E5M2:
		return widen_floats(widen_halves(load_bytes(from) << 8));
	case STATD_I8:
	case STATD_U8:
	case STATD_BYTES:
		return decode_small(load_bytes(from), dtype == STATD_I8 ? 0x80 : 0);
	case STATD_I16:
	case STATD_U16:
		return decode_small(LOAD(shorts, from), dtype == STATD_I16 ? 0x8000 : 0);
	case STATD_I32:
		return widen_ints(LOAD(ints, from));
	case STATD_U32:
		return decode_u32(LOAD(uints, from));
	case STATD_I64:
	case STATD_U64:
		return (struct pair){ decode_64(LOAD(ulongs, from), dtype == STATD_I64),
			              decode_64(LOAD(ulongs, from + VECTOR_SIZE), dtype == STATD_I64) };
	}
	__builtin_unreachable();
}
