/* statctl, from exec to exit. */
#include "tests/bench/bench.h"

#define STARTS 100
#define ATTACHED_RUNS 10

static double table_cost(unsigned count)
{
	daemon_start("");
	daemon_fill(count);

	double began = now();

	REQUIRE(number_from("statctl dump >table && echo 0") == 0);

	double cost = (now() - began) / count;

	REQUIRE(number_from("awk '/^counter:/ { sum += $(NF - 1) } END { print sum }' table") == count);
	return cost;
}

SCALE_ROW(340, scale_table, "`statctl dump` as a table of 200,000 counters; each", table_cost, 200000)

/* The mean time of one of `count` runs of a line of sh. */
static double loop_cost(unsigned count, const char *line)
{
	double began = now();

	REQUIRE(number_from("for i in $(seq %u); do %s >/dev/null 2>&1 || exit; done; echo $i", count, line) == count);
	return (now() - began) / count;
}

static double attach_cost(unsigned series)
{
	daemon_start("");
	daemon_fill(series);

	double cost = loop_cost(ATTACHED_RUNS, "statctl run --attach true");

	REQUIRE(number_from("statctl ps --all --app true --format csv | grep -c ,exited,") == ATTACHED_RUNS);
	return cost;
}

SCALE_ROW(345, scale_attach, "`statctl run --attach true` on a daemon with 200,000 series", attach_cost, 200000)

static double add_ours(void)
{
	daemon_start("");

	double cost = loop_cost(STARTS, "statctl add jobs.done");

	daemon_check(1, "total", STARTS);
	return cost;
}

static double add_redis(void)
{
	redis_start("");

	double cost = loop_cost(STARTS, "redis-cli -s " REDIS_SOCKET " incr jobs.done");

	redis_check(STARTS);
	return cost;
}

ROW(350, shell_add, "`statctl add` in a shell loop", .ours = add_ours, .peer_name = "redis-cli incr", .peer = add_redis,
    .times = 1)
