/* The kernel for any x86-64 processor, and for virtual machines that hide AVX2. */
#ifdef __x86_64__

#include <emmintrin.h>

#define KERNEL kernel_sse2
#define VECTOR_SIZE 16
#include "client/tensor/kernel_body.h"

INLINE shorts load_bytes(const uint8_t *from)
{
	__m128i bytes = _mm_cvtsi32_si128(LOAD(int32_t, from));

	return (shorts)_mm_cvtsi128_si64(_mm_unpacklo_epi8(bytes, _mm_setzero_si128()));
}

INLINE doubles load_floats(const uint8_t *from)
{
	return _mm_cvtps_pd((__m128)_mm_cvtsi64_si128(LOAD(int64_t, from)));
}

INLINE uints widen_shorts(shorts values)
{
	return (uints)_mm_unpacklo_epi16(_mm_cvtsi64_si128((long long)values), _mm_setzero_si128());
}

/* Moved into a float's fields, an f16 is 2^112 too small, subnormal or not. The largest exponent stays the largest. */
INLINE floats widen_halves(shorts bits)
{
	uints wide = widen_shorts(bits), magnitude = wide & 0x7fff;
	uints finite = (uints)((floats)(magnitude << 13) * 0x1p112F);

	return (floats)(finite | ((uints)((ints)magnitude >= 0x7c00) & 0x7f800000) | (wide ^ magnitude) << 16);
}

INLINE struct pair widen_floats(floats values)
{
	return (struct pair){ _mm_cvtps_pd(values), _mm_cvtps_pd(_mm_movehl_ps(values, values)) };
}

INLINE struct pair widen_ints(ints values)
{
	return (struct pair){ _mm_cvtepi32_pd((__m128i)values), _mm_cvtepi32_pd(_mm_srli_si128((__m128i)values, 8)) };
}

INLINE doubles add_by_multiplier(doubles a, doubles b)
{
	return a + b;
}

INLINE reals lesser(bool narrow, reals values, reals bound)
{
	return narrow ? (reals)_mm_min_ps(values, bound) : (reals)_mm_min_pd((doubles)values, (doubles)bound);
}

INLINE reals greater(bool narrow, reals values, reals bound)
{
	return narrow ? (reals)_mm_max_ps(values, bound) : (reals)_mm_max_pd((doubles)values, (doubles)bound);
}

#endif
