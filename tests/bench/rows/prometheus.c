/* Prometheus text. Ours is a whole scrape over loopback; the peer only collects and serializes in its own process. */
#include <netinet/in.h>
#include <string.h>

#include "tests/bench/bench.h"
#include "tests/bench/rows/prometheus_text.h"

#define REQUEST_LINE "GET /metrics HTTP/1.0\r\n\r\n"

static void fill(void)
{
	for (unsigned queue = 0; queue < SCRAPED_QUEUES; queue++) {
		json_t *counters = json_object();

		for (unsigned family = 0; family < SCRAPED_FAMILIES; family++) {
			char name[32];

			snprintf(name, sizeof(name), "queue.event%u", family);
			json_object_set_new(counters, name, json_integer(SCRAPED_VALUE));
		}
		daemon_call("push", json_pack("{sos{ssso}}", "counters", counters, "labels", "device", "0", "queue",
		                              json_sprintf("q%u", queue)));
	}
}

static void check(char *text)
{
	size_t count = 0;

	for (const char *line; (line = strsep(&text, "\n"));)
		count += strncmp(line, "queue_event", strlen("queue_event")) == 0 &&
		         strtol(strrchr(line, ' '), nullptr, 10) == SCRAPED_VALUE;
	REQUIRE(count == SCRAPED_FAMILIES * SCRAPED_QUEUES);
}

static double scrape_ours(void)
{
	static char text[32 * MIB];
	size_t size = 0;

	daemon_start("--metrics 127.0.0.1:0");
	fill();
	memset(text, 0, sizeof(text));

	uint16_t port = (uint16_t)number_from("sed -n 's|.*:\\([0-9]*\\)/metrics$|\\1|p' statd.log");
	struct sockaddr_in address = { AF_INET, htons(port), { htonl(INADDR_LOOPBACK) }, {} };
	int fd = socket(AF_INET, SOCK_STREAM, 0);
	double began = now();

	REQUIRE(connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0);
	send_all(fd, REQUEST_LINE, strlen(REQUEST_LINE));
	for (ssize_t got; (got = read(fd, text + size, sizeof(text) - 1 - size)) > 0;)
		size += (size_t)got;

	double cost = now() - began;

	check(text);
	return cost;
}

ROW(135, scrape, "Prometheus text of 100,000 series", .ours = scrape_ours, .peer_name = "prometheus-cpp",
    .peer = prometheus_serialize, .times = 5)
