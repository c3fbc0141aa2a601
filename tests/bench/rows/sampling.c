/* Processor time for one sample of one process's memory. */
#include <stdio.h>

#include "tests/bench/bench.h"

#define PROCESSES 1000
#define INTERVAL_MS "25" /* for both sides, since what stays in the caches between rounds decides much */

/* Their pids are also left in the file "pids". */
static const pid_t *start_sleepers(void)
{
	static pid_t pids[PROCESSES];
	FILE *list = fopen("pids", "we");

	REQUIRE(list);
	for (int i = 0; i < PROCESSES; i++) {
		pids[i] = spawn("exec sleep 600");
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

static double sampling_ours(void)
{
	const pid_t *pids = start_sleepers();
	clockid_t processor;

	REQUIRE(clock_getcpuclockid(daemon_start("--sample-interval " INTERVAL_MS "ms"), &processor) == 0);
	for (int i = 0; i < PROCESSES; i++)
		daemon_call("track",
		            json_pack("{s:i,s:s}", "pid", pids[i], "app", i < PROCESSES - 1 ? "sleeper" : "last"));
	REQUIRE(json_array_size(json_object_get(daemon_call("dump", json_object()), "processes")) == PROCESSES);

	int before = samples();
	uint64_t began = clock_ns(processor);

	sleep(2);

	uint64_t spent = clock_ns(processor) - began;
	int rounds = samples() - before;

	REQUIRE(rounds > 0);
	return (double)spent / rounds / PROCESSES;
}

static double sampling_peer(void)
{
	start_sleepers();
	return number_from("/usr/bin/python3 -c '\n"
	                   "import psutil, time\n"
	                   "processes = [psutil.Process(int(pid)) for pid in open(\"pids\")]\n"
	                   "interval, rounds, began = " INTERVAL_MS " / 1000, 40, time.process_time_ns()\n"
	                   "for _ in range(rounds):\n"
	                   "    time.sleep(-time.monotonic() %% interval)\n"
	                   "    for process in processes:\n"
	                   "        process.memory_info()\n"
	                   "print((time.process_time_ns() - began) / rounds / len(processes))'");
}

ROW(140, sampling, "Sample one of 1,000 processes", .ours = sampling_ours, .peer_name = "psutil", .peer = sampling_peer,
    .times = 4)
