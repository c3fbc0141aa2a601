/* What is left of watches when their process has ended. */
#include "proto/limits.h"
#include "tests/watch/tensors.h"

#define HEALTHY 300

static void stomp_and_die(void)
{
	for (int i = 0; i < HEALTHY; i++)
		watched(format("healthy.%d", i), 8, STATD_F32, 0);

	statd_tensor tensor = watched("victim", BLOCK, STATD_F32, STATD_FROZEN);

	op_run("innocent", nullptr, nullptr);
	op_run("guilty", BYTES_OF(tensor), nullptr);
	raise(SIGKILL);
}

START_TEST(a_report_keeps_watches_and_the_history_behind_a_finding)
{
	pid_t daemon = daemon_start("");
	pid_t child = client_start(stomp_and_die);

	child_wait(child);
	process_ended(child);
	daemon_stop(daemon, SIGKILL);
	daemon_start("");

	json_t *watches = at(ask("dump", "{'pid':%d}", child), "watches");
	json_t *samples = at(ask("watch.history", "{'pid':%d,'name':'victim'}", child), "samples");

	ck_assert_uint_eq(json_array_size(watches), 256 + 1);
	ck_assert(json_is_true(at(watches, "name=victim/ended")));
	ck_assert_str_eq(string_at(watches, "name=victim/last/op"), "guilty");
	ck_assert_ptr_nonnull(at(samples, "op=innocent"));
	ck_assert_str_eq(string_at(json_array_get(samples, json_array_size(samples) - 1), "verdicts/0"), "stomp");
	ck_assert_uint_eq(length_at(ask("dump", "{'all':true,'match':'vic*'}"), "watches"), 1);
	ck_assert_uint_eq(length_at(ask("dump", "{'all':true,'app':'another'}"), "watches"), 0);
	ck_assert_uint_eq(length_at(ask("dump", "{}"), "watches"), 0);
	ASSERT_CONTAINS(
		refusal(connection_open(), RPC_NOT_FOUND, "watch.history", "{'pid':%d,'name':'healthy.0'}", child),
		"only a finding");
}
END_TEST

START_TEST(so_does_that_of_a_json_client)
{
	daemon_start("");

	struct worker worker = worker_start("script");

	call(worker.connection, "watch.add", "{'name':'w','size':4}");
	call(worker.connection, "watch.sample", "{'name':'w','nan':0}");
	call(worker.connection, "watch.sample", "{'name':'w','nan':1}");
	ck_assert(json_is_false(at(ask("dump", "{'all':true}"), "watches/0/ended")));
	worker_exit(worker, 0);
	process_ended(worker.pid);
	ck_assert_uint_eq(length_at(ask("dump", "{'all':true}"), "watches"), 1);
	ck_assert_str_eq(string_at(ask("dump", "{'all':true}"), "watches/0/state"), "nonfinite");
	ck_assert_uint_eq(length_at(ask("watch.history", "{'pid':%d,'name':'w'}", worker.pid), "samples"), 2);
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("watch_report", a_report_keeps_watches_and_the_history_behind_a_finding,
	                so_does_that_of_a_json_client);
}
