/* The limits at their default size, with the daemon under a cap on memory and processor time. */
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/inotify.h>
#include <sys/resource.h>

#include "proto/limits.h"
#include "tests/support/scrape.h"
#include "tests/system/support/children.h"

#define PROMISED_MEMORY (512 * MIB)
#define DAEMON_AT_REST (48 * MIB) /* with its threads' stacks, which the cap counts in full */
#define PROCESSOR_SECONDS (MEMORY_IS_TRUE ? 20 : 100)

static pid_t daemon_pid;

static void cap(pid_t pid, int resource, rlim_t most)
{
	ck_assert_int_eq(prlimit(pid, resource, &(struct rlimit){ most, most }, nullptr), 0);
}

static struct connection start(const char *options)
{
	daemon_pid = daemon_start(format("--sample-interval 1s %s", options));
	cap(daemon_pid, RLIMIT_CPU, PROCESSOR_SECONDS);
	if (MEMORY_IS_TRUE)
		cap(daemon_pid, RLIMIT_DATA, PROMISED_MEMORY + DAEMON_AT_REST);

	struct connection connection = connection_open();

	call(connection, "push", "{'counters':{'before':7}}");
	return connection;
}

static void finish(void)
{
	ck_assert_int_eq(total_of("before"), 7);
	daemon_stop(daemon_pid, SIGTERM);
}

static int64_t limit_figure(struct connection connection, const char *limit, const char *figure)
{
	return integer_at(call(connection, "status", "{}"), format("limits/%s/%s", limit, figure));
}

/* Sends `count` notifications, each with its number between the two texts. None may be refused. */
static void notify_each(struct connection connection, const char *method, const char *before, unsigned count,
                        const char *after)
{
	for (unsigned i = 1; i <= count; i++)
		notify(connection, method, "%s%u%s", before, i, after);
	ck_assert_int_eq(integer_at(call(connection, "status", "{}"), "bad_notifications"), 0);
}

/* A list of `count` items, each with its number between the two texts. */
static char *numbered(const char *before, unsigned count, const char *after)
{
	char *text = format("%*s", (int)(count * (strlen(before) + strlen(after) + 8)), ""), *end = text;

	for (unsigned i = 0; i < count; i++)
		end += sprintf(end, "%s%s%u%s", i ? "," : "", before, i, after);
	return text;
}

START_TEST(a_million_series)
{
	struct connection connection = start("");

	push_counters("c", 999999, "");
	ASSERT_CONTAINS(refusal(connection, RPC_LIMIT, "push", "{'counters':{'c0':1,'more':1}}"), "series (1000000");
	call(connection, "push", "{'counters':{'c999998':1}}");
	ck_assert_int_eq(total_of("c0"), 1);
	ck_assert_int_eq(total_of("c999998"), 2);
	finish();
}
END_TEST

/* The largest keys fill the memory long before the series run out. Unfinished lines then fill the buffers too. */
START_TEST(memory_and_buffers_together)
{
	struct connection connection = start("--no-store");
	const char *labels = numbered(format("'%0250d", 0), LABELS_MAX, format("':'%0256d'", 0));
	const char *counters = numbered("'c", 1000, "':1"), *unfinished = format("%*s", 1000000, "[");
	int64_t accepted = 0;

	for (; limit_figure(connection, "memory", "refused") == 0; accepted++)
		notify(connection, "push", "{'app':'a%jd','labels':{%s},'counters':{%s}}", (intmax_t)accepted, labels,
		       counters);
	accepted--;
	ASSERT_CONTAINS(refusal(connection, RPC_LIMIT, "push", "{'labels':{%s},'counters':{%s}}", labels, counters),
	                "memory (448");
	ck_assert_int_gt(limit_figure(connection, "memory", "used"), 400 * MIB);

	struct connection last;

	do {
		last = connection_open();
		send_raw(last, unfinished);
	} while (limit_figure(connection, "buffers", "refused") == 0);
	ASSERT_CONTAINS(string_at(receive(last), "error/message"), "buffers (64");
	ck_assert_int_eq(total_of("c999"), accepted);
	finish();
}
END_TEST

/* Each ends with the test, which holds the other end of its input. */
static pid_t start_cat(const int ends[2])
{
	posix_spawn_file_actions_t actions;
	pid_t pid = 0;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO);
	if (posix_spawnp(&pid, "cat", &actions, nullptr, (char *[]){ "cat", nullptr }, (char *[]){ nullptr }) != 0)
		ck_abort_msg("cannot start a process");
	posix_spawn_file_actions_destroy(&actions);
	return pid;
}

START_TEST(processes)
{
	struct connection connection = start("--quiet");
	int ends[2];

	ck_assert_int_eq(pipe2(ends, O_CLOEXEC), 0);

	pid_t first = start_cat(ends);

	call(connection, "track", "{'pid':%d}", first);
	for (int i = 1; i < 4096; i++)
		notify(connection, "track", "{'pid':%d}", start_cat(ends));
	ASSERT_CONTAINS(refusal(connection, RPC_LIMIT, "hello", "{}"), "processes (4096");
	ck_assert_int_eq(limit_figure(connection, "processes", "refused"), 1);
	ck_assert_str_eq(string_at(process_of(first), "state"), "running");

	close(ends[1]);
	WAIT_UNTIL(limit_figure(connection, "processes", "used") == 0);
	call(connection, "hello", "{}");
	finish();
}
END_TEST

START_TEST(connections)
{
	struct connection connection = start(""), last = connection;
	struct rlimit files;

	ck_assert_int_eq(getrlimit(RLIMIT_NOFILE, &files), 0);
	cap(0, RLIMIT_NOFILE, files.rlim_max);
	WAIT_UNTIL(limit_figure(connection, "connections", "used") == 1);
	for (int i = 1; i < 8192; i++)
		last = connection_open();
	ASSERT_CONTAINS(string_at(receive(connection_open()), "error/message"), "connections (8192");
	call(last, "status", "{}");
	connection_close(last);
	WAIT_UNTIL(limit_figure(connection, "connections", "used") == 8191);
	finish();
}
END_TEST

START_TEST(watches_heartbeats_threads_apps_and_profiles)
{
	static const struct {
		const char *method, *before, *after, *refusal;
		unsigned count;
	} limits[] = {
		{ "watch.add", "{'size':8,'name':'w", "'}", "watches (10000", 10000 },
		{ "heartbeat.beat", "{'timeout_ns':1e12,'name':'h", "'}", "4096 heartbeats", 4096 },
		{ "span.begin", "{'name':'s','thread':", "}", "1024 threads", 1024 },
		{ "profile.start", "{'app':'a", "'}", "64 apps", 64 },
		{ "push", "{'counters':{'n':1},'app':'a", "'}", "1024 apps", 1024 },
	};
	struct connection connection = start("");

	call(connection, "hello", "{'app':'a1'}");
	for (size_t i = 0; i < LENGTH(limits); i++) {
		const char *method = limits[i].method, *before = limits[i].before, *after = limits[i].after;

		notify_each(connection, method, before, limits[i].count, after);
		ASSERT_CONTAINS(refusal(connection, RPC_LIMIT, method, "%s%u%s", before, limits[i].count + 1, after),
		                limits[i].refusal);
		call(connection, method, "%s1%s", before, after);
	}

	json_t *dump = ask("dump", "{'parts':['processes','watches']}");

	ck_assert_uint_eq(length_at(dump, "watches"), 10000);
	ck_assert_uint_eq(length_at(dump, "processes/0/heartbeats"), 4096);
	ck_assert_int_eq(total_of("n"), 1025);
	finish();
}
END_TEST

START_TEST(every_text_passes_up_to_its_limit)
{
	static const struct {
		const char *method, *before, *after;
		int bytes;
	} texts[] = {
		{ "hello", "{'app':'", "'}", 200 },
		{ "push", "{'counters':{'n':1},'app':'", "'}", 200 },
		{ "push", "{'gauges':{'", "':1}}", 200 },
		{ "push", "{'timers':{'", "':1}}", 200 },
		{ "push", "{'resources':{'", "':{'acquired':1}}}", 200 },
		{ "push", "{'counters':{'n':1},'labels':{'", "':'v'}}", 256 },
		{ "counter.get", "{'name':'", "'}", 200 },
		{ "heartbeat.beat", "{'name':'", "'}", 200 },
		{ "span.begin", "{'name':'", "'}", 200 },
		{ "span.event", "{'name':'", "'}", 200 },
		{ "watch.add", "{'size':8,'name':'", "'}", 200 },
		{ "watch.sample", "{'name':'w','op':'", "'}", 200 },
		{ "report", "{'message':'m','kind':'", "'}", 31 },
		{ "report", "{'kind':'k','message':'", "'}", 1000 },
		{ "report", "{'kind':'k','message':'m','name':'", "'}", 200 },
		{ "dump", "{'match':'", "'}", 1000 },
		{ "forget", "{'match':'", "'}", 1000 },
	};
	struct connection connection = start("");

	call(connection, "hello", "{}");
	call(connection, "watch.add", "{'size':8,'name':'w'}");
	for (size_t i = 0; i < LENGTH(texts); i++) {
		const char *method = texts[i].method, *before = texts[i].before, *after = texts[i].after;

		call(connection, method, "%s%0*d%s", before, texts[i].bytes, 0, after);
		ASSERT_CONTAINS(
			refusal(connection, RPC_LIMIT, method, "%s%0*d%s", before, texts[i].bytes + 1, 0, after),
			format("limit of %d bytes", texts[i].bytes));
		refusal(connection, RPC_LIMIT, method, "%s%01000000d%s", before, 0, after);
	}
	ck_assert_uint_eq(length_at(ask("dump", "{'match':'n'}"), "series"), 2);
	finish();
}
END_TEST

START_TEST(items_of_every_sort)
{
	static const struct {
		const char *method, *head, *before, *after, *tail;
	} lists[] = {
		{ "push", "{'counters':{", "'n", "':1", "}}" },
		{ "push", "{'gauges':{", "'n", "':1", "}}" },
		{ "push", "{'timers':{", "'n", "':1", "}}" },
		{ "push", "{'resources':{", "'n", "':{'acquired':1}", "}}" },
		{ "devices.update", "{'source':'svm','interval_ns':1e9,'processes':[", "{'devices':{},'pid':1", "}",
		  "]}" },
	};
	struct connection connection = start("");

	for (size_t i = 0; i < LENGTH(lists); i++) {
		const char *items = numbered(lists[i].before, REQUEST_ITEMS_MAX + 1, lists[i].after);

		ASSERT_CONTAINS(
			refusal(connection, RPC_LIMIT, lists[i].method, "%s%s%s", lists[i].head, items, lists[i].tail),
			"10000 items");
	}
	ck_assert_int_eq(limit_figure(connection, "series", "used"), 1);
	finish();
}
END_TEST

/* As a tree of jansson's, each of these would take 70 times its size. */
START_TEST(dense_lines_from_many_connections)
{
	char *objects = format("%*s", 3 * 340000, "");
	struct connection crowd[16];

	for (char *at = objects; *at; at += 3)
		at[0] = '{', at[1] = '}', at[2] = ',';
	start("");
	for (size_t i = 0; i < LENGTH(crowd); i++) {
		crowd[i] = connection_open();
		send_raw(crowd[i], format("[%s{}]\n", objects));
	}
	for (size_t i = 0; i < LENGTH(crowd); i++)
		ASSERT_CONTAINS(string_at(receive(crowd[i]), "error/message"), "past the limit");
	finish();
}
END_TEST

START_TEST(a_line_that_is_longer_than_the_memory)
{
	struct connection connection = start("");
	const char *piece = format("%*s", (int)MIB, "x");

	for (size_t sent = 0; sent <= PROMISED_MEMORY + DAEMON_AT_REST; sent += MIB)
		send_raw(connection, piece);
	send_raw(connection, "\n");
	ASSERT_CONTAINS(string_at(receive(connection), "error/message"), "1 MiB");
	call(connection, "status", "{}");
	finish();
}
END_TEST

START_TEST(the_latest_findings_stay_and_few_are_logged)
{
	struct connection connection = start("");
	uint64_t began = clock_ns(CLOCK_MONOTONIC);

	notify_each(connection, "report", "{'kind':'noise','message':'number ", 1500, "'}");

	json_t *findings = findings_of("noise");
	uint64_t windows = 2 + (clock_ns(CLOCK_MONOTONIC) - began) / (10 * SECOND);
	uint64_t logged = strtoul(shell("grep -c number statd.log").out, nullptr, 10);

	ck_assert_uint_eq(json_array_size(findings), 1000);
	ck_assert_str_eq(string_at(findings, "0/message"), "number 501");
	ck_assert(logged >= 200 && logged <= 200 * windows);
	ASSERT_CONTAINS(file_read("statd.log"), "more findings than the log takes");
	finish();
}
END_TEST

static size_t reports_of(const char *app)
{
	return length_at(ask("dump", "{'all':true,'parts':['processes'],'app':'%s'}", app), "processes");
}

/* Being tracked and untracked leaves a report, as a process that ends does. A finding makes it a notable one. */
START_TEST(the_latest_reports_stay)
{
	struct connection connection = start("--quiet");

	for (int i = 0; i < 2001; i++) {
		struct connection own = connection_open();

		notify(own, "hello", "{'app':'%s'}", i ? "notable" : "first");
		notify(own, "report", "{'kind':'k','message':'m'}");
		call(own, "untrack", "{'pid':%d}", getpid());
		connection_close(own);
	}
	for (int i = 0; i < 10001; i++) {
		notify(connection, "track", "{'pid':%d,'app':'%s'}", getpid(), i ? "ordinary" : "first");
		call(connection, "untrack", "{'pid':%d}", getpid());
	}
	ck_assert_uint_eq(reports_of("first"), 0);
	ck_assert_uint_eq(reports_of("notable"), 2000);
	ck_assert_uint_eq(reports_of("ordinary"), 10000);
	finish();
}
END_TEST

START_TEST(a_report_counts_what_it_leaves_out)
{
	start("--sample-interval 10ms");

	struct worker worker = worker_start("wide");

	call(worker.connection, "push", "{'counters':{%s}}", numbered("'c", 1500, "':1"));
	WAIT_UNTIL(integer_at(process_of(worker.pid), "memory/rss/samples") > 130);
	worker_exit(worker, 0);

	json_t *report = process_ended(worker.pid);

	ck_assert_uint_le(length_at(report, "history/rss"), 120);
	ck_assert_int_eq(integer_at(report, "series_omitted"), 500);
	ck_assert_uint_eq(length_at(ask("dump", "{'pid':%d,'all':true}", worker.pid), "series"), 1000);
	ck_assert_uint_eq(length_at(ask("dump", "{'app':'wide'}"), "series"), 1500);
	finish();
}
END_TEST

/* A loop over them all would run into the cap on processor time. */
START_TEST(a_limit_of_2_to_the_30_descriptors)
{
	preload("many_descriptors");
	ck_assert_str_eq(shell("getconf OPEN_MAX").out, "1073741824\n");
	cap(0, RLIMIT_CPU, PROCESSOR_SECONDS);
	start("");
	ck_assert_int_eq(shell("ulimit -t 5 && statctl run -- statctl add jobs").status, 0);
	finish();
}
END_TEST

static int watch_opens(pid_t pid, const char *const *files, size_t count)
{
	int fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);

	for (size_t i = 0; i < count; i++) {
		ck_assert_int_ge(inotify_add_watch(fd, format("/proc/%d/%s", pid, files[i]), IN_OPEN), 0);
		ck_assert_int_ge(inotify_add_watch(fd, format("/proc/%d/task/%d/%s", pid, pid, files[i]), IN_OPEN), 0);
	}
	return fd;
}

/* Reading these takes the process's memory lock, which a large one holds for seconds. */
START_TEST(a_process_of_any_size_is_not_held_up)
{
	static const char *const slow[] = { "cmdline", "environ", "maps", "mem", "smaps", "smaps_rollup" };
	static const char *const quick[] = { "statm" };
	char events[4096];

	start("--sample-interval 20ms");

	struct worker worker = worker_start(nullptr);
	int slow_opens = watch_opens(worker.pid, slow, LENGTH(slow)), quick_opens = watch_opens(worker.pid, quick, 1);

	call(worker.connection, "hello", "{}");
	WAIT_UNTIL(integer_at(process_of(worker.pid), "memory/rss/samples") > 2);
	ck_assert_int_gt(read(quick_opens, events, sizeof(events)), 0);
	ck_assert_int_lt(read(slow_opens, events, sizeof(events)), 0);
	finish();
}
END_TEST

Suite *test_suite(void)
{
	const TTest *const tests[] = { memory_and_buffers_together,
		                       connections,
		                       watches_heartbeats_threads_apps_and_profiles,
		                       every_text_passes_up_to_its_limit,
		                       items_of_every_sort,
		                       dense_lines_from_many_connections,
		                       a_line_that_is_longer_than_the_memory,
		                       the_latest_findings_stay_and_few_are_logged,
		                       a_report_counts_what_it_leaves_out,
		                       a_limit_of_2_to_the_30_descriptors,
		                       a_process_of_any_size_is_not_held_up,
		                       a_million_series,
		                       processes,
		                       the_latest_reports_stay };

	/* The last three are about size alone, and would take a sanitizer most of a minute. */
	return suite_of("limits", tests, LENGTH(tests) - (MEMORY_IS_TRUE ? 0 : 3));
}
