/* The command line, exit statuses, and daemons that are absent or misbehave. */
#include <signal.h>
#include <string.h>

#include "proto/address.h"
#include "proto/limits.h"
#include "tests/support/worker.h"

static const char *const command_names[] = {
	"run",         "status",        "dump",         "ps",           "report",          "findings",
	"watch list",  "add",           "set",          "observe",      "reset",           "forget",
	"track",       "untrack",       "top",          "watch check",  "watch history",   "watch ops",
	"watch clear", "profile start", "profile stop", "profile save", "profile summary", "profile clear"
};

/* Reads one request, and answers it with `reply` in pieces of random size. */
static void answer_once(const char *reply)
{
	AUTO(drop_fd) int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct sockaddr_un address;
	char byte;

	ck_assert_int_eq(address_from_path(getenv("STATD_SOCKET"), &address), 0);
	unlink(address.sun_path);
	ck_assert(bind(listener, (struct sockaddr *)&address, sizeof(address)) == 0 && listen(listener, 1) == 0);
	if (child_start() != 0)
		return;

	int peer = accept4(listener, nullptr, nullptr, SOCK_CLOEXEC);

	while (read(peer, &byte, 1) == 1 && byte != '\n')
		continue;
	for (size_t size; *reply; reply += size, usleep(100)) {
		size = least(1 + random_below(7), strlen(reply));
		send(peer, reply, size, MSG_NOSIGNAL);
	}
	_exit(0);
}

START_TEST(every_command_has_help_with_examples)
{
	struct outcome overview = shell("statctl --help");

	ck_assert_int_eq(overview.status, 0);
	for (size_t i = 0; i < LENGTH(command_names); i++) {
		struct outcome help = shell("statctl %s --help", command_names[i]);

		ASSERT_CONTAINS(overview.out, format("\n  %s ", command_names[i]));
		ck_assert_int_eq(help.status, 0);
		ASSERT_CONTAINS(help.out, format("Usage: statctl %s ", command_names[i]));
		ASSERT_CONTAINS(help.out, format("Examples:\n  statctl %s", command_names[i]));
		ck_assert_str_eq(shell("statctl help %s", command_names[i]).out, help.out);
	}
	ck_assert_str_eq(shell("statctl profile --help").out, overview.out);
	ck_assert_str_eq(shell("statctl --version").out, "statctl " STATD_RELEASE "\n");
}
END_TEST

START_TEST(bad_usage_is_2_and_names_its_cause)
{
	static const char *const cases[][2] = {
		{ "", "Usage: statctl" },
		{ "stauts", "did you mean 'status'?" },
		{ "PS", "did you mean 'ps'?" },
		{ "find", "did you mean 'findings'?" },
		{ "watch lsit", "'watch lsit'; did you mean 'watch list'?" },
		{ "watch", "one of list, check, history, ops, clear" },
		{ "profile begin", "one of start, stop, save, summary, clear" },
		{ "profil stpo", "did you mean 'profile stop'?" },
		{ "watch check", "needs PID" },
		{ "watch history w 12", "'w' is not a pid" },
		{ "watch ops 12 --from a", "needs --to" },
		{ "watch ops 12 --from :0 --to b", "name of an op" },
		{ "watch ops 12 --to b --full-content ''", "needs a folder" },
		{ "profile save", "needs -o FILE" },
		{ "profile start --pid 1 --app a", "not both" },
		{ "profile save -o t --pid x", "'x' is not a pid" },
		{ "ps --format prometheus", "only dump" },
		{ "dump --format prometheus --pid 1", "--pid does not go" },
		{ "top --sort cpu", "not 'cpu'" },
		{ "top --interval 1ms", "from 100ms" },
		{ "frobnicate", "unknown command 'frobnicate'\n" },
		{ "dump --jsno", "did you mean '--json'?" },
		{ "status --tree", "unknown option '--tree'" },
		{ "--app a dump", "own options go after its name" },
		{ "--socket '' run true", "--socket needs a path" },
		{ "dump --app", "--app needs a value" },
		{ "dump --format xml", "unknown format 'xml'" },
		{ "dump --by host", "not 'host'" },
		{ "dump a.c b.c", "quote a pattern" },
		{ "dump --pid 0", "'0' is not a pid" },
		{ "report", "PID" },
		{ "report 12 --process 3", "either" },
		{ "report 12abc", "'12abc' is not a pid" },
		{ "track 4294967297", "is not a pid" },
		{ "forget", "forget needs GLOB" },
		{ "add x -1", "whole number" },
		{ "add x 1.5", "whole number" },
		{ "add x 1,000", "'1,000'" },
		{ "add x 0x10", "whole number" },
		{ "add x 9223372036854775808", "2^63-1" },
		{ "add x 1 queue", "KEY=VALUE" },
		{ "add k=v", "needs NAME before the label 'k=v'" },
		{ "add k=v l=w", "needs NAME" },
		{ "add x =1", "KEY=VALUE" },
		{ "add x a=1 a=2", "'a' is given twice" },
		{ "add \"$(printf 'caf\\351')\"", "'caf\\xe9' is not UTF-8" },
		{ "set x 1,5", "not a number" },
		{ "set x ''", "not a number" },
		{ "set x 1e999", "too large" },
		{ "observe x 15", "give a unit" },
		{ "observe x -1s", "not a duration" },
		{ "findings --since 9999999d", "too long" },
		{ "run", "run needs" },
		{ "run --fail-on leaks -- true", "did you mean 'leak'?" },
		{ "run --fail-on , -- true", "needs a kind" },
		{ "run --sample-interval 0 -- true", "at least 1ms" },
	};

	for (size_t i = 0; i < LENGTH(cases); i++) {
		struct outcome outcome = shell("statctl %s", cases[i][0]);

		ck_assert_msg(outcome.status == 2, "statctl %s gave %d", cases[i][0], outcome.status);
		ASSERT_CONTAINS(outcome.err, cases[i][1]);
		ck_assert_str_eq(outcome.out, "");
	}
}
END_TEST

START_TEST(no_daemon_is_3)
{
	static const char *const lines[] = { "status",        "dump --format csv",        "ps --tree",
		                             "report 1",      "findings --follow",        "top",
		                             "watch check 1", "profile save -o ran",      "dump --format prometheus",
		                             "add x",         "run --attach -- touch ran" };

	for (size_t i = 0; i < LENGTH(lines); i++) {
		struct outcome outcome = shell("statctl %s", lines[i]);

		ck_assert_int_eq(outcome.status, 3);
		ASSERT_CONTAINS(outcome.err, getenv("STATD_SOCKET"));
		ck_assert_str_eq(outcome.out, "");
	}
	ck_assert_int_ne(access("ran", F_OK), 0);

	daemon_stop(daemon_start(""), SIGKILL);
	ck_assert_int_eq(shell("statctl status").status, 3);
}
END_TEST

START_TEST(options_go_before_or_after_the_command)
{
	daemon_start("");
	ck_assert_int_eq(shell("STATD_SOCKET=absent statctl --socket statd.sock --json status").status, 0);
	ck_assert_int_eq(shell("STATD_SOCKET=absent statctl status --socket=statd.sock --format=JSON").status, 0);
	ck_assert_int_eq(shell("statctl --socket absent status").status, 3);
	ck_assert_int_eq(shell("statctl add -- --odd 2").status, 0);
	ck_assert_int_eq(total_of("--odd"), 2);
	ck_assert_int_eq(shell("statctl add k=v 3").status, 0);
	ck_assert_int_eq(total_of("k=v"), 3);
}
END_TEST

START_TEST(a_refusal_or_lost_output_is_1)
{
	daemon_start("");

	struct outcome refused = shell("statctl add %0201d", 7);

	ck_assert_int_eq(refused.status, 1);
	ASSERT_CONTAINS(refused.err, "200");
	ck_assert_int_eq(shell("statctl report 2147483647").status, 1);
	ck_assert_int_eq(shell("statctl track 2147483647").status, 1);
	ck_assert_int_eq(shell("statctl dump --json >/dev/full").status, 1);
	ASSERT_CONTAINS(shell("statctl status >&-").err, "cannot write the output");
}
END_TEST

START_TEST(a_reply_may_come_in_any_pieces)
{
	const char *result =
		"{\"at\":1234567890123,\"series\":[{\"kind\":\"gauge\",\"name\":\"\u961f\u5217\",\"value\":0.125},"
		"{\"kind\":\"counter\",\"name\":\"}]\\\"\",\"total\":42}],\"watches\":[],\"revision\":100}";
	const char *reply = format("{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":%s}\n", result);

	for (int round = 0; round < 10; round++) {
		random_next();
		answer_once(reply);
		ck_assert_str_eq(shell("statctl dump --json").out, format("%s\n", result));
		answer_once(reply);
		ck_assert_str_eq(shell("statctl dump").out,
		                 "COUNTER  TOTAL\n}]\"         42\n\nGAUGE  VALUE\n\u961f\u5217   0.125\n");
	}
}
END_TEST

START_TEST(the_tree_survives_reused_pids_and_blurred_times)
{
	static const struct {
		const char *app;
		int pid, ppid;
		long started_at;
	} processes[] = {
		{ "late", 5, 10, 90000000 },   { "child", 11, 10, 19999000 }, { "first", 10, 1, 20000000 },
		{ "again", 10, 11, 50000000 }, { "own", 7, 7, 95000000 },
	};
	const char *list = "";

	for (size_t i = 0; i < LENGTH(processes); i++)
		list = format("%s%s{\"app\":\"%s\",\"pid\":%d,\"ppid\":%d,\"started_at\":%ld}", list, i ? "," : "",
		              processes[i].app, processes[i].pid, processes[i].ppid, processes[i].started_at);
	answer_once(format("{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{\"processes\":[%s]}}\n", list));
	ck_assert_str_eq(shell("LC_ALL=C statctl ps --all --tree | cut -c 1-15").out, "PID  APP       \n"
	                                                                              " 10  first     \n"
	                                                                              " 11  `-child   \n"
	                                                                              " 10    `-again \n"
	                                                                              "  5      `-late\n"
	                                                                              "  7  own       \n");
}
END_TEST

START_TEST(a_broken_reply_is_a_failure)
{
	static const char *const cases[][2] = {
		{ "", "closed the connection" },
		{ "{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{\"series\":[{\"kind\":\"cou", "closed the connection" },
		{ "HTTP/1.1 400 Bad Request\r\n", "is not statd" },
		{ "{\"jsonrpc\":\"2.0\",\"id\":null,\"error\":{\"code\":-32002,\"message\":\"full\\u001b[2J\"}}\n",
		  "statctl: full\\x1b[2J\n" },
	};
	static const char *const lines[] = { "dump", "dump --json", "status" };

	for (size_t i = 0; i < LENGTH(cases) * LENGTH(lines); i++) {
		answer_once(cases[i / LENGTH(lines)][0]);

		struct outcome outcome = shell("statctl %s", lines[i % LENGTH(lines)]);

		ck_assert_int_eq(outcome.status, 1);
		ASSERT_CONTAINS(outcome.err, cases[i / LENGTH(lines)][1]);
	}
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("statctl usage", every_command_has_help_with_examples, bad_usage_is_2_and_names_its_cause,
	                no_daemon_is_3, options_go_before_or_after_the_command, a_refusal_or_lost_output_is_1,
	                a_reply_may_come_in_any_pieces, the_tree_survives_reused_pids_and_blurred_times,
	                a_broken_reply_is_a_failure);
}
