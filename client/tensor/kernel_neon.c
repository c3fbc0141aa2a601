/* The kernel for any aarch64 processor. */
#ifdef __aarch64__

#include <arm_neon.h>

#define KERNEL kernel_neon
#define VECTOR_SIZE 16
#include "client/tensor/kernel_body.h"

INLINE shorts load_bytes(const uint8_t *from)
{
	return (shorts)vget_low_u16(vmovl_u8(vcreate_u8(LOAD(uint32_t, from))));
}

INLINE doubles load_floats(const uint8_t *from)
{
	return (doubles)vcvt_f64_f32(LOAD(float32x2_t, from));
}

INLINE uints widen_shorts(shorts values)
{
	return (uints)vmovl_u16((uint16x4_t)values);
}

INLINE floats widen_halves(shorts bits)
{
	return (floats)vcvt_f32_f16((float16x4_t)bits);
}

INLINE struct pair widen_floats(floats values)
{
	return (struct pair){ (doubles)vcvt_f64_f32(vget_low_f32((float32x4_t)values)),
		              (doubles)vcvt_high_f64_f32((float32x4_t)values) };
}

INLINE struct pair widen_ints(ints values)
{
	return (struct pair){ (doubles)vcvtq_f64_s64(vmovl_s32(vget_low_s32((int32x4_t)values))),
		              (doubles)vcvtq_f64_s64(vmovl_high_s32((int32x4_t)values)) };
}

INLINE doubles add_by_multiplier(doubles a, doubles b)
{
	return a + b;
}

INLINE reals lesser(bool narrow, reals values, reals bound)
{
	return narrow ? (reals)vminnmq_f32((float32x4_t)values, (float32x4_t)bound)
	              : (reals)vminnmq_f64((float64x2_t)values, (float64x2_t)bound);
}

INLINE reals greater(bool narrow, reals values, reals bound)
{
	return narrow ? (reals)vmaxnmq_f32((float32x4_t)values, (float32x4_t)bound)
	              : (reals)vmaxnmq_f64((float64x2_t)values, (float64x2_t)bound);
}

#endif
