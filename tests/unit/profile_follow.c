/* Recordings that follow a process into its children, through new copies of its segment, and across a restart. */
#include "tests/trace/events.h"

static size_t recordings(void)
{
	return length_at(ask("profile.summary", "{}"), "recordings");
}

START_TEST(a_tree_records_its_members_from_when_they_are_found)
{
	daemon_start("");
	ask("track", "{'pid':%d,'descendants_only':true,'record':true}", getpid());

	struct worker worker = worker_start("script");
	pid_t silent = client_start(hang);

	notify(worker.connection, "span.begin", "{'name':'first'}");
	call(worker.connection, "span.end", "{'name':'first'}");
	ck_assert_int_eq(figure_of("first", "count"), 1);
	WAIT_UNTIL(recordings() == 2);
	ck_assert_uint_gt(trace_save(format("{'pid':%d}", silent)).count, 0);

	ask("untrack", "{'pid':%d}", getpid());
	worker_start("later");
	ck_assert_uint_eq(recordings(), 2);
}
END_TEST

static void lose_descriptors_and_go_on(void)
{
	setenv("STATD_PROFILE", "1", true);
	span_make("work", 1);
	REQUIRE(close_range(3, ~0U, 0) == 0);
	client_breakpoint();
	span_make("work", 2);
}

START_TEST(a_later_copy_of_a_segment_repeats_no_span)
{
	pid_t child = client_start(lose_descriptors_and_go_on);

	client_await_breakpoint();
	daemon_start("");
	WAIT_UNTIL(at(ask("dump", "{'detail':true}"), "processes/0/last_spans"));
	ck_assert_int_eq(figure_of("work", "count"), 1);
	client_resume();
	ck_assert_int_eq(child_wait(child), 0);
	process_ended(child);
	ck_assert_int_eq(figure_of("work", "count"), 2);
}
END_TEST

START_TEST(spans_that_nobody_wanted_are_not_lost_after_a_restart)
{
	pid_t daemon = daemon_start("");

	process_pause(daemon);
	for (int i = 0; i < 1500; i++)
		span_make("unwanted", 0);

	uint64_t shared = memory_of(getpid(), "RssShmem");

	kill(daemon, SIGCONT);
	WAIT_UNTIL(memory_of(getpid(), "RssShmem") < shared);
	ask("profile.start", "{}");
	daemon_stop(daemon, SIGKILL);
	span_make("work", 0);
	daemon_start("");
	WAIT_UNTIL(at(ask("dump", "{'detail':true}"), "processes/0/last_spans"));
	ck_assert_int_eq(figure_of("work", "count"), 1);
	ck_assert_int_eq(integer_at(ask("profile.summary", "{}"), "recordings/0/lost"), 0);
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("profile_follow", a_tree_records_its_members_from_when_they_are_found,
	                a_later_copy_of_a_segment_repeats_no_span,
	                spans_that_nobody_wanted_are_not_lost_after_a_restart);
}
