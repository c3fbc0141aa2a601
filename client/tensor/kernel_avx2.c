/* The kernel for x86-64 processors since Haswell and Excavator. */
#if defined(__x86_64__)

#include <immintrin.h>

#if defined(__clang__)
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

INLINE doubles lesser(doubles values, doubles bound)
{
	return _mm256_min_pd(values, bound);
}

INLINE doubles greater(doubles values, doubles bound)
{
	return _mm256_max_pd(values, bound);
}

#if defined(__clang__)
#pragma clang attribute pop
#endif

#endif
