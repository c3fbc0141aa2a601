/* The one clock of all recordings: the cycle counter, scaled to nanoseconds by a factor that is measured once and then
 * never changes, so that no two times ever swap places. Without a safe counter it is CLOCK_MONOTONIC. */
#pragma once

#include "proto/base.h"

struct trace_clock {
	uint64_t cycles, ns; /* one moment, on both */
	uint64_t scale;      /* nanoseconds in 2^32 cycles; 0 until measured */
	bool by_cycles;
	uint64_t ahead; /* of CLOCK_MONOTONIC, from which it drifts */
};

void trace_clock_init(struct trace_clock *clock);
/* Call before the functions below, and again whenever some time has passed. */
void trace_clock_adjust(struct trace_clock *clock);

static inline uint64_t trace_from_cycles(const struct trace_clock *clock, uint64_t cycles)
{
	return clock->ns + (uint64_t)((__int128)(int64_t)(cycles - clock->cycles) * clock->scale >> 32);
}

static inline uint64_t trace_from_monotonic(const struct trace_clock *clock, uint64_t ns)
{
	return ns + clock->ahead;
}

uint64_t trace_now(struct trace_clock *clock);
