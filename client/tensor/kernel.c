#include "client/tensor/kernel.h"

#ifdef __x86_64__

#include <cpuid.h>

static bool has_avx2(void)
{
	unsigned eax, ebx, ecx, edx;

	/* We may be called from a constructor that runs before the compiler's own. */
	__builtin_cpu_init();
	return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
	       __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C);
}

kernel_fn *kernel_best(void)
{
	/* Asked once: in a virtual machine, cpuid takes longer than a small scan. */
	static kernel_fn *_Atomic best;

	if (!best)
		best = has_avx2() ? kernel_avx2 : kernel_sse2;
	return best;
}

#else

kernel_fn *kernel_best(void)
{
	return kernel_neon;
}

#endif
