/* How long `status` takes while another client keeps the daemon busy. */
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/socket.h>

#include "proto/limits.h"
#include "tests/bench/bench.h"

#define REQUESTS 1000
#define PACE (2.0 * MILLISECOND)
#define DUMPED 1000000

static bool finished;

static size_t count_replies(int fd)
{
	char buffer[64 * KIB];
	ssize_t got = recv(fd, buffer, sizeof(buffer), 0);
	size_t count = 0;

	REQUIRE(got > 0);
	while (got--)
		count += buffer[got] == '\n';
	return count;
}

/* Requests go out on a schedule and are timed from when they were due. A client that waited for each reply would
 * count a long hold only once. */
static double status_p99(int fd)
{
	static const char request[] = REQUEST("status", "{}");
	double waits[REQUESTS], began = now();

	for (size_t sent = 0, answered = 0; answered < REQUESTS;) {
		double until_due = sent < REQUESTS ? began + (double)sent * PACE - now() : PACE;
		struct pollfd events = { fd, until_due > 0 ? POLLIN : POLLIN | POLLOUT, 0 };

		ppoll(&events, 1, until_due > 0 ? &(struct timespec){ .tv_nsec = (long)until_due } : nullptr, nullptr);
		if (events.revents & POLLOUT) {
			send_all(fd, request, strlen(request));
			sent++;
		}
		for (size_t count = events.revents & POLLIN ? count_replies(fd) : 0; count; count--, answered++)
			waits[answered] = now() - (began + (double)answered * PACE);
	}
	return quantile(waits, REQUESTS, 0.99);
}

static double status_beside(void *(*load)(void *), void *context)
{
	int fd = connect_to(SOCKET);
	pthread_t thread;

	REQUIRE(pthread_create(&thread, nullptr, load, context) == 0);

	double p99 = status_p99(fd);

	__atomic_store_n(&finished, true, __ATOMIC_RELAXED);
	pthread_join(thread, nullptr);
	return p99;
}

static void *dump_again_and_again(void *unused)
{
	static const char request[] = REQUEST("dump", "{}");
	int fd = connect_to(SOCKET);

	while (!__atomic_load_n(&finished, __ATOMIC_RELAXED)) {
		send_all(fd, request, strlen(request));
		REQUIRE(skip_line(fd) > DUMPED);
	}
	return unused;
}

static double status_beside_dumps(void)
{
	daemon_start("--period 1s");
	daemon_fill(DUMPED);

	double p99 = status_beside(dump_again_and_again, nullptr);

	daemon_check(DUMPED, "total", DUMPED);
	return p99;
}

ROW(180, status_dump, "p99 of `status` beside dumps of 1,000,000 series", .ours = status_beside_dumps,
    .at_most = 20 * MILLISECOND)

static void *flood(void *added)
{
	struct messages messages = messages_adding(REQUEST_ITEMS_MAX, REQUEST_ITEMS_MAX, nullptr);
	int fd = connect_to(SOCKET);

	while (!__atomic_load_n(&finished, __ATOMIC_RELAXED)) {
		send_all(fd, messages.bytes, messages.size);
		*(uint64_t *)added += REQUEST_ITEMS_MAX;
	}
	daemon_sync(fd);
	return nullptr;
}

static double status_beside_flood(void)
{
	uint64_t added = 0;

	daemon_start("");

	double p99 = status_beside(flood, &added);

	daemon_check(REQUEST_ITEMS_MAX, "total", added);
	return p99;
}

ROW(190, status_flood, "p99 of `status` beside a flood of the largest pushes", .ours = status_beside_flood,
    .at_most = 20 * MILLISECOND)
