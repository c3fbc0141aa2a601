/* What the daemon costs while it only holds figures. */
#include <sys/wait.h>

#include "tests/bench/bench.h"

#define COUNTERS 100000

static double rest_ours(void)
{
	return rss_of(daemon_start(""));
}

static double rest_peer(void)
{
	return rss_of(redis_start(""));
}

ROW(150, rest, "RSS at rest", BYTES, rest_ours, "Redis", rest_peer, .times = 2)

static double wakeups_of(pid_t server)
{
	double before = status_field(server, "task/*", "voluntary_ctxt_switches"), began = now();

	sleep(1);
	return (status_field(server, "task/*", "voluntary_ctxt_switches") - before) * SECOND / (now() - began);
}

/* The intervals are short, so that any timer left running shows within the second. */
static double wakeups_ours(void)
{
	pid_t daemon = daemon_start("--sample-interval 100ms --period 100ms --summary-interval 100ms");

	waitpid(spawn("counting 10 1"), nullptr, 0);
	daemon_check(10, "total", 10);
	sleep(2);
	return wakeups_of(daemon);
}

static double wakeups_peer(void)
{
	return wakeups_of(redis_start(""));
}

ROW(160, wakeups, "Wake-ups once the last process has ended", PER_SECOND, wakeups_ours, "Redis", wakeups_peer,
    .at_most = 0)

/* It is measured after a dump and a few periods, so that nothing the daemon builds late is left out. */
static double memory_ours(void)
{
	pid_t daemon = daemon_start("--period 100ms");
	double before = rss_of(daemon);

	daemon_fill(COUNTERS);
	daemon_check(COUNTERS, "total", COUNTERS);
	sleep(1);
	return rss_of(daemon) - before;
}

static double memory_peer(void)
{
	pid_t redis = redis_start("");
	double before = rss_of(redis);

	waitpid(spawn("awk 'BEGIN { for (i = 0; i < %d; i++) printf \"INCRBY %s 1\\r\\n\", i }' | "
	              "redis-cli -s " REDIS_SOCKET " --pipe >/dev/null",
	              COUNTERS, COUNTER_NAME),
	        nullptr, 0);

	double more = rss_of(redis) - before;

	redis_check(COUNTERS);
	return more;
}

ROW(170, memory, "RSS that 100,000 pushed counters add", BYTES, memory_ours, "Redis", memory_peer, .times = 1)
