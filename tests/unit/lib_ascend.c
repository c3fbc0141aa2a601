/* The Ascend vocabulary from C++, and the example that uses it. */
#include <sys/wait.h>

#include "tests/programs/client.h"

static size_t count_of(const char *glob, const char *kind)
{
	json_t *all = at(ask("dump", "{'match':'%s'}", glob), "series"), *series;
	size_t i, found = 0;

	json_array_foreach(all, i, series)
		found += strcmp(string_at(series, "kind"), kind) == 0;
	return found;
}

static void exec_runtime(void)
{
	execl(built("programs/runtime"), "runtime", nullptr);
}

START_TEST(every_figure_of_the_runtime_arrives)
{
	daemon_start("");

	pid_t child = client_start(exec_runtime);

	ck_assert_int_eq(waitpid(child, nullptr, WUNTRACED), child);
	ck_assert_uint_eq(count_of("acl.*", "resource"), 47);
	ck_assert_uint_eq(count_of("queue.*", "counter"), 46);
	ck_assert_uint_eq(count_of("queue.*", "gauge"), 7);
	ck_assert_uint_eq(count_of("queue.*", "timer"), 2);
	ck_assert_uint_eq(count_of("entity.*", "counter"), 19);
	ck_assert_uint_eq(count_of("entity.*", "timer"), 2);

	ck_assert_int_eq(integer_at(series_of("acl.malloc_free"), "live_bytes"), 4096);
	ck_assert(json_is_false(at(series_of("acl.malloc_free"), "unpaired")));
	ck_assert(json_is_true(at(series_of("acl.set_reset_device"), "unpaired")));
	ck_assert(json_is_true(at(series_of("acl.record_reset_event"), "unpaired")));
	ck_assert_int_eq(total_of("queue.bind"), 1000 + 13);
	ck_assert_int_eq(total_of("queue.supply_recv_req_event"), 45);
	ck_assert_double_eq(json_number_value(at(series_of("queue.tags"), "value")), 3);
	ck_assert_int_eq(integer_at(series_of("queue.schedule_delay"), "sum_ns"), 1000);
	ck_assert_int_eq(total_of("entity.hccl_isend_full"), 3);
	ck_assert(json_equal(at(series_of("entity.body_completion_gap"), "labels"),
	                     parsed("{\"entity\":\"q17\",\"direction\":\"dst\"}")));

	json_t *process = process_of(child);

	ck_assert_int_eq(integer_at(process, "heartbeats/name=queue.enqueue_thread.3/timeout_ns"), 10 * SECOND);
	ck_assert(json_equal(at(process, format("threads/tid=%d/open_spans", child)), parsed("[\"hccl_trans_data\"]")));
}
END_TEST

/* Returns how many messages it says it moved. */
static int64_t run_example(const char *options)
{
	struct outcome outcome = shell("%s --messages 500 %s", built("examples/worker"), options);

	ck_assert_msg(outcome.status == 0, "%s", outcome.err);
	ASSERT_CONTAINS(outcome.out, "moved ");
	WAIT_UNTIL(length_at(ask("dump", "{}"), "processes") == 0);
	return strtoll(strstr(outcome.out, "moved ") + strlen("moved "), nullptr, 10);
}

START_TEST(the_example_counts_every_message_and_raises_nothing)
{
	daemon_start("");

	int64_t moved = run_example("--seconds 1");

	ck_assert_int_ge(moved, 2000);
	ck_assert_int_eq(total_of("queue.data_dequeue"), moved);
	ck_assert_int_eq(integer_at(series_of("acl.create_destroy_mbuf"), "released"), moved);
	ck_assert_uint_eq(length_at(ask("dump", "{}"), "findings"), 0);
}
END_TEST

START_TEST(the_example_leaks_when_told_to)
{
	daemon_start("");
	setenv("LSAN_OPTIONS", "detect_leaks=0", 1);
	ck_assert_int_eq(run_example("--leak --processes 3"), 3000);
	ck_assert_uint_eq(finding_count("leak"), 3);
	ck_assert_int_eq(integer_at(findings_of("leak"), "name=acl.create_destroy_mbuf/live"), 10);
}
END_TEST

START_TEST(the_example_refuses_a_bad_option)
{
	struct outcome outcome = shell("%s --pairs 65", built("examples/worker"));

	ck_assert_int_eq(outcome.status, 2);
	ASSERT_CONTAINS(outcome.err, "--pairs takes a whole number from 1 to 64");
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("lib_ascend", every_figure_of_the_runtime_arrives,
	                the_example_counts_every_message_and_raises_nothing, the_example_leaks_when_told_to,
	                the_example_refuses_a_bad_option);
}
