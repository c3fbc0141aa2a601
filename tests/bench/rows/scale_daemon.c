/* The daemon's processor time an item at a large size, against its own at a tenth of that. */
#include <signal.h>
#include <statd.h>
#include <stdio.h>
#include <sys/wait.h>

#include "tests/bench/bench.h"

#define OWN_SERIES 100
#define HISTORY 12000 /* more than the store keeps of one user's processes that end well */

static double processor_time(pid_t pid)
{
	clockid_t clock;

	REQUIRE(clock_getcpuclockid(pid, &clock) == 0);
	return (double)clock_ns(clock);
}

static double push_cost(unsigned count)
{
	pid_t daemon = daemon_start("");
	double began = processor_time(daemon);

	daemon_fill(count);
	daemon_fill(count);

	double cost = (processor_time(daemon) - began) / count;

	daemon_check(count, "total", 2 * (uint64_t)count);
	return cost;
}

static double restart_cost(unsigned count)
{
	pid_t daemon = daemon_start("");

	daemon_fill(count);
	REQUIRE(kill(daemon, SIGKILL) == 0 && waitpid(daemon, nullptr, 0) == daemon);

	double cost = processor_time(daemon_start("")) / count;

	daemon_check(count, "total", count);
	return cost;
}

/* It ends when `gate` does, or at once if that is -1. */
static void start_worker(int gate, int gate_keeper)
{
	pid_t child = fork();
	char name[32];

	REQUIRE(child >= 0);
	if (child)
		return;
	close(gate_keeper);
	for (unsigned i = 0; i < OWN_SERIES; i++) {
		snprintf(name, sizeof(name), COUNTER_NAME, i);
		statd_counter_add(statd_counter_get(name, nullptr), 1);
	}
	exit(read(gate, name, 1) > 0);
}

static void await_processes(unsigned count)
{
	for (int used = -1; used != (int)count; usleep(10000))
		json_unpack(daemon_call("status", json_object()), "{s:{s:{s:i}}}", "limits", "processes", "used",
		            &used);
}

static double lives_cost(unsigned count)
{
	pid_t daemon = daemon_start("");
	double began = processor_time(daemon);
	int gate[2];

	REQUIRE(pipe(gate) == 0);
	for (unsigned i = 0; i < count; i++)
		start_worker(gate[0], gate[1]);
	await_processes(count);
	close(gate[1]);
	await_processes(0);

	double cost = (processor_time(daemon) - began) / count;

	daemon_check(OWN_SERIES, "total", (uint64_t)count * OWN_SERIES);
	return cost;
}

static void churn(unsigned count)
{
	for (unsigned i = 0; i < count; i++) {
		start_worker(-1, -1);
		wait(nullptr);
	}
	await_processes(0);
}

static double turnover_cost(unsigned history)
{
	const unsigned count = 500;
	pid_t daemon = daemon_start("");

	churn(history);

	double began = processor_time(daemon);

	churn(count);

	double cost = (processor_time(daemon) - began) / count;

	daemon_check(OWN_SERIES, "total", (uint64_t)(history + count) * OWN_SERIES);
	return cost;
}

SCALE_ROW(300, scale_push, "Push each of 1,000,000 new counters twice", push_cost, 1000000)
SCALE_ROW(301, scale_restart, "Start after a SIGKILL; each of 1,000,000 counters", restart_cost, 1000000)
SCALE_ROW(302, scale_lives, "Attach and fold each of 2,000 processes that live at once", lives_cost, 2000)
SCALE_ROW(303, scale_history, "Attach and fold a process after 12,000 others", turnover_cost, HISTORY)
