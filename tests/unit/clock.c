/* Clocks that are stepped or shifted, each for one process of the test's own. */
#include <sched.h>
#include <signal.h>
#include <statd.h>

#include "tests/system/support/children.h"

#define DAY 86400L
#define PERIOD "--period 200ms"

static const long steps[] = { DAY, -DAY };

static pid_t start(void)
{
	preload("stepped_clock");
	return daemon_start(PERIOD);
}

static void step_clock(long seconds)
{
	ck_assert(symlink(format("%ld", seconds), "next-step") == 0 && rename("next-step", "clock-step") == 0);

	int64_t ahead = integer_at(ask("dump", "{'parts':[]}"), "at") - (int64_t)clock_ns(CLOCK_REALTIME);

	ck_assert_int_lt(labs(ahead / (int64_t)SECOND - seconds), DAY / 2);
}

static void pass_samples(pid_t pid)
{
	int64_t samples = integer_at(process_of(pid), "memory/rss/samples");

	WAIT_UNTIL(integer_at(process_of(pid), "memory/rss/samples") > samples + 2);
}

static void beat_and_linger(void)
{
	statd_counter_add(statd_counter_get("jobs", nullptr), 1);
	statd_heartbeat_beat(statd_heartbeat_get("loop", 3600 * SECOND));
	child_linger();
}

static void assert_healthy(size_t processes)
{
	json_t *dump = ask("dump", "{'all':true}");

	ck_assert_uint_eq(length_at(dump, "findings"), 0);
	ck_assert_uint_eq(length_at(dump, "processes"), processes);
	for (size_t i = 0; i < processes; i++) {
		ck_assert_str_eq(string_at(dump, format("processes/%zu/state", i)), "running");
		ck_assert_str_eq(string_at(dump, format("processes/%zu/memory/rss/state", i)), "ok");
	}
}

START_TEST(a_step_raises_no_stall_and_hides_none)
{
	start();

	pid_t library = child_run(beat_and_linger);
	struct worker worker = worker_start("trainer");

	call(worker.connection, "heartbeat.beat", "{'name':'loop','timeout_ns':3600e9}");
	WAIT_UNTIL(total_of("jobs") == 1 && at(process_of(library), "heartbeats/state=ok"));
	for (size_t i = 0; i < LENGTH(steps); i++) {
		step_clock(steps[i]);
		pass_samples(library);
		assert_healthy(2);
	}

	call(worker.connection, "heartbeat.beat", "{'name':'loop','timeout_ns':1e8}");
	step_clock(-2 * DAY);
	WAIT_UNTIL(json_array_size(findings_of("stall")) == 1);
	step_clock(-3 * DAY);
	call(worker.connection, "heartbeat.idle", "{'name':'loop'}");

	json_t *stall = at(findings_of("stall"), "0");

	ck_assert_int_ge(integer_at(stall, "resolved_at"), integer_at(stall, "at"));
}
END_TEST

START_TEST(a_step_makes_no_process_another)
{
	pid_t daemon = start(), library = child_run(beat_and_linger);

	WAIT_UNTIL(total_of("jobs") == 1);
	for (size_t i = 0; i < LENGTH(steps); i++) {
		struct worker worker = worker_start(nullptr);

		call(worker.connection, "status", "{}");
		step_clock(steps[i]);
		call(worker.connection, "hello", "{}");
		ask("track", "{'pid':%d}", library);
		daemon_stop(daemon, SIGKILL);
		daemon = start();
		pass_samples(library);
		pass_samples(worker.pid);
		assert_healthy(2 + i);
		ck_assert_int_eq(total_of("jobs"), 1);
	}
}
END_TEST

/* A period lasts from 200 ms to as long as a test may take, and not a day more or less. */
static bool shows_a_true_rate(void)
{
	ask("push", "{'counters':{'jobs':1}}");

	json_t *counter = at(ask("dump", "{}"), "series/0");
	double increase = json_number_value(at(counter, "increase")), rate = json_number_value(at(counter, "rate"));

	ck_assert_double_le(rate, increase / 0.1);
	ck_assert_double_ge(rate, increase / 600);
	return increase > 0;
}

START_TEST(a_step_makes_no_rate_wrong)
{
	start();
	WAIT_UNTIL(shows_a_true_rate());
	for (size_t i = 0; i < LENGTH(steps); i++) {
		step_clock(steps[i]);
		for (uint64_t began = clock_ns(CLOCK_MONOTONIC); clock_ns(CLOCK_MONOTONIC) - began < SECOND / 2;)
			WAIT_UNTIL((usleep(10000), shows_a_true_rate()));
	}
	ck_assert_int_lt(integer_at(ask("status", "{}"), "uptime_ns"), 600 * SECOND);
}
END_TEST

/* As in a container that was restored on another host. Only root can make the namespace. */
START_TEST(a_client_may_have_another_boot_time)
{
	pid_t daemon = daemon_start(PERIOD);
	uint64_t before = clock_ns(CLOCK_REALTIME);

	if (unshare(CLONE_NEWTIME) < 0)
		return;
	file_write("/proc/self/timens_offsets", format("boottime %ld 0\nmonotonic %ld 0\n", DAY, DAY));

	pid_t library = child_run(beat_and_linger);

	WAIT_UNTIL(total_of("jobs") == 1 && at(process_of(library), "heartbeats/state=ok"));
	pass_samples(library);
	assert_healthy(1);
	ck_assert_int_lt(labs(integer_at(process_of(library), "started_at") - (int64_t)before), 600 * SECOND);
	kill(library, SIGKILL);
	process_ended(library);
	ck_assert_int_eq(total_of("jobs"), 1);
	daemon_stop(daemon, SIGTERM);
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("clock", a_step_raises_no_stall_and_hides_none, a_step_makes_no_process_another,
	                a_step_makes_no_rate_wrong, a_client_may_have_another_boot_time);
}
