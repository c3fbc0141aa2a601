/* statctl watch, on the example that stomps a tensor and on a JSON client's samples. */
#include <signal.h>
#include <string.h>

#include "tests/statctl/lines.h"

static pid_t stomp_start(const char *options)
{
	daemon_start("");

	pid_t pid = background(format("%s --steps 100000 %s", built("examples/stomp"), options));

	WAIT_UNTIL(at(ask("dump", "{}"), "processes/0"));
	return pid;
}

START_TEST(a_rule_names_the_op_and_clear_leaves_the_programs_own)
{
	pid_t pid = stomp_start("");

	ASSERT_CONTAINS(output("statctl watch ops %d --from 'load_w*2:0' --to matmul2", pid), "The rule is set");
	WAIT_UNTIL(json_array_size(findings_of("stomp")));
	ck_assert_str_eq(string_at(findings_of("stomp"), "0/op"), "relu");
	ASSERT_CONTAINS(words("statctl watch list"), "16.0 KiB f32 by rule ok");
	ASSERT_CONTAINS(output("statctl watch history %d load_weights2:0", pid), "  stomp\n");

	pid_t own = background(format("%s --steps 100000 --watch --fixed", built("examples/stomp")));

	WAIT_UNTIL(strstr(output("statctl watch list"), "\nweights2"));
	ck_assert_str_eq(output("statctl watch clear %d && statctl watch clear %d", pid, own), "");
	ck_assert_uint_eq(length_at(parsed(output("statctl watch list --json")), "watches"), 2);
	ck_assert_str_eq(output("statctl watch check %d", own), "The check raised no new finding.\n");
	ck_assert_str_eq(output("statctl watch check %d --json", own), "{\"findings\":[]}\n");
	ck_assert_uint_eq(occurrences(output("statctl watch check %d --format csv", own), "\n"), 1);
}
END_TEST

START_TEST(watches_outlive_their_process)
{
	pid_t pid = stomp_start("--watch");

	WAIT_UNTIL(json_array_size(findings_of("stomp")));
	kill(pid, SIGKILL);
	process_ended(pid);

	const char *name = string_at(findings_of("stomp"), "0/name");

	ASSERT_CONTAINS(words("statctl watch list --pid %d", pid), format(" %d yes 16.0 KiB f32 ", pid));
	ASSERT_CONTAINS(output("statctl watch list --pid %d --format csv", pid), ",true\n");
	ASSERT_CONTAINS(words("statctl report %d", pid), format("%s 16.0 KiB f32 ", name));
	ASSERT_CONTAINS(output("statctl watch history %d %s", pid, name), "  after ");
	ASSERT_CONTAINS(output("statctl watch list"), "No tensor is watched");

	for (int attach = 0; attach < 2; attach++) {
		ASSERT_CONTAINS(shell("statctl run %s --report r.json %s --watch", attach ? "--attach" : "",
		                      built("examples/stomp"))
		                        .err,
		                "\nWATCH ");
		ck_assert_uint_eq(length_at(parsed(file_read("r.json")), "watches"), 2);
	}
}
END_TEST

START_TEST(a_relative_folder_is_where_statctl_ran)
{
	pid_t pid = stomp_start("--fixed");

	output("mkdir sub && cd sub && statctl watch ops %d --from relu --to matmul2 --full-content 'my tensors'", pid);
	WAIT_UNTIL(shell("ls 'sub/my tensors'/*.npy").status == 0);

	struct outcome refused = shell("statctl watch ops %d --to a --full-content statd.log", pid);

	ck_assert_int_eq(refused.status, 1);
	ASSERT_CONTAINS(refused.err, "statd.log: it is not a folder");
}
END_TEST

START_TEST(only_a_number_after_one_colon_is_an_output)
{
	static const char *const cases[][2] = {
		{ "aten::add", "\"from\":\"aten::add\"}" }, { "aten::add:12", "\"from\":\"aten::add\",\"output\":12}" },
		{ "layer::3", "\"from\":\"layer::3\"}" },   { "a:b", "\"from\":\"a:b\"}" },
		{ "a:1:*", "\"from\":\"a:1:*\"}" },
	};

	background("socat UNIX-LISTEN:statd.sock,fork 'SYSTEM:head -n 1 >request'");
	WAIT_UNTIL(shell("statctl status").status == 1);
	for (size_t i = 0; i < LENGTH(cases); i++) {
		shell("statctl watch ops 7 --to z:1 --from '%s'", cases[i][0]);
		ASSERT_CONTAINS(file_read("request"), format("\"to\":\"z:1\",%s", cases[i][1]));
	}
}
END_TEST

START_TEST(history_in_three_formats)
{
	daemon_start("");
	ask("watch.add", "{'name':'w','size':4096,'dtype':'f32','frozen':true}");
	ASSERT_CONTAINS(output("statctl watch history w"), "not been checked yet");
	ask("watch.sample", "{'name':'w','op':'=mul','phase':'before','hash':'0a','nan':0,'min':-0.1,'step':7}");
	ask("watch.sample", "{'name':'w','op':'=mul','phase':'after','hash':'0b','nan':2,'first_bad':5,'step':7}");

	const char *table = words("statctl watch history w"), *csv = output("statctl watch history w --format csv");

	ASSERT_CONTAINS(table, " 7 before =mul 000000000000000a -0.1 - - -\n");
	ASSERT_CONTAINS(table, " 7 after =mul 000000000000000b - 2 5 stomp, nonfinite\n");
	ASSERT_CONTAINS(csv, "at,step,op,phase,output,hash,nan,pos_inf,neg_inf,first_bad,min,max,mean,norm,verdicts\n");
	ASSERT_CONTAINS(csv, ",7,'=mul,after,false,000000000000000b,2,");
	ck_assert(json_equal(parsed(output("statctl watch history w --json")), ask("watch.history", "{'name':'w'}")));
	ASSERT_CONTAINS(words("statctl watch list"), "yes nonfinite 2 after =mul 2 stomp, nonfinite\n");
}
END_TEST

START_TEST(a_refusal_prints_nothing_but_its_reason)
{
	daemon_start("");

	pid_t json_client = worker_start("plain").pid;
	const char *const cases[][2] = {
		{ format("check %d", json_client), "does not use libstatd" },
		{ format("ops %d --to a", json_client), "does not use libstatd" },
		{ format("history %d absent --format csv", json_client), "absent" },
		{ "clear 2147483647", "2147483647" },
	};

	for (size_t i = 0; i < LENGTH(cases); i++) {
		struct outcome outcome = shell("statctl watch %s", cases[i][0]);

		ck_assert_int_eq(outcome.status, 1);
		ASSERT_CONTAINS(outcome.err, cases[i][1]);
		ck_assert_str_eq(outcome.out, "");
	}
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("statctl_watch", a_rule_names_the_op_and_clear_leaves_the_programs_own,
	                a_relative_folder_is_where_statctl_ran, only_a_number_after_one_colon_is_an_output,
	                history_in_three_formats, a_refusal_prints_nothing_but_its_reason,
	                watches_outlive_their_process);
}
