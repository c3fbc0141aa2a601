/* What statctl prints for people and for scripts. */
#include <signal.h>
#include <string.h>

#include "tests/statctl/lines.h"
#include "tests/support/scrape.h"

static const char *user(void)
{
	return strtok(output("id -un 2>/dev/null || true"), "\n");
}

START_TEST(nothing_is_a_line_for_people_and_empty_for_scripts)
{
	daemon_start("");
	ASSERT_CONTAINS(output("statctl dump"), "Nothing has been counted yet");
	ASSERT_CONTAINS(output("statctl dump 'x*'"), "Nothing matches");
	ASSERT_CONTAINS(output("statctl ps"), "--all shows ended ones");
	ASSERT_CONTAINS(output("statctl ps --all --tree"), "statctl track");
	ASSERT_CONTAINS(output("statctl findings"), "No findings");
	ASSERT_CONTAINS(output("statctl watch list"), "No tensor is watched");
	ck_assert_uint_eq(length_at(parsed(output("statctl ps --json")), "processes"), 0);
	ck_assert_ptr_null(at(parsed(output("statctl findings --json")), "series"));
	ck_assert_str_eq(output("statctl findings --format csv"),
	                 "id,kind,at,resolved_at,pid,app,user,name,op,message\n");
}
END_TEST

START_TEST(values_as_people_type_them)
{
	daemon_start("");
	ck_assert_str_eq(
		output("for n in 3 3.0 +3 ' 3 ' 03 1e3 '3\r'; do statctl add n \"$n\" || exit; done; statctl add n"),
		"");
	ck_assert_int_eq(total_of("n"), 1019);

	output("statctl add q 2 a=1 b=x=y && statctl add q b=x=y a=1 && statctl set low -0.1 && statctl set lowest "
	       "-inf &&"
	       "statctl set bad NaN && statctl observe t 1.5ms && statctl observe t '1500 us' &&"
	       "statctl add big 9007199254740993 --app named && STATD_APP=inherited statctl add e");

	json_t *dump = parsed(output("statctl dump --json"));

	ck_assert_int_eq(integer_at(dump, "series/name=q/total"), 3);
	ck_assert_str_eq(string_at(dump, "series/name=q/labels/b"), "x=y");
	ck_assert_str_eq(string_at(dump, "series/name=q/app"), "default");
	ck_assert_double_eq(json_number_value(at(dump, "series/name=low/value")), -0.1);
	ck_assert_str_eq(string_at(dump, "series/name=lowest/value"), "-Inf");
	ck_assert_str_eq(string_at(dump, "series/name=bad/value"), "NaN");
	ck_assert_int_eq(integer_at(dump, "series/name=t/sum_ns"), 3000000);
	ck_assert_int_eq(integer_at(dump, "series/app=named/total"), 9007199254740993);
	ck_assert_str_eq(string_at(dump, "series/name=e/app"), "inherited");

	ASSERT_CONTAINS(output("statctl dump"), " 9007199254740993 ");
	ASSERT_CONTAINS(words("statctl dump t"), " 2 1.5 ms 1.5 ms ");
	ASSERT_CONTAINS(output("statctl dump q"), "q{a=1,b=\"x=y\"}");
	ASSERT_CONTAINS(output("statctl dump --format csv"), ",9007199254740993,");
	ASSERT_CONTAINS(output("statctl dump low --format csv"), ",-0.1,");
	ASSERT_CONTAINS(output("statctl dump lowest --format csv"), ",-Inf,");
}
END_TEST

START_TEST(series_in_a_crowd_read_as_they_do_alone)
{
	daemon_start("--period 1h");
	for (int i = 1; i <= 3; i++)
		ask("push",
		    "{'app':'a%d','labels':%s,'counters':{'c':%d},'gauges':{'g':%s},'timers':{'t':[%d%s]},"
		    "'resources':{'r':{'acquired':%d}}}",
		    i, i == 2 ? "{}" : "{'k':'v'}", i, i == 2 ? "'NaN'" : "0.5", i, i == 2 ? "" : ",9", i);
	ck_assert_str_eq(output("statctl dump --format csv | sed 1d | sort"),
	                 output("for app in a1 a2 a3; do statctl dump --app $app --format csv | sed 1d; done | sort"));
	ck_assert_uint_eq(occurrences(output("statctl dump --format csv"), ",a2,"), 4);
	ck_assert_uint_eq(occurrences(output("statctl top --json"), "\"a2\""), 4);
}
END_TEST

START_TEST(columns_line_up_around_wide_and_combining_characters)
{
	daemon_start("");
	output("statctl add abcde 1 && statctl add '\u961f\u5217\u6df1\u5ea6' 22 && statctl add 'cafe\u0301' 333");

	const char *lines[] = { "LC_ALL=C statctl dump", "LC_ALL=C.UTF-8 statctl dump" };

	for (size_t i = 0; i < LENGTH(lines); i++) {
		const char *table = output("%s", lines[i]);

		ASSERT_CONTAINS(table, "COUNTER   APP      USER");
		ASSERT_CONTAINS(table, "\nabcde     default  ");
		ASSERT_CONTAINS(table, "\ncafe\u0301      default  ");
		ASSERT_CONTAINS(table, "\n\u961f\u5217\u6df1\u5ea6  default  ");
		ck_assert_ptr_null(strstr(table, " \n"));
	}
}
END_TEST

START_TEST(users_text_stays_text)
{
	daemon_start("");
	ask("push", "{'app':'=SUM(A1)','labels':{'k':'x\\\"\\u001b[2J'},'counters':{'a\\nb,\\\"c\\u001b[31m':1}}");
	ask("report", "{'kind':'odd','message':'@one\\ntwo\\u009b'}");
	ask("watch.add", "{'name':'w\\r\\u202e','size':4096}");

	const char *table = output("statctl dump"), *csv = output("statctl dump --format csv");

	ASSERT_CONTAINS(table, "\na\\nb,\"c\\x1b[31m{k=\"x\\\"\\x1b[2J\"}  =SUM(A1)");
	ASSERT_CONTAINS(table, "@one\\ntwo\\xc2\\x9b\n");
	ASSERT_CONTAINS(table, "\nw\\x0d\\xe2\\x80\\xae ");
	ASSERT_CONTAINS(csv, "\ncounter,\"a\nb,\"\"c\\x1b[31m\",\"{\"\"k\"\":\"\"x\\\"\"\\u001B[2J\"\"}\",'=SUM(A1),");
	ASSERT_CONTAINS(output("statctl findings --format csv"), ",\"'@one\ntwo\\xc2\\x9b\"\n");
	ck_assert(!strpbrk(table, "\033\r") && !strpbrk(csv, "\033\r"));
	ck_assert_str_eq(string_at(parsed(output("statctl dump --json")), "series/0/name"), "a\nb,\"c\033[31m");
}
END_TEST

START_TEST(colour_is_only_for_a_terminal)
{
	daemon_start("");
	output("statctl add x");
	setenv("TERM", "xterm", 1);
	unsetenv("NO_COLOR");
	ASSERT_CONTAINS(output("script -qec 'statctl dump' /dev/null"), "\033[1mCOUNTER\033[0m");

	const char *plain[] = { "statctl dump", "NO_COLOR=1 script -qec 'statctl dump' /dev/null",
		                "TERM=dumb script -qec 'statctl dump' /dev/null",
		                "script -qec 'statctl dump --format csv' /dev/null" };

	for (size_t i = 0; i < LENGTH(plain); i++)
		ck_assert_ptr_null(strchr(output("%s", plain[i]), '\033'));
}
END_TEST

START_TEST(selecting_resetting_and_forgetting)
{
	daemon_start("");
	output("statctl add q.in 5 --app a && statctl add q.in 7 --app b && statctl add other");
	ask("watch.add", "{'name':'q.weights','size':1572864,'dtype':'f32','frozen':true}");

	ck_assert_uint_eq(length_at(parsed(output("statctl dump 'q.*' --json")), "series"), 2);
	ck_assert_int_eq(integer_at(parsed(output("statctl dump --app b --json")), "series/0/total"), 7);
	ASSERT_CONTAINS(words("statctl dump q.in --by name"), format("q.in %s 12 ", user()));
	ASSERT_CONTAINS(words("statctl watch list"), "1.5 MiB f32 yes");
	ASSERT_CONTAINS(output("statctl watch list 'z*'"), "No watch matches");

	ck_assert_str_eq(output("statctl reset 'q.*' --app a"), "Reset 1 series.\n");
	ck_assert_int_eq(total_of("q.in"), 7);
	ck_assert_str_eq(output("statctl forget 'q.*'"), "Forgot 2 series and 1 watch.\n");
	ck_assert_int_eq(total_of("q.in"), -1);
	ASSERT_CONTAINS(output("statctl forget 'q.*'"), "Nothing");
	ck_assert_int_eq(integer_at(parsed(output("statctl reset --json")), "series"), 1);
}
END_TEST

START_TEST(status_shows_limits_and_refusals)
{
	pid_t daemon = daemon_start("--limit series=2");

	ck_assert_int_eq(shell("statctl add a && statctl add b && statctl add c").status, 1);

	const char *status = words("statctl status");

	ASSERT_CONTAINS(status, format("\nPID %d\n", daemon));
	ASSERT_CONTAINS(status, "\nStore ok, ");
	ASSERT_CONTAINS(status, "\nseries 2 of 2 2 of 8 1\n");
	ASSERT_CONTAINS(status, " of 448.0 MiB ");
	ASSERT_CONTAINS(output("statctl status --format csv"), "\nlimits.series.refused,1\n");
}
END_TEST

START_TEST(ps_draws_a_tracked_tree)
{
	daemon_start("");

	pid_t root = child_start();

	if (root == 0) {
		setpgid(0, 0);
		execl("/bin/sh", "sh", "-c", "(sleep 60; :) & tail -f /dev/null & wait", nullptr);
		_exit(127);
	}
	WAIT_UNTIL(strcmp(file_read(format("/proc/%d/comm", root)), "sh\n") == 0);
	output("statctl track %d --tree", root);
	WAIT_UNTIL(strstr(output("statctl ps"), "sleep") && strstr(output("statctl ps"), "tail"));

	const char *ascii = output("LC_ALL=C statctl ps --tree"), *lines = output("LC_ALL=C.UTF-8 statctl ps --tree");

	output("statctl untrack %d", root);
	kill(-root, SIGKILL);
	ASSERT_CONTAINS(strstr(strstr(ascii, "  |-sh "), "  | `-sleep "), "  `-tail ");
	ASSERT_CONTAINS(lines, "  \u2502 \u2514\u2500sleep ");
	ASSERT_CONTAINS(output("statctl ps --pid %d", root), " untracked ");
	WAIT_UNTIL(strstr(output("statctl ps"), "No tracked process"));
	ck_assert_uint_eq(occurrences(output("statctl ps --all --format csv"), "\n"), 5);
}
END_TEST

START_TEST(a_report_explains_a_hang_and_a_death)
{
	daemon_start("");

	struct worker worker = worker_start("trainer");
	const char *line = format("LC_ALL=C.UTF-8 statctl report %d", worker.pid);

	notify(worker.connection, "push",
	       "{'counters':{'batches':41},'resources':{'stream':{'acquired':3,'acquired_bytes':3072}}}");
	notify(worker.connection, "span.begin", "{'name':'epoch'}");
	notify(worker.connection, "span.begin", "{'name':'all_reduce'}");
	notify(worker.connection, "step", "{'step':17}");
	call(worker.connection, "heartbeat.beat", "{'name':'loop','timeout_ns':30000000}");
	WAIT_UNTIL(strstr(words("%s", line), "\nloop stalled "));
	ASSERT_CONTAINS(words("%s", line), "\nState running\n");
	ASSERT_CONTAINS(words("%s", line), "S (sleeping)");

	worker_kill(worker, SIGKILL);
	process_ended(worker.pid);

	const char *parts[] = {
		"\nApp trainer\n", "\nState signaled SIGKILL\n", "\nStep 17\n",           "\nRSS ok ",    "\nRSS over ",
		"\u2588",          "\nstream 3 3.0 KiB\n",       " epoch > all_reduce\n", "\nbatches 41", "\nstall ",
		"\nsignaled "
	};
	const char *report = words("%s", line);

	for (size_t i = 0; i < LENGTH(parts); i++)
		ASSERT_CONTAINS(report, parts[i]);
	ck_assert_ptr_null(strstr(output("LC_ALL=C statctl report %d", worker.pid), "\u2588"));
	ck_assert_int_eq(integer_at(parsed(output("%s --json", line)), "processes/0/signal"), SIGKILL);
	ASSERT_CONTAINS(output("%s --format csv", line), "\nprocesses.0.state,signaled\n");
}
END_TEST

START_TEST(a_report_leads_to_earlier_processes_of_its_pid)
{
	daemon_start("");

	pid_t pid = worker_start(nullptr).pid;
	int64_t first = integer_at(parsed(output("statctl track %d --app first --json", pid)), "id");

	output("statctl untrack %d && statctl track %d --app second", pid, pid);

	const char *report = words("statctl report %d", pid);
	const char *way = format("statctl report --process %lld\n", (long long)first);

	ASSERT_CONTAINS(report, "\nApp second\n");
	ASSERT_CONTAINS(report, way);
	ASSERT_CONTAINS(words("%s", way), "\nApp first\n");
}
END_TEST

START_TEST(findings_since_a_time)
{
	daemon_start("");
	ask("report", "{'kind':'odd','message':'long ago'}");
	ASSERT_CONTAINS(output("statctl findings --since 1h"), "long ago");
	WAIT_UNTIL(strstr(output("statctl findings --since 10ms"), "No findings match"));
}
END_TEST

static void raise_and_await(const char *message)
{
	ask("report", "{'kind':'odd','message':'%s'}", message);
	WAIT_UNTIL(strstr(file_read("followed"), message));
}

static void follow_across_a_restart(const char *daemon_options, const char *format_name)
{
	pid_t daemon = daemon_start(daemon_options);

	file_write("followed", "");

	pid_t follower = child_start();

	if (follower == 0) {
		execl("/bin/sh", "sh", "-c", "exec statctl findings -f --format $0 >followed 2>notes", format_name,
		      nullptr);
		_exit(127);
	}
	raise_and_await("first");
	raise_and_await("second");
	process_pause(follower);
	daemon_stop(daemon, SIGTERM);
	daemon = daemon_start(daemon_options);
	ask("report", "{'kind':'odd','message':'third'}");
	ask("report", "{'kind':'odd','message':'fourth'}");
	kill(follower, SIGCONT);
	raise_and_await("fifth");
	kill(follower, SIGTERM);
	child_wait(follower);
	daemon_stop(daemon, SIGTERM);
	ck_assert_uint_eq(occurrences(file_read("followed"), "odd"), 5);
	ASSERT_CONTAINS(file_read("notes"), "waiting for it");
}

START_TEST(following_shows_each_finding_once)
{
	follow_across_a_restart("", "table");
	ck_assert_uint_eq(occurrences(file_read("followed"), "FINDING"), 1);

	follow_across_a_restart("--no-store", "json");
	ck_assert_str_eq(string_at(parsed(strtok(file_read("followed"), "\n")), "message"), "first");
}
END_TEST

START_TEST(following_ends_with_its_reader)
{
	daemon_start("");
	ask("report", "{'kind':'odd','message':'only'}");
	ASSERT_CONTAINS(output("statctl findings --follow --json | head -n 1"), "only");
}
END_TEST

START_TEST(a_large_dump_is_whole_and_small)
{
	enum {
		MESSAGES = 20,
		EACH = 5000
	};
	static char counters[EACH * 32];

	daemon_start("--no-store");
	for (size_t message = 0; message < MESSAGES; message++) {
		size_t used = 0;

		for (size_t i = 0; i < EACH; i++)
			used += (size_t)sprintf(counters + used, "%s'c.%zu':1", i ? "," : "", message * EACH + i);
		ask("push", "{'counters':{%s}}", counters);
	}

	const char *formats[] = { "table", "csv", "json" };

	for (size_t i = 0; i < LENGTH(formats); i++) {
		const char *count = output(
			"env time -f %%M -o peak statctl dump --format %s | grep -o 'c\\.[0-9]' | wc -l", formats[i]);

		ck_assert_int_eq(strtol(count, nullptr, 10), MESSAGES * EACH);
		if (MEMORY_IS_TRUE)
			ck_assert_uint_lt(strtoull(file_read("peak"), nullptr, 10) * KIB, (i == 0 ? 16 : 6) * MIB);
	}
}
END_TEST

START_TEST(prometheus_text_is_whole_in_a_pipe_and_harmless_on_a_terminal)
{
	daemon_start("");
	push_hostile_series();
	push_counters("many.", 5000, "");
	ask("push", "{'app':'odd','labels':{'l':'a\\u001b[2J\\\\b\\n'},'counters':{'jobs.done':3}}");
	ck_assert_uint_eq(count_samples(check_scrape(output("statctl dump --format prometheus")), "many_"), 5000);

	const char *one = output("statctl dump 'jobs.*' --app odd --format Prometheus");

	ASSERT_CONTAINS(one, "l=\"a\033[2J\\\\b\\n\"");
	ck_assert_uint_eq(count_samples(one, "many_"), 0);

	const char *shown = output("script -qec 'statctl dump jobs.done --format prometheus' /dev/null");

	ASSERT_CONTAINS(shown, "l=\"a\\x1b[2J\\\\b\\n\"");
	ck_assert_ptr_null(strchr(shown, '\033'));
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("statctl output", nothing_is_a_line_for_people_and_empty_for_scripts,
	                values_as_people_type_them, series_in_a_crowd_read_as_they_do_alone,
	                columns_line_up_around_wide_and_combining_characters, users_text_stays_text,
	                colour_is_only_for_a_terminal, selecting_resetting_and_forgetting,
	                status_shows_limits_and_refusals, ps_draws_a_tracked_tree, a_report_explains_a_hang_and_a_death,
	                a_report_leads_to_earlier_processes_of_its_pid, findings_since_a_time,
	                following_shows_each_finding_once, following_ends_with_its_reader,
	                a_large_dump_is_whole_and_small, prometheus_text_is_whole_in_a_pipe_and_harmless_on_a_terminal);
}
