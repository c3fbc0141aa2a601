/* The CPU's cycle counter, which is several times cheaper to read than the clock. */
#pragma once

#include "proto/base.h"

/* Whether the kernel itself keeps time by it. Only then does it run evenly, and alike on every core. */
bool cycles_are_clock(void);

static inline uint64_t cycles_now(void)
{
#ifdef __x86_64__
	return __builtin_ia32_rdtsc();
#elifdef __aarch64__
	uint64_t cycles;

	__asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(cycles));
	return cycles;
#else
	return 0;
#endif
}
