/* Queries: grouping, filters, periods, reset and forget, and values that JSON finds hard. */
#include <math.h>
#include <signal.h>

#include "proto/limits.h"
#include "tests/support/worker.h"

static json_t *series(const char *more)
{
	return at(ask("dump", "{'parts':['series']%s%s}", *more ? "," : "", more), "series");
}

static double number_at(json_t *root, const char *path)
{
	ck_assert_msg(json_is_number(at(root, path)), "no number at %s in %.1500s", path, json_dumps(root, 0));
	return json_number_value(at(root, path));
}

/* A worker with one series of each kind, all of which grow with `n`. */
static struct worker worker_with(const char *app, int n)
{
	struct worker worker = worker_start(app);

	call(worker.connection, "push",
	     "{'counters':{'c':%d},'gauges':{'g':%d},'timers':{'t':%d},'resources':{'r':{'acquired':%d}}}", n, n, n, n);
	return worker;
}

START_TEST(an_empty_dump_has_every_part)
{
	static const char *const parts[] = { "series", "processes", "watches", "findings" };

	daemon_start("");
	for (size_t i = 0; i < LENGTH(parts); i++) {
		json_t *alone = ask("dump", "{'parts':['%s']}", parts[i]);

		ck_assert_uint_eq(length_at(ask("dump", "{}"), parts[i]), 0);
		ck_assert(at(alone, parts[i]) && !at(alone, parts[(i + 1) % LENGTH(parts)]));
		ck_assert_int_le(integer_at(alone, "at"), (int64_t)clock_ns(CLOCK_REALTIME));
	}
}
END_TEST

START_TEST(series_group_by_app_process_or_name)
{
	daemon_start("");
	worker_with("a", 1);

	struct worker second = worker_with("a", 20);

	worker_with("b", 300);
	ask("push", "{'app':'a','counters':{'c':4000}}");

	json_t *by_app = series("'match':'c'"), *by_process = series("'match':'c','by':'process'");
	json_t *by_name = series("'by':'name'");

	ck_assert_uint_eq(json_array_size(by_app), 2);
	ck_assert_int_eq(integer_at(by_app, "app=a/total"), 4021);
	ck_assert_uint_eq(json_array_size(by_process), 4);
	ck_assert_int_eq(integer_at(by_process, format("pid=%d/total", second.pid)), 20);
	ck_assert(json_is_null(at(by_process, "total=4000/pid")));

	ck_assert_uint_eq(json_array_size(by_name), 4);
	ck_assert_int_eq(integer_at(by_name, "name=c/total"), 4321);
	ck_assert(json_is_null(at(by_name, "name=c/app")));
	ck_assert(number_at(by_name, "name=g/value") == 321);
	ck_assert(number_at(by_name, "name=g/min") == 1 && number_at(by_name, "name=g/max") == 300);
	ck_assert_int_eq(integer_at(by_name, "name=t/second_max_ns"), 20);
	ck_assert_int_eq(integer_at(by_name, "name=r/live"), 321);
}
END_TEST

START_TEST(an_ended_process_leaves_its_counts_but_not_its_gauges_or_live)
{
	daemon_start("");
	worker_with("a", 1);

	struct worker ended = worker_with("a", 20);

	worker_exit(ended, 0);
	process_ended(ended.pid);

	json_t *all = series("");

	ck_assert_int_eq(integer_at(all, "name=c/total"), 21);
	ck_assert_int_eq(integer_at(all, "name=t/max_ns"), 20);
	ck_assert_int_eq(integer_at(all, "name=r/acquired"), 21);
	ck_assert_int_eq(integer_at(all, "name=r/live"), 1);
	ck_assert(number_at(all, "name=g/value") == 1 && number_at(all, "name=g/max") == 1);
	ck_assert_uint_eq(length_at(ask("dump", "{}"), "processes"), 1);
	ck_assert_uint_eq(length_at(ask("dump", "{'all':true}"), "processes"), 2);
	ck_assert_int_eq(integer_at(series(format("'pid':%d,'all':true", ended.pid)), "name=c/total"), 20);
	ck_assert_int_eq(integer_at(series("'all':true"), "name=c/total"), 21);
	ck_assert_uint_eq(json_array_size(series("'all':true,'by':'process','kind':'gauge'")), 2);
	ck_assert_uint_eq(json_array_size(series(format("'pid':%d,'kind':'timer'", ended.pid))), 1);
}
END_TEST

START_TEST(filters_select_and_bad_ones_are_named)
{
	daemon_start("");
	worker_with("a", 1);

	struct worker worker = worker_with("b", 2);
	struct connection connection = connection_open();
	int64_t id = integer_at(process_of(worker.pid), "id");

	ck_assert_uint_eq(json_array_size(series("'match':'[cg]'")), 4);
	ck_assert_uint_eq(json_array_size(series("'match':'?','app':'b'")), 4);
	ck_assert_uint_eq(json_array_size(series("'app':'nobody'")), 0);
	ck_assert_uint_eq(json_array_size(series(format("'user':%d", getuid()))), 8);
	ck_assert_uint_eq(json_array_size(series(format("'user':'%s'", string_at(series(""), "0/user")))), 8);
	ck_assert_int_eq(integer_at(series(format("'pid':%d", worker.pid)), "name=c/total"), 2);
	ck_assert_int_eq(integer_at(series(format("'process':%d", (int)id)), "name=c/pid"), worker.pid);
	ck_assert_uint_eq(length_at(ask("dump", "{'app':'b'}"), "processes"), 1);

	refusal(connection, RPC_NOT_FOUND, "dump", "{'pid':%d}", getpid());
	ASSERT_CONTAINS(refusal(connection, RPC_INVALID_PARAMS, "dump", "{'by':'colour'}"), "by");
	ck_assert_uint_eq(json_array_size(series(format("'pid':%d,'kind':'resource'", worker.pid))), 1);
	ASSERT_CONTAINS(refusal(connection, RPC_INVALID_PARAMS, "dump", "{'kind':'meter'}"), "gauge");
	ASSERT_CONTAINS(refusal(connection, RPC_INVALID_PARAMS, "dump", "{'parts':['serie']}"), "parts");
	ASSERT_CONTAINS(refusal(connection, RPC_INVALID_PARAMS, "dump", "{'pid':4294967297}"), "pid");
	ASSERT_CONTAINS(refusal(connection, RPC_INVALID_PARAMS, "forget", "{}"), "match");
}
END_TEST

START_TEST(a_large_dump_has_each_series_once_in_order)
{
	enum {
		COUNT = 20000
	};

	daemon_start("");

	struct connection senders[] = { worker_start("default").connection, connection_open() };

	for (size_t sender = 0; sender < LENGTH(senders); sender++) {
		for (int i = 0; i < COUNT; i++)
			notify(senders[sender], "push", "{'counters':{'n%05d':%d}}", i * 7919 % COUNT,
			       i * 7919 % COUNT);
		call(senders[sender], "status", "{}");
	}
	json_t *all = series(""), *one;
	size_t i;

	ck_assert_uint_eq(json_array_size(all), COUNT);
	json_array_foreach(all, i, one)
		if (strtoul(string_at(one, "name") + 1, nullptr, 10) != i || integer_at(one, "total") != 2 * (int64_t)i)
			ck_abort_msg("series %zu is %s", i, json_dumps(one, 0));
}
END_TEST

/* Asks for a dump, and ends the worker while the reply waits to be read. Its series have one name, and long labels. */
static json_t *dump_across_an_exit(struct worker worker, int count, const char *params)
{
	struct connection reader = connection_open();

	for (int i = 0; i < count; i++)
		notify(worker.connection, "push",
		       "{'counters':{'c':1},'labels':{'a':'%0250d','b':'%0250d','c':'%0250d'}}", i, i, i);
	call(worker.connection, "status", "{}");
	send_raw(reader, format("{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"dump\",\"params\":%s}\n", params));
	ungetc(fgetc(reader.replies), reader.replies);
	worker_exit(worker, 0);
	process_ended(worker.pid);
	return at(receive(reader), "result/series");
}

static void assert_each_once(json_t *all, pid_t pid, int count)
{
	json_t *one;
	size_t i;
	int seen = 0;

	json_array_foreach(all, i, one)
		if (!pid || json_integer_value(at(one, "pid")) == pid)
			ck_assert_int_eq(strtol(string_at(one, "labels/a"), nullptr, 10), seen++);
	ck_assert_int_eq(seen, count);
}

START_TEST(a_process_that_ends_during_a_dump_has_each_series_once)
{
	enum {
		COUNT = 600
	};

	daemon_start("");

	struct worker worker = worker_start("a");

	assert_each_once(dump_across_an_exit(worker, COUNT, "{\"by\":\"process\"}"), 0, COUNT);
	worker = worker_start("b");
	assert_each_once(dump_across_an_exit(worker, COUNT, "{\"by\":\"process\",\"all\":true,\"app\":\"b\"}"),
	                 worker.pid, COUNT);
	worker = worker_start("c");
	assert_each_once(dump_across_an_exit(worker, COUNT, format("{\"pid\":%d}", worker.pid)), worker.pid, COUNT);
}
END_TEST

START_TEST(a_process_has_its_series_in_order_however_many_they_are)
{
	daemon_start("");
	worker_with("a", 1);
	for (int count = 30; count <= 3000; count *= 10) {
		struct worker worker = worker_start("a");

		for (int i = 0; i < count; i++)
			notify(worker.connection, "push", "{'counters':{'c':1},'labels':{'a':'%0200d'}}",
			       i * 7919 % count);
		call(worker.connection, "push", "{'counters':{'other':1}}");
		assert_each_once(series(format("'pid':%d,'match':'c'", worker.pid)), 0, count);
	}
}
END_TEST

START_TEST(after_process_leaves_out_all_that_came_before)
{
	daemon_start("");

	struct worker ended = worker_with("a", 1), before = worker_with("a", 2);
	int id = (int)integer_at(process_of(before.pid), "id");
	struct worker killed = worker_with("a", 30), running = worker_with("a", 400);

	call(before.connection, "watch.add", "{'name':'old','size':4}");
	call(running.connection, "watch.add", "{'name':'new','size':4}");
	ask("report", "{'kind':'custom','message':'of no process'}");
	worker_kill(ended, SIGKILL);
	worker_kill(killed, SIGKILL);
	WAIT_UNTIL(json_array_size(findings_of("signaled")) == 2);

	json_t *dump = ask("dump", "{'after_process':%d,'all':true}", id);

	ck_assert_uint_eq(length_at(dump, "series"), 8);
	ck_assert(integer_at(dump, "series/0/total") == 400 && integer_at(dump, "series/4/total") == 30);
	ck_assert(length_at(dump, "processes") == 2 && integer_at(dump, "processes/0/pid") == killed.pid);
	ck_assert(length_at(dump, "findings") == 1 && integer_at(dump, "findings/0/pid") == killed.pid);
	ck_assert(length_at(dump, "watches") == 1 && integer_at(dump, "watches/0/pid") == running.pid);
	ck_assert_uint_eq(json_array_size(series("'after_process':0")), 8);
	refusal(connection_open(), RPC_INVALID_PARAMS, "dump", "{'after_process':0,'pid':%d}", running.pid);
}
END_TEST

static void assert_same_values(json_t *object, json_t *array)
{
	const char *key;
	json_t *value;
	size_t i = 0;

	ck_assert_uint_eq(json_array_size(array), json_object_size(object));
	json_object_foreach(object, key, value) {
		json_t *other = json_array_get(array, i++);

		if (strcmp(key, "period") == 0)
			ck_assert(json_array_size(other) == json_object_size(value) &&
			          json_equal(at(other, "0"), at(value, "count")));
		else
			ck_assert_msg(json_equal(value, other), "%s differs", key);
	}
}

START_TEST(a_compact_dump_names_the_members_once_for_each_kind)
{
	daemon_start("--period 10m");
	worker_with("a", 1);
	worker_with("b", 20);
	ask("push", "{'labels':{'k':'v'},'counters':{'z':1},'gauges':{'z':0.5},'timers':{'z':1},'resources':{'z':{'"
	            "acquired':1}}}");

	json_t *plain = series("'by':'process'"), *compact = series("'by':'process','compact':true");

	ck_assert(json_array_size(plain) == 12 && json_array_size(compact) == 12);
	for (size_t i = 0; i < 12; i++)
		if (i < 8 && i % 2 == 0)
			ck_assert(json_equal(json_array_get(plain, i), json_array_get(compact, i)));
		else
			assert_same_values(json_array_get(plain, i), json_array_get(compact, i));
}
END_TEST

START_TEST(the_last_period_shows_what_came_in_it_and_then_nothing)
{
	json_t *all = nullptr;

	daemon_start("--period 200ms");
	ask("push", "{'counters':{'c':7},'timers':{'t':[1,9000000]}}");
	WAIT_UNTIL(json_integer_value(at(series(""), "name=c/increase")) == 7);

	/* On a slow machine a period can pass unseen, so it is offered again. */
	WAIT_UNTIL(ask("push", "{'counters':{'c':100},'timers':{'t':[1000,2000]}}") &&
	           json_integer_value(at(all = series(""), "name=c/increase")) >= 100);

	int64_t pushes = integer_at(all, "name=c/increase") / 100;

	ck_assert(number_at(all, "name=c/rate") > 0);
	ck_assert_int_eq(integer_at(all, "name=t/period/count"), 2 * pushes);
	ck_assert_int_eq(integer_at(all, "name=t/period/sum_ns"), 3000 * pushes);
	ck_assert_double_eq_tol(number_at(all, "name=t/period/min_ns"), 1000, 32);
	ck_assert_double_eq_tol(number_at(all, "name=t/period/max_ns"), 2000, 64);
	ck_assert_int_eq(integer_at(all, "name=t/max_ns"), 9000000);

	WAIT_UNTIL(integer_at(all = series(""), "name=c/increase") == 0);
	ck_assert(number_at(all, "name=c/rate") == 0 && json_is_null(at(all, "name=t/period/p50_ns")));
}
END_TEST

START_TEST(a_rate_is_by_the_time_that_really_passed)
{
	pid_t daemon = daemon_start("--period 500ms");
	struct worker worker = worker_with("a", 1000);
	json_t *all = nullptr;

	/* The pause stretches the period that holds the push, unless that has just ended. */
	process_pause(daemon);
	usleep(1500000);
	kill(daemon, SIGCONT);
	WAIT_UNTIL(json_integer_value(at(all = series(""), "name=c/increase")) == 1000);
	ck_assert_double_le(number_at(all, "name=c/rate"), 1000 / 1.5);
	worker_exit(worker, 0);
}
END_TEST

START_TEST(reset_restarts_counters_and_timers_only)
{
	daemon_start("");

	struct worker worker = worker_with("a", 500);

	ask("push", "{'app':'b','counters':{'c':9}}");
	ck_assert_int_eq(integer_at(ask("reset", "{'app':'a'}"), "series"), 2);

	json_t *all = series("'app':'a'");

	ck_assert_int_eq(integer_at(all, "name=c/total"), 0);
	ck_assert(integer_at(all, "name=t/count") == 0 && json_is_null(at(all, "name=t/max_ns")));
	ck_assert(number_at(all, "name=g/value") == 500 && integer_at(all, "name=r/acquired") == 500);
	ck_assert_int_eq(total_of("c"), 9);

	call(worker.connection, "push", "{'counters':{'c':3},'timers':{'t':40}}");
	ck_assert_int_eq(integer_at(series(format("'pid':%d", worker.pid)), "name=c/total"), 3);
	worker_exit(worker, 0);
	process_ended(worker.pid);
	ck_assert_int_eq(total_of("c"), 12);
	ck_assert_int_eq(integer_at(series(""), "name=t/max_ns"), 40);
}
END_TEST

START_TEST(forget_drops_what_is_retained_and_leaves_what_runs)
{
	daemon_start("");
	worker_with("a", 1);
	ask("push", "{'app':'a','counters':{'c':20,'c2':1,'d':1}}");
	ask("push", "{'app':'b','counters':{'c':300}}");
	ck_assert_int_eq(integer_at(ask("forget", "{'match':'c*','app':'a'}"), "series"), 2);
	ck_assert_int_eq(total_of("c"), 301);
	ck_assert_int_eq(total_of("c2"), -1);

	ask("reset", "{'match':'d'}");
	ask("forget", "{'match':'d'}");
	ask("push", "{'app':'a','counters':{'d':5}}");
	ck_assert_int_eq(total_of("d"), 5);
}
END_TEST

START_TEST(totals_are_exact_above_2_to_the_53_and_never_wrap)
{
	daemon_start("");
	ask("push", "{'counters':{'exact':9007199254740992,'full':9223372036854775807}}");
	ask("push", "{'counters':{'exact':1,'full':5}}");
	ask("push", "{'app':'other','counters':{'full':9223372036854775807}}");
	ck_assert_int_eq(total_of("exact"), 9007199254740993);
	ck_assert_int_eq(total_of("full"), INT64_MAX);
}
END_TEST

START_TEST(a_gauge_comes_back_as_it_was_sent)
{
	daemon_start("");
	ask("push", "{'gauges':{'nan':'NaN','up':'+Inf','down':'-Inf','sum':'+Inf','huge':1e308}}");
	ask("push", "{'gauge_steps':{'sum':'-Inf','huge':1e308}}");

	json_t *all = series("");

	ck_assert_str_eq(string_at(all, "name=nan/value"), "NaN");
	ck_assert_str_eq(string_at(all, "name=up/value"), "+Inf");
	ck_assert_str_eq(string_at(all, "name=down/min"), "-Inf");
	ck_assert_str_eq(string_at(all, "name=sum/value"), "NaN");
	ck_assert_str_eq(string_at(all, "name=huge/value"), "+Inf");

	for (int round = 0; round < 500; round++) {
		double value = ldexp((double)(int64_t)random_next(),
		                     (int)random_below(round % 2 ? 1800 : 80) - (round % 2 ? 900 : 70));

		ask("push", "{'gauges':{'g':%.17e}}", value);
		ck_assert_msg(number_at(series("'match':'g'"), "0/value") == value, "%.17g changed", value);
	}
}
END_TEST

START_TEST(text_stays_text_and_near_names_stay_apart)
{
	const char *sent = "=SUM(\\\"a\\\\\\n\\u001b[2J\u4e2d\\ud83d\\ude00",
		   *meant = "=SUM(\"a\\\n\x1b[2J\u4e2d\U0001f600";

	daemon_start("");
	ask("push", "{'app':'%s','labels':{'%s':'%s'},'counters':{'%s':1}}", sent, sent, sent, sent);
	ask("report", "{'kind':'custom','app':'%s','name':'%s','message':'%s'}", sent, sent, sent);

	json_t *dump = ask("dump", "{}");

	ck_assert_str_eq(string_at(dump, "series/0/name"), meant);
	ck_assert_str_eq(string_at(dump, "series/0/app"), meant);
	ck_assert_str_eq(json_string_value(json_object_get(at(dump, "series/0/labels"), meant)), meant);
	ck_assert_str_eq(string_at(dump, "findings/0/message"), meant);
	WAIT_UNTIL(strstr(file_read("statd.log"), "\\n\\x1b[2J"));
	ck_assert_ptr_null(strchr(file_read("statd.log"), '\x1b'));

	ask("push", "{'counters':{'a.b':1,'a_b':1},'gauges':{'a.b':1},'timers':{'a.b':1}}");
	ask("push", "{'labels':{'app':'x'},'counters':{'a.b':1}}");
	ask("push", "{'labels':{'app':''},'counters':{'a.b':1}}");
	ck_assert_uint_eq(json_array_size(series("'match':'a?b','by':'name'")), 6);
}
END_TEST

START_TEST(findings_are_selected_by_age_and_revision)
{
	daemon_start("");
	ask("report", "{'kind':'custom','message':'first','op':'matmul'}");

	json_t *dump = ask("dump", "{}");

	ask("report", "{'kind':'custom','message':'second'}");

	json_t *later = ask("dump", "{'after':%d}", (int)integer_at(dump, "revision"));

	ck_assert_str_eq(string_at(dump, "findings/0/op"), "matmul");
	ck_assert(json_is_null(at(dump, "findings/0/name")) && json_is_null(at(dump, "findings/0/resolved_at")));
	ck_assert_uint_eq(length_at(later, "findings"), 1);
	ck_assert_str_eq(string_at(later, "findings/0/message"), "second");
	ck_assert_uint_eq(length_at(ask("dump", "{'since_ns':3600e9}"), "findings"), 2);
	ck_assert_uint_eq(length_at(ask("dump", "{'since_ns':1}"), "findings"), 0);
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF(
		"dump", an_empty_dump_has_every_part, series_group_by_app_process_or_name,
		an_ended_process_leaves_its_counts_but_not_its_gauges_or_live, filters_select_and_bad_ones_are_named,
		a_large_dump_has_each_series_once_in_order, a_process_that_ends_during_a_dump_has_each_series_once,
		a_process_has_its_series_in_order_however_many_they_are, after_process_leaves_out_all_that_came_before,
		a_compact_dump_names_the_members_once_for_each_kind,
		the_last_period_shows_what_came_in_it_and_then_nothing, a_rate_is_by_the_time_that_really_passed,
		reset_restarts_counters_and_timers_only, forget_drops_what_is_retained_and_leaves_what_runs,
		totals_are_exact_above_2_to_the_53_and_never_wrap, a_gauge_comes_back_as_it_was_sent,
		text_stays_text_and_near_names_stay_apart, findings_are_selected_by_age_and_revision);
}
