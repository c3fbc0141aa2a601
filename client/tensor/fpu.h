/* What libm would do for us, were we to link it.
 *
 * The host may trap on invalid operations, flush subnormals to zero or round another way, and may be looking at the
 * sticky flags. So all our arithmetic runs between fpu_enter() and fpu_leave(), in functions that are not inlined
 * there: the compiler would be free to move it out. */
#pragma once

#include <stdint.h>

#ifdef __x86_64__

#define MXCSR_DEFAULT 0x1f80
#define MXCSR_FLAGS 0x3f

struct fpu {
	uint32_t mxcsr;
};

static inline void fpu_leave(struct fpu host)
{
	uint32_t now;

	__asm__ volatile("stmxcsr %0" : "=m"(now) : : "memory");
	if (now != host.mxcsr)
		__asm__ volatile("ldmxcsr %0" : : "m"(host.mxcsr) : "memory");
}

static inline struct fpu fpu_enter(void)
{
	struct fpu host;

	__asm__ volatile("stmxcsr %0" : "=m"(host.mxcsr) : : "memory");
	fpu_leave((struct fpu){ MXCSR_DEFAULT | (host.mxcsr & MXCSR_FLAGS) });
	return host;
}

static inline double fpu_sqrt(double value)
{
	__asm__("sqrtsd %0, %0" : "+x"(value));
	return value;
}

#elifdef __aarch64__

struct fpu {
	uint64_t control, status;
};

static inline void fpu_leave(struct fpu host)
{
	if (host.control)
		__asm__ volatile("msr fpcr, %0" : : "r"(host.control) : "memory");
	__asm__ volatile("msr fpsr, %0" : : "r"(host.status) : "memory");
}

static inline struct fpu fpu_enter(void)
{
	struct fpu host;

	__asm__ volatile("mrs %0, fpcr; mrs %1, fpsr" : "=r"(host.control), "=r"(host.status) : : "memory");
	if (host.control)
		__asm__ volatile("msr fpcr, xzr" : : : "memory");
	return host;
}

static inline double fpu_sqrt(double value)
{
	__asm__("fsqrt %d0, %d0" : "+w"(value));
	return value;
}

#else
#error "statd runs on x86-64 and aarch64"
#endif
