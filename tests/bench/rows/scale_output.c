/* Dumps and scrapes of a model of two sizes. */
#include <string.h>

#include "tests/bench/bench.h"

#define LARGE 500000
#define SMALL (LARGE / 10)
#define OWN_SERIES 100

/* The best of a few, since the small size is over in a moment. The reply must have at least so many bytes. */
static double reply_time(const char *request, size_t size)
{
	AUTO(drop_fd) int fd = connect_to(SOCKET);
	double times[3];

	for (size_t i = 0; i < LENGTH(times); i++) {
		double began = now();

		send_all(fd, request, strlen(request));
		REQUIRE(skip_line(fd) >= size);
		times[i] = now() - began;
	}
	return quantile(times, LENGTH(times), 0);
}

static double scrape_names(unsigned count)
{
	daemon_start("");
	daemon_fill(count);

	double cost = reply_time(REQUEST("metrics", "{}"), 100 * (size_t)count) / count;

	daemon_check(count, "total", count);
	return cost;
}

static double scrape_many_names(void)
{
	return scrape_names(LARGE);
}

static double scrape_fewer_names(void)
{
	return scrape_names(SMALL);
}

ROW(380, scale_scrape, "Prometheus text, a series among 500,000 names", .ours = scrape_many_names,
    .peer_name = "among 50,000", .peer = scrape_fewer_names, .times = 0.5)

static double dump_series(unsigned count)
{
	daemon_start("");
	daemon_fill(count);

	double cost = reply_time(REQUEST("dump", "{}"), 100 * (size_t)count) / count;

	daemon_check(count, "total", count);
	return cost;
}

static double dump_many_series(void)
{
	return dump_series(LARGE);
}

static double dump_fewer_series(void)
{
	return dump_series(SMALL);
}

ROW(382, scale_dump, "JSON dump, a series among 500,000", .ours = dump_many_series, .peer_name = "among 50,000",
    .peer = dump_fewer_series, .times = 0.5)

static double dump_process(unsigned others)
{
	struct messages own = messages_adding(OWN_SERIES, OWN_SERIES, NULL);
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

	double cost = reply_time(request, 100 * (size_t)OWN_SERIES);
	json_t *series = json_object_get(daemon_call("dump", json_pack("{si}", "pid", getpid())), "series");

	REQUIRE(json_array_size(series) == OWN_SERIES);
	for (size_t i = 0; i < OWN_SERIES; i++)
		REQUIRE(json_integer_value(json_object_get(json_array_get(series, i), "total")) == 1);
	return cost;
}

static double dump_process_among_many(void)
{
	return dump_process(LARGE);
}

static double dump_process_among_fewer(void)
{
	return dump_process(SMALL);
}

ROW(384, scale_dump_pid, "Dump of one process's 100 series, beside 500,000 others", .ours = dump_process_among_many,
    .peer_name = "beside 50,000", .peer = dump_process_among_fewer, .times = 0.5)
