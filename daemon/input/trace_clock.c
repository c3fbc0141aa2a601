#include "daemon/input/trace_clock.h"

#include "proto/cycles.h"

#define BASELINE_MIN (2 * MILLISECOND)
#define DRIFT_ALLOWED (5 * MICROSECOND)

struct moment {
	uint64_t cycles, ns;
};

/* The tightest of a few tries, since any one may be interrupted. */
static struct moment moment_now(void)
{
	struct moment best = {};
	uint64_t tightest = UINT64_MAX;

	for (int i = 0; i < 3; i++) {
		uint64_t before = cycles_now(), ns = clock_ns(CLOCK_MONOTONIC), took = cycles_now() - before;

		if (took < tightest)
			best = (struct moment){ before + took / 2, ns };
		tightest = least(tightest, took);
	}
	return best;
}

void trace_clock_init(struct trace_clock *clock)
{
	struct moment now = moment_now();

	*clock = (struct trace_clock){ .cycles = now.cycles, .ns = now.ns, .by_cycles = cycles_are_clock() };
}

void trace_clock_adjust(struct trace_clock *clock)
{
	struct moment now = moment_now();

	while (!clock->scale && now.ns - clock->ns < BASELINE_MIN)
		now = moment_now();
	if (!clock->scale)
		clock->scale = (uint64_t)(((unsigned __int128)(now.ns - clock->ns) << 32) /
		                          greatest(now.cycles - clock->cycles, 1));

	uint64_t ahead = clock->by_cycles ? trace_from_cycles(clock, now.cycles) - now.ns : 0;

	if (ahead - clock->ahead + DRIFT_ALLOWED > 2 * DRIFT_ALLOWED)
		clock->ahead = ahead;
}

uint64_t trace_now(struct trace_clock *clock)
{
	trace_clock_adjust(clock);
	return trace_from_monotonic(clock, clock_ns(CLOCK_MONOTONIC));
}
