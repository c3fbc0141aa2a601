/* Updates through libstatd.so. */
#include <math.h>
#include <pthread.h>
#include <statd.h>
#include <stdio.h>

#include "tests/bench/bench.h"
#include "tests/bench/prometheus.h"

#define TURNS 50000000
#define OBSERVATIONS 20000000
#define LOOKUPS 2000000

static alignas(64) uint64_t shared_total;

static void *add_to_counter(void *unused)
{
	statd_counter counter = statd_counter_get("queue.enqueue", nullptr);

	for (unsigned i = 0; i < TURNS; i++) {
		statd_counter_add(counter, 1);
		BARRIER();
	}
	return unused;
}

static void *add_atomically(void *unused)
{
	for (unsigned i = 0; i < TURNS; i++) {
		__atomic_fetch_add(&shared_total, 1, __ATOMIC_RELAXED);
		BARRIER();
	}
	return unused;
}

/* Takes the lowest processor out of the set, and gives a set of that one alone. */
static cpu_set_t take_processor(cpu_set_t *allowed)
{
	cpu_set_t one = {};
	int cpu = 0;

	REQUIRE(CPU_COUNT(allowed) > 0);
	while (!CPU_ISSET(cpu, allowed))
		cpu++;
	CPU_CLR(cpu, allowed);
	CPU_SET(cpu, &one);
	return one;
}

/* The cost of a turn while one or two threads run the loop, each on a processor of its own. */
static double on_threads(unsigned count, void *(*loop)(void *))
{
	pthread_t threads[2];
	pthread_attr_t attributes;
	cpu_set_t allowed;
	double began = now();

	REQUIRE(sched_getaffinity(0, sizeof(allowed), &allowed) == 0 && pthread_attr_init(&attributes) == 0);
	for (unsigned i = 0; i < count; i++) {
		cpu_set_t one = take_processor(&allowed);

		pthread_attr_setaffinity_np(&attributes, sizeof(one), &one);
		REQUIRE(pthread_create(&threads[i], &attributes, loop, nullptr) == 0);
	}
	for (unsigned i = 0; i < count; i++)
		pthread_join(threads[i], nullptr);
	return (now() - began) / TURNS;
}

static void attach(void)
{
	daemon_start("");
	REQUIRE(statd_init("bench") == 0);
}

static double counter_on(unsigned threads)
{
	attach();

	double cost = on_threads(threads, add_to_counter);

	daemon_check(1, "total", (uint64_t)threads * TURNS);
	return cost;
}

static double atomic_on(unsigned threads)
{
	double cost = on_threads(threads, add_atomically);

	REQUIRE(shared_total == (uint64_t)threads * TURNS);
	return cost;
}

static double counter_alone(void)
{
	return counter_on(1);
}

static double counter_shared(void)
{
	return counter_on(2);
}

static double atomic_alone(void)
{
	return atomic_on(1);
}

static double atomic_shared(void)
{
	return atomic_on(2);
}

ROW(10, counter, "Add to a counter", .ours = counter_alone, .peer_name = "atomic add", .peer = atomic_alone,
    .times = 2.5)
ROW(20, threads, "Add to one counter from two threads", .ours = counter_shared, .peer_name = "atomic add",
    .peer = atomic_shared, .times = 15)

/* From 1 us to 1 ms, evenly on a log scale, in no order. */
static const uint64_t *durations(void)
{
	static uint64_t list[DURATIONS];

	srand48(1);
	for (size_t i = 0; i < DURATIONS; i++)
		list[i] = (uint64_t)pow(1000, 1 + drand48());
	return list;
}

static double timer_ours(void)
{
	attach();

	const uint64_t *list = durations();
	statd_timer timer = statd_timer_get("queue.cost", nullptr);
	double began = now();

	for (unsigned i = 0; i < OBSERVATIONS; i++)
		statd_timer_observe(timer, list[i % DURATIONS]);

	double cost = (now() - began) / OBSERVATIONS;

	daemon_check(1, "count", OBSERVATIONS);
	return cost;
}

static double timer_peer(void)
{
	return prometheus_observe(durations(), OBSERVATIONS);
}

ROW(30, timer, "Observe a timer", .ours = timer_ours, .peer_name = "prometheus-cpp", .peer = timer_peer, .times = 4)

static char *const *queues(void)
{
	static char *list[QUEUES];

	for (size_t i = 0; i < QUEUES; i++)
		REQUIRE(asprintf(&list[i], "q%zu", i) > 0);
	return list;
}

static double lookup_ours(void)
{
	attach();

	char *const *list = queues();
	double began = now();

	for (unsigned i = 0; i < LOOKUPS; i++) {
		const char *const labels[] = { "device", "0", "queue", list[i % QUEUES], nullptr };

		statd_counter_add(statd_counter_get("queue.enqueue", labels), 1);
	}
	double cost = (now() - began) / LOOKUPS;

	daemon_check(QUEUES, "total", LOOKUPS);
	return cost;
}

static double lookup_peer(void)
{
	return prometheus_look_up(queues(), LOOKUPS);
}

ROW(40, lookup, "Look up by name and two labels, then add", .ours = lookup_ours, .peer_name = "prometheus-cpp",
    .peer = lookup_peer, .times = 3)

static double span_ours(void)
{
	attach();

	statd_span outer = statd_span_get("outer"), inner = statd_span_get("inner");
	int depth = 0, unbalanced = 0;

	statd_span_begin(outer, 0);

	double began = now();

	for (unsigned i = 0; i < TURNS; i++) {
		statd_span_begin(inner, i);
		BARRIER();
		statd_span_end(inner);
		BARRIER();
	}
	double cost = (now() - began) / TURNS;

	json_unpack(daemon_call("dump", json_pack("{s:b}", "detail", true)), "{s:[{s:[{s:i,s:i}]}]}", "processes",
	            "threads", "depth", &depth, "unbalanced", &unbalanced);
	REQUIRE(depth == 1 && unbalanced == 0);
	return cost;
}

ROW(50, span, "Begin and end a span, not recording", .ours = span_ours, .peer_name = "atomic add", .peer = atomic_alone,
    .times = 1)
