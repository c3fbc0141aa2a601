/* Processor time for one sample of one process's memory. */
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>

#include "tests/bench/bench.h"

#define PROCESSES 1000
#define INTERVAL_MS "100" /* for both sides, since what stays in the caches between rounds decides much */

/* An active one runs between any two samples. */
static pid_t start_process(bool active)
{
	pid_t child = fork();

	REQUIRE(child >= 0);
	if (child)
		return child;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	for (;;)
		active ? usleep(90000) : pause();
}

/* Their pids are also left in the file "pids". */
static const pid_t *start_processes(bool active)
{
	static pid_t pids[PROCESSES];
	FILE *list = fopen("pids", "we");

	REQUIRE(list);
	for (int i = 0; i < PROCESSES; i++) {
		pids[i] = start_process(active);
		fprintf(list, "%d\n", pids[i]);
	}
	REQUIRE(fclose(list) == 0);
	return pids;
}

/* Of the last process, which has an app of its own, so that asking costs little. */
static int samples(void)
{
	int count = 0;

	REQUIRE(json_unpack(daemon_call("dump", json_pack("{s:s}", "app", "last")), "{s:[{s:{s:{s:i}}}]}", "processes",
	                    "memory", "rss", "samples", &count) == 0);
	return count;
}

static double sampling_ours(bool active)
{
	const pid_t *pids = start_processes(active);
	clockid_t processor;

	REQUIRE(clock_getcpuclockid(daemon_start("--sample-interval " INTERVAL_MS "ms"), &processor) == 0);
	for (int i = 0; i < PROCESSES; i++)
		daemon_call("track",
		            json_pack("{s:i,s:s}", "pid", pids[i], "app", i < PROCESSES - 1 ? "other" : "last"));
	REQUIRE(json_array_size(json_object_get(daemon_call("dump", json_object()), "processes")) == PROCESSES);

	/* The first samples also name and store a process, which the peer does before its clock starts. */
	while (samples() < 6)
		usleep(50000);

	int before = samples();
	uint64_t began = clock_ns(processor);

	sleep(2);

	uint64_t spent = clock_ns(processor) - began;
	int rounds = samples() - before;

	REQUIRE(rounds > 0);
	return (double)spent / rounds / PROCESSES;
}

static double sampling_peer(bool active)
{
	start_processes(active);
	return number_from("/usr/bin/python3 -c '\n"
	                   "import psutil, time\n"
	                   "processes = [psutil.Process(int(pid)) for pid in open(\"pids\")]\n"
	                   "interval, rounds, began = " INTERVAL_MS " / 1000, 10, time.process_time_ns()\n"
	                   "for _ in range(rounds):\n"
	                   "    time.sleep(-time.monotonic() %% interval)\n"
	                   "    for process in processes:\n"
	                   "        process.memory_info()\n"
	                   "print((time.process_time_ns() - began) / rounds / len(processes))'");
}

static double idle_ours(void)
{
	return sampling_ours(false);
}

static double idle_peer(void)
{
	return sampling_peer(false);
}

static double active_ours(void)
{
	return sampling_ours(true);
}

static double active_peer(void)
{
	return sampling_peer(true);
}

ROW(140, sample_idle, "Sample one of 1,000 sleeping processes", NANOSECONDS, idle_ours, "psutil", idle_peer, .times = 4)
ROW(141, sample_active, "Sample one of 1,000 active processes", NANOSECONDS, active_ours, "psutil", active_peer,
    .times = 4)
