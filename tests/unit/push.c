/* Reporting by JSON: each kind adds up, and a message is applied whole or not at all. */
#include <inttypes.h>
#include <signal.h>

#include "proto/limits.h"
#include "tests/support/worker.h"

static struct connection start(const char *options)
{
	daemon_start(options);
	return connection_open();
}

static json_t *series(struct connection connection)
{
	return at(call(connection, "dump", "{'parts':['series']}"), "series");
}

static int handle_of(struct connection connection, const char *params)
{
	json_t *handle = call(connection, "counter.get", "%s", params);

	ck_assert(json_is_integer(handle));
	return (int)json_integer_value(handle);
}

static char *labels(int count, int name_size, int value_size)
{
	char *text = "";

	for (int i = 0; i < count; i++)
		text = format("%s%s'%0*d':'%0*d'", text, i ? "," : "", name_size, i, value_size, i);
	return text;
}

START_TEST(all_four_kinds_add_up)
{
	struct connection connection = start("");

	for (int i = 0; i < 2; i++)
		notify(connection, "push",
		       "{'labels':{'queue':'q17'},'counters':{'c':3},'gauges':{'g':7.5},'gauge_steps':{'s':-2},"
		       "'timers':{'t':[1200,900],'u':5},'resources':{'r':{'acquire_attempts':4,'acquired':3,"
		       "'acquired_bytes':300,'release_attempts':2,'released':1,'released_bytes':50}}}");

	json_t *all = series(connection);
	static const struct {
		const char *path;
		double value;
	} figures[] = {
		{ "name=c/total", 6 },
		{ "name=g/value", 7.5 },
		{ "name=s/value", -4 },
		{ "name=t/count", 4 },
		{ "name=t/sum_ns", 4200 },
		{ "name=t/min_ns", 900 },
		{ "name=t/max_ns", 1200 },
		{ "name=t/second_max_ns", 1200 },
		{ "name=u/p50_ns", 5 },
		{ "name=r/acquire_attempts", 8 },
		{ "name=r/acquired", 6 },
		{ "name=r/acquired_bytes", 600 },
		{ "name=r/release_attempts", 4 },
		{ "name=r/released", 2 },
		{ "name=r/released_bytes", 100 },
		{ "name=r/live", 4 },
		{ "name=r/live_bytes", 500 },
	};

	for (size_t i = 0; i < LENGTH(figures); i++)
		ck_assert_msg(json_number_value(at(all, figures[i].path)) == figures[i].value, "%s in %s",
		              figures[i].path, json_dumps(all, 0));
	ck_assert_str_eq(string_at(all, "name=t/labels/queue"), "q17");
	ck_assert_str_eq(string_at(all, "name=t/app"), "default");
	ck_assert_str_eq(string_at(all, "name=r/kind"), "resource");
}
END_TEST

START_TEST(every_spelling_reaches_the_same_series)
{
	static const char *const spellings[] = {
		"{'labels':{'a':'x','gpu':'3'},'counters':{'n':1000}}",
		"{'labels':{'gpu':'3','a':'x'},'counters':{'n':1e3}}",
		"{'counters':{'n':1000.0},'labels':{'gpu':3,'a':'x'}}",
		"{'labels':{'gpu':3.0,'a':'\\u0078'},'counters':{'\\u006e':1.0E+3},'app':'default'}",
		"{ 'labels' : { 'a' : 'x' ,\t'gpu' : 3 } , 'counters' : { 'n' : 1000 } , 'gauges' : { } }",
	};
	struct connection connection = start("");

	for (size_t i = 0; i < LENGTH(spellings); i++)
		call(connection, "push", "%s", spellings[i]);
	call(connection, "counter.add", "[%d.0,1e3]", handle_of(connection, "{'name':'n','labels':{'gpu':3,'a':'x'}}"));
	ck_assert_uint_eq(json_array_size(series(connection)), 1);
	ck_assert_int_eq(total_of("n"), 1000 * (LENGTH(spellings) + 1));

	call(connection, "push", "{'labels':{'rate':0.1},'counters':{'m':1}}");
	ck_assert_str_eq(string_at(series(connection), "name=m/labels/rate"), "0.1");

	call(connection, "push", "{'gauges':{'loss':'-Infinity'}}");
	ck_assert_str_eq(string_at(series(connection), "name=loss/value"), "-Inf");
	ASSERT_CONTAINS(refusal(connection, RPC_PARSE_ERROR, "push", "{'gauges':{'loss':NaN}}"), "as strings");
}
END_TEST

START_TEST(a_bad_member_is_named_and_nothing_is_applied)
{
	static const char *const cases[][2] = {
		{ "'timers':{'t':1,'culprit':-1}", "culprit" },
		{ "'timers':{'culprit':[1,2.5]}", "culprit" },
		{ "'timers':{'culprit':[1,[2]]}", "culprit" },
		{ "'timers':{'culprit':1e19}", "culprit" },
		{ "'timers':{'culprit':9223372036854775808.0}", "culprit" },
		{ "'timers':{'':1}", "name" },
		{ "'timers':[1]", "timers" },
		{ "'gauge_steps':{'culprit':'seven'}", "culprit" },
		{ "'gauge_steps':{'culprit':null}", "culprit" },
		{ "'resources':{'culprit':1}", "culprit" },
		{ "'resources':{'r':{'acquired':1,'released':-1}}", "released" },
		{ "'resources':{'r':{'aquired':1}}", "aquired" },
		{ "'resources':{'r':{'unpaired':'maybe'}}", "unpaired" },
		{ "'labels':{'culprit':{}}", "culprit" },
		{ "'labels':['a']", "labels" },
		{ "'app':''", "app" },
		{ "'app':[]", "app" },
		{ "'counter':{'n':1}", "counter" },
	};
	struct connection connection = start("");

	call(connection, "push", "{'counters':{'old':1},'gauges':{'g':1}}");
	for (size_t i = 0; i < LENGTH(cases); i++)
		ASSERT_CONTAINS(refusal(connection, RPC_INVALID_PARAMS, "push",
		                        "{'counters':{'old':1,'new':1},'gauges':{'g':2},%s}", cases[i][0]),
		                cases[i][1]);
	ck_assert_uint_eq(json_array_size(series(connection)), 2);
	ck_assert_int_eq(total_of("old"), 1);
	ck_assert(json_number_value(at(series(connection), "name=g/value")) == 1);
}
END_TEST

START_TEST(names_and_labels_pass_up_to_their_limits)
{
	struct connection connection = start("");
	const char *longest = labels(LABELS_MAX, LABEL_BYTES_MAX, LABEL_BYTES_MAX);

	call(connection, "push", "{'labels':{%s},'counters':{'%0*d':1}}", longest, NAME_BYTES_MAX, 0);
	ASSERT_CONTAINS(refusal(connection, RPC_LIMIT, "push", "{'counters':{'%0*d':1}}", NAME_BYTES_MAX + 1, 0),
	                "200");
	ASSERT_CONTAINS(refusal(connection, RPC_LIMIT, "push", "{'labels':{%s},'counters':{'n':1}}",
	                        labels(LABELS_MAX + 1, 2, 2)),
	                "16");
	ASSERT_CONTAINS(refusal(connection, RPC_LIMIT, "counter.get", "{'labels':{%s},'name':'n'}",
	                        labels(1, 1, LABEL_BYTES_MAX + 1)),
	                "256");
	ck_assert_uint_eq(json_array_size(series(connection)), 1);
	ck_assert_uint_eq(json_object_size(at(series(connection), "0/labels")), LABELS_MAX);
}
END_TEST

START_TEST(past_the_series_limit_what_was_accepted_stays)
{
	struct connection connection = start("--limit series=3");

	call(connection, "push", "{'counters':{'a':1,'b':1}}");
	ASSERT_CONTAINS(refusal(connection, RPC_LIMIT, "push", "{'counters':{'a':1,'c':1,'d':1}}"), "series");
	ck_assert_uint_eq(json_array_size(series(connection)), 2);
	call(connection, "push", "{'counters':{'a':1,'e':1}}");
	refusal(connection, RPC_LIMIT, "counter.get", "{'name':'f'}");
	ck_assert_int_eq(total_of("a"), 2);
	ck_assert_int_eq(integer_at(ask("status", "{}"), "limits/series/used"), 3);
	ck_assert_int_ge(integer_at(ask("status", "{}"), "limits/series/refused"), 2);
	WAIT_UNTIL(at(findings_of("dropped"), "name=series"));

	call(connection, "forget", "{'match':'b'}");
	call(connection, "push", "{'counters':{'f':1}}");
}
END_TEST

START_TEST(handles_belong_to_their_connection)
{
	struct connection connection = start(""), other = connection_open();
	int a = handle_of(connection, "{'name':'a'}"), b = handle_of(connection, "{'name':'b','app':'x'}");

	ck_assert_int_eq(handle_of(connection, "{'name':'a','labels':{}}"), a);
	call(connection, "counter.add", "[%d,3,%d,5,%d,4]", a, b, a);
	call(connection, "counter.add", "[]");

	ASSERT_CONTAINS(refusal(other, RPC_INVALID_PARAMS, "counter.add", "[%d,1]", a), "handle");
	ASSERT_CONTAINS(refusal(connection, RPC_INVALID_PARAMS, "counter.add", "[%d,1,4294967296,1]", a), "handle");
	refusal(connection, RPC_INVALID_PARAMS, "counter.add", "[%d,1,-1,1]", a);
	refusal(connection, RPC_INVALID_PARAMS, "counter.add", "[%d,1,%d,-1]", a, b);
	refusal(connection, RPC_INVALID_PARAMS, "counter.add", "[%d,1,%d,0.5]", a, b);
	refusal(connection, RPC_INVALID_PARAMS, "counter.add", "[%d,1,%d]", a, b);
	ck_assert_int_eq(total_of("a"), 7);
	ck_assert_int_eq(integer_at(series(connection), "app=x/total"), 5);
}
END_TEST

START_TEST(a_handle_outlives_forget)
{
	struct connection connection = start("");
	int a = handle_of(connection, "{'name':'a'}");

	call(connection, "counter.add", "[%d,3]", a);
	ask("forget", "{'match':'a'}");
	ask("push", "{'counters':{'b':1}}");
	call(connection, "counter.add", "[%d,5]", a);
	ck_assert_int_eq(total_of("a"), 5);
	ck_assert_int_eq(total_of("b"), 1);
}
END_TEST

START_TEST(a_random_workload_adds_up_exactly)
{
	enum {
		SENDERS = 4,
		COUNTERS = 300
	};
	pid_t daemon = daemon_start("--period 20ms");
	struct worker workers[SENDERS];
	int64_t totals[COUNTERS] = {};

	for (int i = 0; i < SENDERS; i++)
		workers[i] = worker_start(i % 2 ? "app" : nullptr);
	for (int round = 0; round < 5000; round++) {
		struct worker *worker = &workers[random_below(SENDERS)];
		int counter = round < COUNTERS ? round : (int)random_below(COUNTERS);
		int64_t amount = (int64_t)(random_next() >> 12);

		totals[counter] += amount;
		if (random_below(2))
			notify(worker->connection, "push", "{'counters':{'n%d':%" PRId64 "}}", counter, amount);
		else
			notify(worker->connection, "counter.add", "[%d,%" PRId64 "]",
			       handle_of(worker->connection, format("{'name':'n%d'}", counter)), amount);
		if (random_below(200) == 0) {
			call(worker->connection, "status", "{}");
			worker_kill(*worker, SIGKILL);
			*worker = worker_start(random_below(2) ? "app" : nullptr);
		}
	}
	for (int i = 0; i < SENDERS; i++)
		call(workers[i].connection, "status", "{}");
	for (int i = 0; i < COUNTERS; i++)
		ck_assert_int_eq(total_of(format("n%d", i)), totals[i]);
	daemon_stop(daemon, SIGTERM);
}
END_TEST

START_TEST(watches_come_and_go)
{
	struct connection connection = start("");
	struct worker worker = worker_start("trainer");

	call(connection, "watch.add", "{'name':'kept','size':8,'address':'0x7F00'}");
	call(worker.connection, "watch.add", "{'name':'removed','size':16,'dtype':'bf16'}");
	call(worker.connection, "watch.add", "{'name':'own','size':16,'allow_inf':true}");
	call(worker.connection, "watch.remove", "{'name':'removed'}");
	ASSERT_CONTAINS(refusal(connection, RPC_INVALID_PARAMS, "watch.add", "{'name':'w'}"), "size");
	ASSERT_CONTAINS(refusal(connection, RPC_INVALID_PARAMS, "watch.add", "{'name':'w','size':8,'dtype':'f33'}"),
	                "dtype");
	ASSERT_CONTAINS(refusal(connection, RPC_INVALID_PARAMS, "watch.add", "{'name':'w','size':8,'address':'here'}"),
	                "address");

	json_t *dump = ask("dump", "{}");

	ck_assert_uint_eq(length_at(dump, "watches"), 2);
	ck_assert_str_eq(string_at(dump, "watches/name=kept/address"), "0x7f00");
	ck_assert_int_eq(integer_at(dump, "watches/name=own/pid"), worker.pid);
	ck_assert(json_is_true(at(dump, "watches/name=own/allow_inf")));

	worker_exit(worker, 0);
	process_ended(worker.pid);
	ck_assert_int_eq(integer_at(ask("forget", "{'match':'k*'}"), "watches"), 1);
	ck_assert_uint_eq(length_at(ask("dump", "{}"), "watches"), 0);
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("push", all_four_kinds_add_up, every_spelling_reaches_the_same_series,
	                a_bad_member_is_named_and_nothing_is_applied, names_and_labels_pass_up_to_their_limits,
	                past_the_series_limit_what_was_accepted_stays, handles_belong_to_their_connection,
	                a_handle_outlives_forget, a_random_workload_adds_up_exactly, watches_come_and_go);
}
