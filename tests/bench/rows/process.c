/* Whole processes that use libstatd, from exec to exit. */
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include "tests/bench/bench.h"

#define STARTS 200

/* Runs one of programs/ until it exits or stops. */
static pid_t run(char *program, char *series, char *turns, char *stop)
{
	pid_t child;
	int status;

	REQUIRE(posix_spawnp(&child, program, nullptr, nullptr, (char *[]){ program, series, turns, stop, nullptr },
	                     environ) == 0);
	REQUIRE(waitpid(child, &status, WUNTRACED) == child && (stop ? WIFSTOPPED(status) : status == 0));
	return child;
}

static double job(void)
{
	const unsigned adds = 10000000;

	daemon_start("");

	double began = now();

	run("counting", "1000", "10000", nullptr);
	daemon_check(1000, "total", adds);
	return (now() - began) / adds;
}

ROW(60, job, "Start a process, add 10,000,000 times over 1,000 series, dump; each add", .ours = job,
    .peer_name = "Redis", .peer = redis_pipelined, .times = 100)

static double lifetime(char *program)
{
	double times[STARTS];

	for (int i = 0; i < STARTS; i++) {
		double began = now();

		run(program, "10", "1", nullptr);
		times[i] = now() - began;
	}
	return quantile(times, STARTS, 0.5);
}

static double start_time(void)
{
	daemon_start("");

	double bare = lifetime("bare"), counting = lifetime("counting");

	daemon_check(10, "total", 10 * STARTS);
	return counting - bare;
}

ROW(70, start_time, "Time that libstatd adds to a process with 10 series", .ours = start_time, .at_most = MILLISECOND)

/* Pages of files are left out: all processes share them. */
static double own_memory(char *program)
{
	pid_t child = run(program, "10", "1", "stop");
	double bytes = status_field(child, ".", "Rss(Anon|Shmem)") * KIB;

	REQUIRE(kill(child, SIGCONT) == 0 && waitpid(child, nullptr, 0) == child);
	return bytes;
}

static double start_memory(void)
{
	daemon_start("");

	double more = own_memory("counting") - own_memory("bare");

	daemon_check(10, "total", 10);
	return more;
}

ROW(80, start_memory, "Memory that libstatd adds to that process", BYTES, start_memory, .at_most = 256 * KIB)
