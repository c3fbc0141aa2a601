/* Dumps and scrapes of a model of two sizes. */
#include <math.h>
#include <string.h>

#include "tests/bench/bench.h"

#define SERIES 300000
#define OWN_SERIES 100

/* The best time, since the store may still be busy with the fill. The reply must have at least `size` bytes. */
static double reply_time(const char *request, size_t size, unsigned tries)
{
	AUTO(drop_fd) int fd = connect_to(SOCKET);
	double best = INFINITY;

	while (tries--) {
		double began = now();

		send_all(fd, request, strlen(request));
		REQUIRE(skip_line(fd) >= size);
		best = fmin(best, now() - began);
	}
	return best;
}

static double series_time(const char *request, unsigned count)
{
	daemon_start("");
	daemon_fill(count);

	double cost = reply_time(request, 100 * (size_t)count, 3) / count;

	daemon_check(count, "total", count);
	return cost;
}

static double scrape_time(unsigned count)
{
	return series_time(REQUEST("metrics", "{}"), count);
}

SCALE_ROW(380, scale_scrape, "Prometheus text, a series among 300,000 names", scrape_time, SERIES)

static double dump_time(unsigned count)
{
	return series_time(REQUEST("dump", "{}"), count);
}

SCALE_ROW(382, scale_dump, "JSON dump, a series among 300,000", dump_time, SERIES)

static double dump_process(unsigned others)
{
	struct messages own = messages_adding(OWN_SERIES, OWN_SERIES, nullptr);
	char request[128];

	daemon_start("");
	daemon_fill(others);

	int fd = connect_to(SOCKET);

	snprintf(request, sizeof(request), REQUEST("hello", "{}"));
	send_all(fd, request, strlen(request));
	skip_line(fd);
	send_all(fd, own.bytes, own.size);
	daemon_sync(fd);
	free(own.bytes);
	snprintf(request, sizeof(request), REQUEST("dump", "{\"pid\":%d}"), getpid());

	double cost = reply_time(request, 100 * (size_t)OWN_SERIES, 500);
	json_t *series = json_object_get(daemon_call("dump", json_pack("{si}", "pid", getpid())), "series");

	REQUIRE(json_array_size(series) == OWN_SERIES);
	for (size_t i = 0; i < OWN_SERIES; i++)
		REQUIRE(json_integer_value(json_object_get(json_array_get(series, i), "total")) == 1);
	return cost;
}

SCALE_ROW(384, scale_dump_pid, "Dump of one process's 100 series, beside 300,000 others", dump_process, SERIES)
