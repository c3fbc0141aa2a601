/* Prints the nanoseconds that LTTng-UST takes to record a span. */
#include <stdio.h>

#include "tests/bench/bench.h"

#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "tests/bench/programs/lttng_span.h"

#define SPANS 2000000

static double span_cost(void)
{
	double began = now();

	for (uint64_t i = 0; i < SPANS; i++) {
		lttng_ust_tracepoint(span, begin, i);
		BARRIER();
		lttng_ust_tracepoint(span, end);
		BARRIER();
	}
	return (now() - began) / SPANS;
}

int main(void)
{
	REQUIRE(lttng_ust_tracepoint_enabled(span, begin) && lttng_ust_tracepoint_enabled(span, end));
	span_cost(); /* makes the buffers real */
	return printf("%f\n", span_cost()) < 0;
}
