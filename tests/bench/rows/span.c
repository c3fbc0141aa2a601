/* Spans that are recorded, while the daemon drains them. */
#include <sched.h>
#include <statd.h>

#include "proto/cycles.h"
#include "proto/segment.h"
#include "tests/bench/bench.h"

#define SPANS 2000000

static double span_cost(void)
{
	statd_span span = statd_span_get("work");
	double began = now();

	for (uint64_t i = 0; i < SPANS; i++) {
		statd_span_begin(span, i);
		BARRIER();
		statd_span_end(span);
		BARRIER();
	}
	return (now() - began) / SPANS;
}

/* On one processor, the daemon's work would count as the thread's. */
static void keep_apart(pid_t daemon)
{
	cpu_set_t ours = {}, rest;
	int cpu = sched_getcpu();

	REQUIRE(cpu >= 0 && sched_getaffinity(0, sizeof(rest), &rest) == 0);
	CPU_SET(cpu, &ours);
	CPU_CLR(cpu, &rest);
	if (CPU_COUNT(&rest))
		REQUIRE(sched_setaffinity(0, sizeof(ours), &ours) == 0 &&
		        sched_setaffinity(daemon, sizeof(rest), &rest) == 0);
}

static double span_recorded(void)
{
	json_int_t count = 0, lost = 0;

	keep_apart(daemon_start(""));
	daemon_call("profile.start", json_object());
	while (!statd_profiling())
		usleep(1000);
	span_cost(); /* makes the ring real */

	double cost = span_cost();

	/* A daemon that is kept from running loses spans, as the peer's snapshot mode does, but must count them. */
	json_unpack(daemon_call("profile.summary", json_object()), "{s:[{s:I}],s:[{s:I}]}", "spans", "count", &count,
	            "recordings", "lost", &lost);
	REQUIRE(count + lost == 2 * (json_int_t)SPANS);
	return cost;
}

/* The least that a timed span can cost: two reads of the counter, and a slot that stays in the cache. */
static double span_bare(void)
{
	static volatile struct span_slot slots[256];
	double began = now();

	for (uint64_t i = 0; i < SPANS; i++) {
		uint64_t first = cycles_now();

		slots[i % LENGTH(slots)] = (struct span_slot){ .began = first, .ended = cycles_now(), .item = i };
	}
	return (now() - began) / SPANS;
}

static double span_peer(void)
{
	return number_from("lttng_session lttng_span");
}

ROW(55, span_recording, "Begin and end a span, recording", .ours = span_recorded, .peer_name = "LTTng-UST",
    .peer = span_peer, .times = 7)
ROW(56, span_floor, "The same span", .ours = span_recorded, .peer_name = "two counter reads and a store",
    .peer = span_bare, .times = 0.8)
