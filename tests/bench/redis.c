/* A Redis of the measurement's own. */
#include <string.h>

#include "tests/bench/bench.h"

#define PIPELINED 2000000

pid_t redis_start(const char *options)
{
	static const char ping[] = "PING\r\n";
	pid_t redis =
		spawn("exec redis-server --port 0 --unixsocket " REDIS_SOCKET " --save '' %s >redis.log", options);
	AUTO(drop_fd) int fd = connect_to(REDIS_SOCKET);

	send_all(fd, ping, strlen(ping));
	skip_line(fd);
	return redis;
}

void redis_check(uint64_t sum)
{
	REQUIRE((uint64_t)number_from(
			"redis-cli -s " REDIS_SOCKET " EVAL \"local sum = 0 "
			"for _, key in ipairs(redis.call('KEYS', '*')) do sum = sum + redis.call('GET', key) "
			"end return sum\" 0") == sum);
}

double redis_pipelined(void)
{
	redis_start("");

	double rate = number_from("redis-benchmark -s " REDIS_SOCKET " -c 4 -P 1000 -r 1000 -n %d --csv "
	                          "INCRBY counter:__rand_int__ 1 | tail -n 1 | cut -d '\"' -f 4",
	                          PIPELINED);

	redis_check(PIPELINED);
	return SECOND / rate;
}
