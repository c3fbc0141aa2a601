/* The kernel for x86-64 processors since Haswell and Excavator. */
#ifdef __x86_64__

#include <immintrin.h>

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2,fma,f16c"))), apply_to = function)
#else
#pragma GCC target("avx2,fma,f16c")
#endif

#define KERNEL kernel_avx2
#define VECTOR_SIZE 32
#define XXH_VECTOR 2 /* XXH_AVX2 */
#include "client/tensor/kernel_body.h"

INLINE shorts load_bytes(const uint8_t *from)
{
	return (shorts)_mm_cvtepu8_epi16(_mm_cvtsi64_si128(LOAD(int64_t, from)));
}

INLINE doubles load_floats(const uint8_t *from)
{
	return _mm256_cvtps_pd(LOAD(__m128, from));
}

INLINE uints widen_shorts(shorts values)
{
	return (uints)_mm256_cvtepu16_epi32((__m128i)values);
}

INLINE floats widen_halves(shorts bits)
{
	return _mm256_cvtph_ps((__m128i)bits);
}

INLINE struct pair widen_floats(floats values)
{
	return (struct pair){ _mm256_cvtps_pd(_mm256_castps256_ps128(values)),
		              _mm256_cvtps_pd(_mm256_extractf128_ps(values, 1)) };
}

INLINE struct pair widen_ints(ints values)
{
	return (struct pair){ _mm256_cvtepi32_pd(_mm256_castsi256_si128((__m256i)values)),
		              _mm256_cvtepi32_pd(_mm256_extracti128_si256((__m256i)values, 1)) };
}

INLINE doubles add_by_multiplier(doubles a, doubles b)
{
	return _mm256_fmadd_pd(a, _mm256_set1_pd(1), b);
}

INLINE reals lesser(bool narrow, reals values, reals bound)
{
	return narrow ? (reals)_mm256_min_ps(values, bound) : (reals)_mm256_min_pd((doubles)values, (doubles)bound);
}

INLINE reals greater(bool narrow, reals values, reals bound)
{
	return narrow ? (reals)_mm256_max_ps(values, bound) : (reals)_mm256_max_pd((doubles)values, (doubles)bound);
}

#ifdef __clang__
#pragma clang attribute pop
#endif

#endif
