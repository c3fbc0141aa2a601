/* What the daemon gets right while programs and processes replace each other. */
#include "tests/programs/client.h"

static void count_once(void)
{
	count("first", 1);
}

static void count_for_ever(void)
{
	for (;;) {
		count("second", 1);
		usleep(1000);
	}
}

START_TEST(periods_go_on_for_a_job_that_follows_another)
{
	daemon_start("--sample-interval 1h --period 10ms");
	process_ended(client_run(count_once));

	/* Several periods end while nothing is tracked, and before the next sample is due. */
	uint64_t idle_until = clock_ns(CLOCK_MONOTONIC) + 50 * MILLISECOND;

	WAIT_UNTIL(clock_ns(CLOCK_MONOTONIC) > idle_until);
	client_start(count_for_ever);
	WAIT_UNTIL(total_of("second") > 0);

	/* With no query to prompt it, only the end of a period reads the segment and stores the count. */
	json_int_t stored = integer_at(ask("status", "{}"), "store/size");

	for (int round = 0; round < 3; round++) {
		WAIT_UNTIL(integer_at(ask("status", "{}"), "store/size") > stored);
		stored = integer_at(ask("status", "{}"), "store/size");
	}
}
END_TEST

static void beat_and_exec(void)
{
	statd_heartbeat_beat(statd_heartbeat_get("loop", 300 * MILLISECOND));
	execlp("sleep", "sleep", "600", nullptr);
}

START_TEST(a_heartbeat_ends_with_its_program)
{
	daemon_start("--sample-interval 100ms");

	pid_t child = client_start(beat_and_exec);

	WAIT_UNTIL(length_at(ask("dump", "{'parts':['processes']}"), "processes") == 1);
	WAIT_UNTIL(integer_at(ask("dump", "{'parts':['processes']}"), "processes/0/memory/rss/samples") > 8);
	ck_assert_uint_eq(length_at(process_of(child), "heartbeats"), 0);
	ck_assert_uint_eq(finding_count("stall"), 0);
}
END_TEST

static void count_widely(void)
{
	count_many("wide", 30000);
}

START_TEST(forget_takes_all_of_a_job_that_has_just_ended)
{
	daemon_start("");
	client_run(count_widely);
	ck_assert_int_eq(integer_at(ask("forget", "{'match':'*'}"), "series"), 30000);
	ck_assert_uint_eq(length_at(ask("dump", "{}"), "series"), 0);
}
END_TEST

START_TEST(each_process_answers_for_its_own_losses)
{
	daemon_start("");

	struct worker workers[] = { worker_start("a"), worker_start("b") };

	for (size_t round = 0; round < 4; round++) {
		notify(workers[round % 2].connection, "nonsense", "{}");
		call(workers[round % 2].connection, "status", "{}");
	}
	for (size_t i = 0; i < LENGTH(workers); i++)
		ck_assert_int_eq(integer_at(ask("dump", "{'pid':%d}", workers[i].pid), "findings/kind=dropped/count"),
		                 2);
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("lib_turnover", periods_go_on_for_a_job_that_follows_another, a_heartbeat_ends_with_its_program,
	                forget_takes_all_of_a_job_that_has_just_ended, each_process_answers_for_its_own_losses);
}
