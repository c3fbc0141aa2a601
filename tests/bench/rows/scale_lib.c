/* The library's cost an item at a large size, against its own at a tenth of that. */
#include <pthread.h>
#include <statd.h>
#include <stdio.h>

#include "proto/limits.h"
#include "tests/bench/bench.h"

#define SHARED_SERIES 100
#define THREADS_MAX 1000

static statd_counter counter_numbered(unsigned number)
{
	char name[32];

	snprintf(name, sizeof(name), COUNTER_NAME, number);
	return statd_counter_get(name, nullptr);
}

static double series_cost(unsigned count)
{
	uint64_t sum = 0;
	double began = now();

	for (unsigned i = 0; i < count; i++)
		statd_counter_add(counter_numbered(i), 1);

	double cost = (now() - began) / count;

	for (unsigned i = 0; i < count; i++)
		sum += statd_counter_value(counter_numbered(i));
	REQUIRE(sum == count);
	return cost;
}

static void *add_and_wait(void *barrier)
{
	for (unsigned i = 0; i < SHARED_SERIES; i++)
		statd_counter_add(counter_numbered(i), 1);
	pthread_barrier_wait(barrier);
	return nullptr;
}

static double threads_cost(unsigned count)
{
	pthread_t threads[THREADS_MAX];
	pthread_barrier_t barrier;

	daemon_start("");
	REQUIRE(statd_init(nullptr) == 0 && pthread_barrier_init(&barrier, nullptr, count) == 0);

	double began = now();

	for (unsigned i = 0; i < count; i++)
		REQUIRE(pthread_create(&threads[i], nullptr, add_and_wait, &barrier) == 0);
	for (unsigned i = 0; i < count; i++)
		pthread_join(threads[i], nullptr);

	double cost = (now() - began) / count;

	daemon_check(SHARED_SERIES, "total", (uint64_t)count * SHARED_SERIES);
	return cost;
}

static float values[WATCHES_MAX][64];

static const char *watch_name(char name[32], unsigned number)
{
	snprintf(name, 32, "model.layers.%u.weight", number);
	return name;
}

static void watch_numbered(unsigned number)
{
	const statd_tensor tensor = { .data = values[number], .size = sizeof(values[number]), .dtype = STATD_F32 };

	REQUIRE(statd_watch(watch_name((char[32]){}, number), &tensor, STATD_FROZEN) == 0);
}

static double watches_cost(unsigned count)
{
	double began = now();

	for (unsigned i = 0; i < count; i++)
		watch_numbered(i);
	REQUIRE(statd_op_begin("stomper") == 0);
	for (unsigned i = 0; i < count; i++)
		values[i][0]++;
	REQUIRE(statd_op_end(nullptr, 0) == (int)count);
	for (unsigned i = count; i--;)
		REQUIRE(statd_unwatch(watch_name((char[32]){}, i)) == 0);
	return (now() - began) / count;
}

static double waiting_cost(unsigned count)
{
	watch_numbered(0);
	REQUIRE(statd_op_begin("outer") == 0);

	double began = now();

	for (unsigned i = 0; i < count; i++) {
		REQUIRE(statd_op_begin("stomper") == 0);
		values[0][0]++;
		REQUIRE(statd_op_end(nullptr, 0) == 0);
	}
	REQUIRE(statd_op_end(nullptr, 0) == (int)count);
	return (now() - began) / count;
}

SCALE_ROW(320, scale_gets, "Get a new counter and add, of 1,000,000", series_cost, 1000000)
SCALE_ROW(321, scale_threads, "A thread that adds to 100 counters, of 1,000", threads_cost, THREADS_MAX)
SCALE_ROW(322, scale_watches, "Watch, stomp and unwatch a tensor, of 10,000", watches_cost, WATCHES_MAX)
SCALE_ROW(323, scale_stomps, "A stomp that waits for an outer op, of 10,000", waiting_cost, 10000)
