/* What a scrape says. tests/system/prometheus.c shows the same to promtool and to Prometheus. */
#include <inttypes.h>
#include <math.h>
#include <pwd.h>
#include <signal.h>
#include <string.h>

#include "tests/support/scrape.h"
#include "tests/support/worker.h"

#define NAMES_OF_A_LONG_SCRAPE 40000
#define LONG_END ".with.enough.words.behind.it.that.the.kernel.cannot.hold.the.whole.reply"

static pid_t daemon_pid;

static void start(const char *options)
{
	daemon_pid = daemon_start(format(ANY_PORT " %s", options));
}

static const char *metrics(const char *params)
{
	json_t *pieces = at(ask("metrics", "%s", params), "text");
	AUTO(drop_memory) char *text = nullptr;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	for (size_t i = 0; i < json_array_size(pieces); i++)
		fputs(json_string_value(json_array_get(pieces, i)), out);
	fclose(out);
	return check_scrape(format("%s", text));
}

/* A whole line, written with ' for ". */
static void assert_sample(const char *text, const char *family, const char *app, const char *rest)
{
	const struct passwd *entry = getpwuid(geteuid());
	char *line = format("\n%s{app='%s',user='%s'%s\n", family, app,
	                    entry ? entry->pw_name : format("%u", geteuid()), rest);

	for (char *quote = line; (quote = strchr(quote, '\''));)
		*quote = '"';
	ck_assert_msg(strstr(text, line), "no line %s in: %.2500s", line, text);
}

START_TEST(names_follow_the_conventions)
{
	static const struct {
		const char *kind, *name, *family;
		bool renamed;
	} cases[] = {
		{ "counters", "jobs", "jobs_total", false },
		{ "counters", "jobs_total", "jobs_total", true },
		{ "counters", "queue.enqueue", "queue_enqueue_total", true },
		{ "counters", "aclrtMalloc", "aclrt_malloc_total", true },
		{ "counters", "HTTP 5xx--errors", "http_5xx_errors_total", true },
		{ "counters", "5xx", "app_5xx_total", true },
		{ "gauges", "queue_depth", "queue_depth", false },
		{ "gauges", "worker.count", "worker_count_value", true },
		{ "gauges", "wait_ms", "waitms", true },
		{ "gauges", "statd_findings", "app_statd_findings", true },
		{ "gauges", "up", "up_value", true },
		{ "gauges", "内存", "unnamed", true },
		{ "timers", "queue.cost", "queue_cost_seconds_count", true },
		{ "timers", "step_seconds", "step_seconds_count", true },
	};

	start("");
	for (size_t i = 0; i < LENGTH(cases); i++) {
		ask("push", "{'%s':{'%s':1}}", cases[i].kind, cases[i].name);
		assert_sample(metrics("{}"), cases[i].family, "default",
		              cases[i].renamed ? format(",statd_name='%s'} 1", cases[i].name) : "} 1");
	}
}
END_TEST

START_TEST(labels_that_clash_are_renamed)
{
	start("");
	ask("push",
	    "{'counters':{'c':1},'labels':{'GPU':'0','app':'a','e':'','le':'1','q.id':'\\'\\\\\\n','rank_2':'2'}}");
	assert_sample(
		metrics("{}"), "c_total", "default",
		",GPU='0',label_app='a',label_e_empty='true',label_le='1',label_q_2eid='\\'\\\\\\n',rank_2='2'} 1");
}
END_TEST

START_TEST(no_name_or_label_merges_or_breaks_anything)
{
	start("");

	size_t count = push_hostile_series();
	const char *texts[] = { scrape(metrics_port()), metrics("{}") };

	for (size_t i = 0; i < LENGTH(texts); i++) {
		/* A counter, a gauge, and a histogram's 30 buckets, sum and count. */
		ck_assert_uint_eq(count_samples(texts[i], "") - count_samples(texts[i], "statd_"), count * (2 + 32));
		ck_assert_uint_eq(count_samples(texts[i], "statd_resource_"), count * 8);
		ck_assert(sum_samples(texts[i], "statd_resource_live{") == (double)count);
	}
	daemon_stop(daemon_pid, SIGTERM);
}
END_TEST

START_TEST(random_names_neither_merge_nor_split)
{
	static const char *const parts[] = { "a", "b", "s", "B", "9", ".", "_", "é", "_total", "_seconds", "_count" };

	start("");

	struct connection connection = connection_open();

	for (int i = 0; i < 5000; i++) {
		const char *words[2] = { "", "" };

		for (size_t word = 0; word < LENGTH(words); word++)
			for (uint64_t left = 1 + random_below(4 - 2 * word); left; left--)
				words[word] = format("%s%s", words[word], parts[random_below(LENGTH(parts))]);
		notify(connection, "push", "{'%s':{'%s':1},'labels':{'%s':'%s'}}",
		       random_below(2) ? "counters" : "gauges", words[0], words[1], random_below(2) ? "1" : "");
	}

	size_t series = length_at(call(connection, "dump", "{}"), "series");
	const char *text = metrics("{}");

	ck_assert_uint_eq(count_samples(text, "") - count_samples(text, "statd_"), series);
}
END_TEST

START_TEST(a_series_keeps_its_identity_when_another_collides)
{
	start("");
	ask("push", "{'counters':{'jobs_done':1}}");
	assert_sample(metrics("{}"), "jobs_done_total", "default", "} 1");
	ask("push", "{'counters':{'jobs.done':2,'jobs.failed':3},'gauges':{'jobs_done_total':4}}");
	assert_sample(metrics("{}"), "jobs_done_total", "default", "} 1");
	assert_sample(metrics("{}"), "jobs_done_total", "default", ",statd_name='jobs.done'} 2");
	assert_sample(metrics("{}"), "jobs_done_total_value", "default", ",statd_name='jobs_done_total'} 4");
}
END_TEST

START_TEST(names_that_come_during_a_scrape_split_no_family)
{
	start("");
	push_counters("job.", NAMES_OF_A_LONG_SCRAPE, LONG_END);

	int fd = http_open(metrics_port(), GET_METRICS);

	ck_assert_int_eq(recv(fd, &(char){}, 1, MSG_PEEK), 1);
	push_counters("job-", 1000, LONG_END);
	push_counters("job_", 1000, LONG_END);
	ck_assert_uint_eq(count_samples(check_scrape(http_body(http_rest(fd))), "job_"), NAMES_OF_A_LONG_SCRAPE);
	ck_assert_uint_eq(count_samples(scrape(metrics_port()), "job_"), NAMES_OF_A_LONG_SCRAPE + 2000);
}
END_TEST

START_TEST(shared_families_are_bounded_by_their_users_buffers)
{
	start("--limit buffers=64K");
	push_counters("job.", 1000, "");
	push_counters("job_", 1000, "");

	const char *text = scrape(metrics_port());

	ck_assert_uint_gt(count_samples(text, "job_"), 1000);
	ck_assert_uint_lt(count_samples(text, "job_"), 2000);
	ck_assert(sum_samples(text, "statd_user_refusals{") > 0);
	ck_assert_int_lt(integer_at(ask("status", "{}"), "limits/buffers/used"), 8 * KIB);
}
END_TEST

START_TEST(numbers_are_exact)
{
	start("");
	ask("push", "{'counters':{'big':9223372036854775807},'timers':{'t':[9007199254740993,7]},"
	            "'gauges':{'a':'NaN','b':'+Inf','c':'-Inf','d':0.1,'e':-1e300,'f':'+Inf'}}");
	ask("push", "{'gauge_steps':{'f':'-Inf'}}");

	const char *text = metrics("{}");
	const char *samples[][2] = {
		{ "big_total", "9223372036854775807" },
		{ "t_seconds_sum", "9007199.254741" },
		{ "a", "NaN" },
		{ "b", "+Inf" },
		{ "c", "-Inf" },
		{ "d", "0.1" },
		{ "e", "-1e+300" },
		{ "f", "NaN" },
	};

	for (size_t i = 0; i < LENGTH(samples); i++)
		assert_sample(text, samples[i][0], "default", format("} %s", samples[i][1]));
}
END_TEST

START_TEST(a_gauge_has_the_shortest_digits_that_read_back)
{
	static double values[5000];

	start("");

	struct connection connection = connection_open();

	for (size_t i = 0; i < LENGTH(values); i++) {
		double significands[] = { (double)(int64_t)random_next(), 0x1p63, nextafter(0x1p63, 0) };

		values[i] = i % 4 == 3 ? (double)random_below(100000) / 1000
		                       : ldexp(significands[i % 4], (int)random_below(70) - 80);
		notify(connection, "push", "{'gauges':{'g%04zu':%.17e}}", i, values[i]);
	}

	const char *text = metrics("{'match':'g*'}");

	for (size_t i = 0; i < LENGTH(values); i++) {
		int digits = 15;

		while (strtod(format("%.*g", digits, values[i]), nullptr) != values[i])
			digits++;
		text = strstr(text, "} ") + 2;

		const char *shown = format("%.*s", (int)strcspn(text, "\n"), text);

		ck_assert_str_eq(shown, format("%.*g", digits, values[i]));
	}
}
END_TEST

START_TEST(resources_are_whole_with_few_names_and_with_many)
{
	start("");
	push_counters("job.", 1000, "");

	struct connection connection = connection_open();

	for (size_t count = 0, goal = 5; goal <= 500; goal *= 10) {
		for (; count < goal; count++)
			for (int label = 0; label < 3; label++)
				notify(connection, "push",
				       "{'resources':{'job.%0190zu':{'acquired':2}},'labels':{'l':%d}}", count, label);

		const char *text = metrics("{}");

		ck_assert_uint_eq(count_samples(text, "statd_resource_"), 3 * count * 8);
		ck_assert(sum_samples(text, "statd_resource_live{") == (double)(3 * count * 2));
	}
}
END_TEST

START_TEST(buckets_count_exactly_what_is_within_their_bounds)
{
	uint64_t durations[400];

	start("");
	for (size_t i = 0; i < LENGTH(durations); i++) {
		uint64_t power = UINT64_C(1) << random_below(42);

		durations[i] = i % 2 ? power - 1 + random_below(3) : random_below(power);
		ask("push", "{'timers':{'t':%" PRIu64 "}}", durations[i]);
	}

	const char *text = metrics("{}");

	for (uint64_t bound = 1023; bound < 300 * SECOND; bound = 2 * bound + 1) {
		size_t within = 0;

		for (size_t i = 0; i < LENGTH(durations); i++)
			within += durations[i] <= bound;
		assert_sample(text, "t_seconds_bucket", "default",
		              format(",le='%.9f'} %zu", (double)bound / SECOND, within));
	}
	assert_sample(text, "t_seconds_bucket", "default", ",le='+Inf'} 400");
	assert_sample(text, "t_seconds_count", "default", "} 400");
}
END_TEST

static void assert_totals(int total)
{
	static const char *const families[] = { "jobs_total", "cost_seconds_count", "statd_resource_acquired_total" };
	const char *text = scrape(metrics_port());

	for (size_t i = 0; i < LENGTH(families); i++)
		assert_sample(text, families[i], "trainer",
		              format("%s} %d", i == 2 ? ",resource='stream'" : "", total));
}

START_TEST(counters_outlast_resets_exits_and_a_killed_daemon)
{
	start("");
	for (int round = 1; round <= 4; round++) {
		struct worker worker = worker_start("trainer");

		notify(worker.connection, "push",
		       "{'counters':{'jobs':1},'timers':{'cost':5},'resources':{'stream':{'acquired':1}}}");
		assert_totals(round);
		if (round % 2 == 0) {
			daemon_stop(daemon_pid, SIGKILL);
			start("");
		}
		ask("reset", "{}");
		ck_assert_int_eq(total_of("jobs"), 0);
		assert_totals(round);
		worker_kill(worker, SIGKILL);
		assert_totals(round);
	}
}
END_TEST

START_TEST(memory_stalls_and_findings_are_there)
{
	start("");

	struct worker worker = worker_start("trainer");
	const char *process = format(",pid='%d',process='1'", worker.pid);

	call(worker.connection, "heartbeat.beat", "{'name':'loop','timeout_ns':1000000}");
	call(worker.connection, "step", "{'step':7}");
	ask("devices.update",
	    "{'source':'nvml','interval_ns':60000000000,'processes':[{'pid':%d,'devices':{'gpu0':{'now':5}}}]}",
	    worker.pid);
	WAIT_UNTIL(sum_samples(metrics("{}"), "statd_heartbeat_stalled{") == 1);

	const char *text = metrics("{}");

	assert_sample(text, "statd_process_step", "trainer", format("%s} 7", process));
	assert_sample(text, "statd_process_device_bytes", "trainer", format("%s,device='gpu0'} 5", process));
	assert_sample(text, "statd_findings", "trainer", ",kind='stall',name='loop'} 1");
	ck_assert(sum_samples(text, "statd_process_rss_bytes{") > 4096 && sum_samples(text, "statd_rss_bytes ") > 4096);
	ck_assert_uint_eq(count_samples(text, "statd_process_xsmem"), 0);
	ASSERT_CONTAINS(text, "\nstatd_store_failing 0\n");

	call(worker.connection, "heartbeat.idle", "{'name':'loop'}");
	assert_sample(metrics("{}"), "statd_heartbeat_stalled", "trainer", format("%s,heartbeat='loop'} 0", process));
	worker_kill(worker, SIGKILL);
	worker_kill(worker_start("trainer"), SIGKILL);
	WAIT_UNTIL(json_array_size(findings_of("signaled")) == 2);
	text = metrics("{}");
	assert_sample(text, "statd_findings", "trainer", ",kind='signaled',signal='SIGKILL'} 2");
	ck_assert_uint_eq(count_samples(text, "statd_finding_timestamp_seconds{"), 2);
	ck_assert_uint_eq(count_samples(text, "statd_process_"), 0);
}
END_TEST

START_TEST(the_method_selects_as_a_dump_does)
{
	start("");
	ask("push", "{'app':'one','counters':{'q.x':1,'q_x':2,'r':4}}");
	ask("push", "{'app':'two','counters':{'q.x':8,'q_x':16}}");
	ck_assert(sum_samples(metrics("{'match':'q.*'}"), "") == 9);
	ck_assert(sum_samples(metrics("{'app':'one'}"), "") == 7);
	ck_assert(sum_samples(metrics("{'match':'statd_build_*'}"), "") == 1);
	ck_assert_str_eq(metrics("{'match':'nothing'}"), "");
	ASSERT_CONTAINS(refusal(connection_open(), -32602, "metrics", "{'by':'name'}"), "by");
}
END_TEST

START_TEST(the_method_shows_a_user_only_their_own)
{
	start("");
	ask("push", "{'counters':{'secret':1}}");
	ask("report", "{'kind':'secret','message':'m'}");
	worker_start("secret");
	ASSERT_CONTAINS(metrics("{}"), "secret");

	/* Only root can be somebody else. */
	if (seteuid(60001) < 0)
		return;
	ask("push", "{'counters':{'mine':1}}");
	assert_sample(metrics("{}"), "mine_total", "default", "} 1");
	ck_assert(!strstr(metrics("{}"), "secret") && !strstr(metrics("{}"), "root"));
	ck_assert_int_eq(seteuid(0), 0);
	ck_assert_uint_eq(count_samples(scrape(metrics_port()), "mine_total"), 1);
}
END_TEST

START_TEST(a_client_that_leaves_in_the_middle_leaves_nothing_held)
{
	start("");
	push_counters("job.", 5000, LONG_END);
	push_counters("job_", 5000, LONG_END);

	struct connection connection = connection_open();

	send_raw(connection, "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"metrics\"}\n");
	ck_assert_int_eq(fgetc(connection.replies), '{');
	WAIT_UNTIL(integer_at(ask("status", "{}"), "limits/buffers/used") > (int64_t)MIB);
	connection_close(connection);
	WAIT_UNTIL(integer_at(ask("status", "{}"), "limits/buffers/used") < (int64_t)(8 * KIB));
	daemon_stop(daemon_pid, SIGTERM);
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF(
		"prometheus", names_follow_the_conventions, labels_that_clash_are_renamed,
		no_name_or_label_merges_or_breaks_anything, random_names_neither_merge_nor_split,
		a_series_keeps_its_identity_when_another_collides, names_that_come_during_a_scrape_split_no_family,
		shared_families_are_bounded_by_their_users_buffers, numbers_are_exact,
		a_gauge_has_the_shortest_digits_that_read_back, resources_are_whole_with_few_names_and_with_many,
		buckets_count_exactly_what_is_within_their_bounds, counters_outlast_resets_exits_and_a_killed_daemon,
		memory_stalls_and_findings_are_there, the_method_selects_as_a_dump_does,
		the_method_shows_a_user_only_their_own, a_client_that_leaves_in_the_middle_leaves_nothing_held);
}
