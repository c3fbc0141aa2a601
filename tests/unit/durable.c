/* What survives the daemon, with no systemd to help. */
#include <errno.h>
#include <signal.h>
#include <sqlite3.h>
#include <statd.h>
#include <sys/resource.h>

#include "tests/system/support/children.h"
#include "tests/system/support/crash.h"
#include "tests/system/support/disk.h"

#define STORE "state/statd.db"
#define LONG_PERIOD "--period 60m"

static pid_t daemon_pid;

static void restart_after(int signal)
{
	daemon_stop(daemon_pid, signal);
	daemon_pid = daemon_start(LONG_PERIOD);
}

static void kill_and_start(void)
{
	restart_after(SIGKILL);
}

static void stop_and_start(void)
{
	restart_after(SIGTERM);
}

static json_t *everything(const char *by)
{
	json_t *dump = ask("dump", "{'all':true,'detail':true,'by':'%s'}", by);

	json_object_del(dump, "at");
	return dump;
}

static void assert_same(json_t *after, json_t *before)
{
	const char *part;
	json_t *expected;

	json_object_foreach(before, part, expected)
		if (!json_equal(at(after, part), expected))
			ck_abort_msg("%s was\n%.1800s\nand is\n%.1800s", part, json_dumps(expected, JSON_ENCODE_ANY),
			             json_dumps(at(after, part), JSON_ENCODE_ANY));
}

/* The first restart replays what was appended, and the later ones read what was folded. */
static void assert_restarts_change_nothing(void)
{
	static const int signals[] = { SIGKILL, SIGKILL, SIGTERM, SIGKILL };
	json_t *by_app = everything("app"), *by_process = everything("process");

	for (size_t i = 0; i < LENGTH(signals); i++) {
		restart_after(signals[i]);
		assert_same(everything("app"), by_app);
		assert_same(everything("process"), by_process);
	}
}

static void push_every_kind(struct connection connection)
{
	call(connection, "push",
	     "{'labels':{'queue':'q\\u00e9\\n'},'counters':{'jobs':9007199254740993},'gauges':{'depth':0.1,'loss':'NaN'"
	     "},"
	     "'timers':{'cost':[1200,900,70000]},'resources':{'stream':{'acquired':3,'acquired_bytes':30,'released':1}}"
	     "}");
}

START_TEST(pushed_series_and_watches_survive)
{
	daemon_pid = daemon_start(LONG_PERIOD);

	struct connection connection = connection_open();

	push_every_kind(connection);
	call(connection, "push", "{'labels':{'queue':'q\\u00e9\\n'},'gauge_steps':{'depth':2}}");
	call(connection, "counter.add", "[%d,5]",
	     (int)json_integer_value(call(connection, "counter.get", "{'name':'handled','app':'other'}")));
	call(connection, "watch.add", "{'name':'w','size':4096,'address':'0x7f00','dtype':'f32','frozen':true}");
	call(connection, "watch.add", "{'name':'removed','size':8}");
	call(connection, "watch.remove", "{'name':'removed'}");
	ck_assert_uint_eq(length_at(everything("app"), "series"), 6);
	ck_assert_uint_eq(length_at(everything("app"), "watches"), 1);
	assert_restarts_change_nothing();
}
END_TEST

START_TEST(baselines_and_forgetting_survive)
{
	daemon_pid = daemon_start(LONG_PERIOD);
	ask("push", "{'counters':{'jobs':10,'gone':1,'back':100},'timers':{'cost':[5,6]}}");
	ask("reset", "{}");
	ask("forget", "{'match':'gone'}");
	ask("forget", "{'match':'back'}");
	ask("push", "{'counters':{'jobs':3,'back':2},'timers':{'cost':7000}}");
	assert_restarts_change_nothing();
	ck_assert_int_eq(total_of("jobs"), 3);
	ck_assert_int_eq(total_of("gone"), -1);
	ck_assert_int_eq(total_of("back"), 2);
}
END_TEST

START_TEST(reports_and_findings_survive_and_their_ids_go_on)
{
	daemon_pid = daemon_start(LONG_PERIOD);

	struct worker leaker = worker_start("leaker"), victim = worker_start("victim");

	push_every_kind(leaker.connection);
	push_every_kind(victim.connection);
	call(victim.connection, "span.begin", "{'name':'forward'}");
	worker_exit(leaker, 3);
	worker_kill(victim, SIGSEGV);
	process_ended(leaker.pid);
	process_ended(victim.pid);
	ask("report", "{'kind':'note','message':'before'}");

	json_t *before = everything("app");

	ck_assert_uint_eq(length_at(before, "findings"), 3);
	assert_restarts_change_nothing();

	ask("report", "{'kind':'later','message':'after'}");
	ck_assert_int_gt(integer_at(findings_of("later"), "0/id"), integer_at(findings_of("note"), "0/id"));
	ck_assert_int_gt(integer_at(findings_of("later"), "0/revision"), integer_at(before, "revision"));
	ck_assert_int_gt(integer_at(process_of(worker_start("next").pid), "id"),
	                 integer_at(process_of(victim.pid), "id"));
}
END_TEST

START_TEST(a_running_json_client_stays_one_process_and_folds_once)
{
	daemon_pid = daemon_start(LONG_PERIOD);

	struct worker worker = worker_start("trainer");
	int64_t id = integer_at(process_of(worker.pid), "id");

	call(worker.connection, "push", "{'counters':{'jobs':4}}");
	kill_and_start();
	ck_assert_int_eq(integer_at(process_of(worker.pid), "id"), id);
	ck_assert_str_eq(string_at(process_of(worker.pid), "state"), "running");
	ck_assert_int_eq(total_of("jobs"), 4);

	daemon_stop(daemon_pid, SIGKILL);
	kill(worker.pid, SIGKILL);
	child_wait(worker.pid);
	daemon_pid = daemon_start(LONG_PERIOD);
	ck_assert_int_eq(integer_at(process_ended(worker.pid), "id"), id);
	ck_assert_int_eq(total_of("jobs"), 4);
	assert_restarts_change_nothing();
}
END_TEST

START_TEST(heartbeats_survive_and_each_is_stored_alone)
{
	daemon_pid = daemon_start("--sample-interval 1h");

	struct worker worker = worker_start("trainer");

	for (int i = 0; i < 1000; i++)
		notify(worker.connection, "heartbeat.beat", "{'name':'h%d','timeout_ns':1e12}", i);
	call(worker.connection, "heartbeat.beat", "{'name':'late','timeout_ns':1}");
	WAIT_UNTIL(json_array_size(findings_of("stall")) == 1);

	int64_t size = integer_at(ask("status", "{}"), "store/size");

	call(worker.connection, "heartbeat.idle", "{'name':'h7'}");
	call(worker.connection, "step", "{'step':1}");
	ck_assert_int_lt(integer_at(ask("status", "{}"), "store/size"), size + 32 * KIB);

	kill_and_start();

	json_t *heartbeats = at(process_of(worker.pid), "heartbeats");

	ck_assert_uint_eq(json_array_size(heartbeats), 1001);
	ck_assert_str_eq(string_at(heartbeats, "name=h7/state"), "idle");
	ck_assert_str_eq(string_at(heartbeats, "name=h999/state"), "ok");
	ck_assert_int_eq(integer_at(heartbeats, "name=h999/timeout_ns"), 1000 * SECOND);
	ck_assert_str_eq(string_at(heartbeats, "name=late/state"), "stalled");
	ck_assert_uint_eq(json_array_size(findings_of("stall")), 1);

	call(worker_start("next").connection, "heartbeat.idle", "{'name':'own'}");
	kill_and_start();
	ck_assert_uint_eq(length_at(process_of(worker.pid), "heartbeats"), 1001);
	worker_kill(worker, SIGKILL);
	ck_assert_uint_eq(length_at(process_ended(worker.pid), "heartbeats"), 1001);
	kill_and_start();
	ck_assert_str_eq(string_at(ask("dump", "{}"), "processes/0/heartbeats/0/name"), "own");
	ck_assert_ptr_null(strstr(file_read("statd.log"), "damaged"));
}
END_TEST

static void count_and_linger(void)
{
	statd_counter_add(statd_counter_get("jobs", nullptr), 5);
	child_linger();
}

START_TEST(a_library_client_that_dies_unseen_keeps_its_checkpoint)
{
	daemon_pid = daemon_start(LONG_PERIOD);

	pid_t client = child_run(count_and_linger);

	WAIT_UNTIL(total_of("jobs") == 5);
	daemon_stop(daemon_pid, SIGTERM);
	kill(client, SIGKILL);
	child_wait(client);
	daemon_pid = daemon_start(LONG_PERIOD);
	ck_assert(json_is_true(at(process_ended(client), "incomplete")));
	ck_assert_int_eq(total_of("jobs"), 5);
	assert_restarts_change_nothing();
}
END_TEST

/* Asking would make the daemon store it, so the test has to let the second pass. */
START_TEST(a_notification_is_safe_after_a_second)
{
	daemon_pid = daemon_start(LONG_PERIOD);
	notify(connection_open(), "push", "{'counters':{'jobs':1}}");
	sleep(2);
	kill_and_start();
	ck_assert_int_eq(total_of("jobs"), 1);
}
END_TEST

START_TEST(kills_in_the_middle_of_folding_lose_nothing)
{
	enum {
		NAMES = 2000
	};
	char *counters = "'c0':1";
	int64_t pushes = 0;

	for (int i = 1; i < NAMES; i += 4)
		counters = format("%s,'c%d':1,'d%d':1,'e%d':1,'f%d':1", counters, i, i, i, i);
	daemon_pid = daemon_start(LONG_PERIOD);
	for (int round = 0; round < 6; round++) {
		struct connection connection = connection_open();

		for (uint64_t left = 50 + random_below(100); left--; pushes++)
			call(connection, "push", "{'counters':{%s}}", counters);
		kill_and_start();
		connection_close(connection);
	}

	json_t *all = at(ask("dump", "{'parts':['series']}"), "series"), *series;
	size_t i;

	ck_assert_uint_eq(json_array_size(all), NAMES + 1);
	json_array_foreach(all, i, series)
		ck_assert_int_eq(integer_at(series, "total"), pushes);
}
END_TEST

START_TEST(kills_lose_nothing_of_clients_that_stay)
{
	daemon_pid = daemon_start("");
	crash_run((struct crash_plan){ .rounds = 20, .interrupt = kill_and_start });
}
END_TEST

START_TEST(restarts_lose_nothing_of_clients_that_stay)
{
	daemon_pid = daemon_start("");
	crash_run((struct crash_plan){ .rounds = 8, .interrupt = stop_and_start });
}
END_TEST

static void store_one_counter(void)
{
	daemon_pid = daemon_start("");
	ask("push", "{'counters':{'jobs':1}}");
	daemon_stop(daemon_pid, SIGTERM);
}

static const char *start_refused(const char *options)
{
	struct outcome outcome = shell("timeout 30 statd %s", options);

	ck_assert_msg(outcome.status == 1, "statd gave %d: %s", outcome.status, outcome.err);
	return outcome.err;
}

START_TEST(a_newer_store_is_refused_untouched)
{
	sqlite3 *store;

	store_one_counter();
	ck_assert_int_eq(sqlite3_open(STORE, &store), SQLITE_OK);
	ck_assert_int_eq(sqlite3_exec(store, "PRAGMA user_version = 9999", nullptr, nullptr, nullptr), SQLITE_OK);
	sqlite3_close(store);
	ck_assert_int_eq(shell("cp -r state copy").status, 0);

	const char *message = start_refused("--state-dir state");

	ASSERT_CONTAINS(message, "newer");
	ASSERT_CONTAINS(message, STORE);
	ck_assert_str_eq(shell("diff -r state copy 2>&1").out, "");
}
END_TEST

START_TEST(a_damaged_store_is_set_aside_and_never_overwritten)
{
	static const char *const damage[] = {
		"yes not a store | head -c 20000 >" STORE,
		"truncate -s 5000 " STORE,
		"yes | dd of=" STORE " bs=4096 seek=1 count=$(($(wc -c <" STORE
		") / 4096 - 1)) iflag=fullblock conv=notrunc",
	};

	for (size_t i = 0; i < LENGTH(damage); i++) {
		store_one_counter();
		ck_assert_int_eq(shell("%s && md5sum <" STORE " >>sums && rm statd.log", damage[i]).status, 0);
		daemon_pid = daemon_start("");
		ASSERT_CONTAINS(file_read("statd.log"), STORE ".damaged-");
		ck_assert_int_eq(total_of("jobs"), -1);
		ask("push", "{'counters':{'jobs':2}}");
		kill_and_start();
		ck_assert_int_eq(total_of("jobs"), 2);
		daemon_stop(daemon_pid, SIGTERM);
	}
	ck_assert_int_eq(shell("for file in " STORE ".damaged-*; do md5sum <$file; done >aside").status, 0);
	ck_assert_str_eq(shell("grep -vxFf aside sums").out, "");
}
END_TEST

static void limit_daemon(int resource, rlim_t limit)
{
	struct rlimit limits;

	ck_assert_int_eq(prlimit(daemon_pid, resource, nullptr, &limits), 0);
	limits.rlim_cur = least(limit, limits.rlim_max);
	ck_assert_int_eq(prlimit(daemon_pid, resource, &limits, nullptr), 0);
}

static void lift_file_size_limit(void)
{
	limit_daemon(RLIMIT_FSIZE, RLIM_INFINITY);
}

static long log_lines(void)
{
	return strtol(shell("wc -l <statd.log").out, nullptr, 10);
}

START_TEST(a_store_with_no_room_refuses_changes_and_recovers)
{
	daemon_pid = daemon_start("");
	limit_daemon(RLIMIT_FSIZE, 512 * KIB);

	int64_t kept = disk_fill_and_recover(lift_file_size_limit);

	ASSERT_CONTAINS(file_read("statd.log"), STORE);
	ck_assert_int_lt(log_lines(), 20);
	kill_and_start();
	ck_assert_int_eq(disk_total_kept(), kept);
}
END_TEST

START_TEST(a_process_that_ends_while_there_is_no_room_is_stored_later)
{
	daemon_pid = daemon_start(LONG_PERIOD);

	struct worker worker = worker_start("trainer");

	call(worker.connection, "push", "{'counters':{'jobs':4}}");
	limit_daemon(RLIMIT_FSIZE, 4 * KIB);
	worker_exit(worker, 7);
	WAIT_UNTIL(strcmp(string_at(ask("status", "{}"), "store/state"), "failing") == 0);
	ck_assert_int_eq(total_of("jobs"), 4);

	lift_file_size_limit();
	WAIT_UNTIL(strcmp(string_at(ask("status", "{}"), "store/state"), "ok") == 0);
	kill_and_start();
	ck_assert_int_eq(total_of("jobs"), 4);
	ck_assert_int_eq(integer_at(process_ended(worker.pid), "exit_status"), 7);
}
END_TEST

START_TEST(a_second_daemon_refuses_the_same_socket_or_store)
{
	daemon_pid = daemon_start("");
	ask("push", "{'counters':{'jobs':1}}");
	ASSERT_CONTAINS(start_refused("--state-dir other"), getenv("STATD_SOCKET"));
	ASSERT_CONTAINS(start_refused("--state-dir state --socket other.sock"), "state");
	ck_assert_int_eq(integer_at(ask("status", "{}"), "pid"), daemon_pid);
	kill_and_start();
	ck_assert_int_eq(total_of("jobs"), 1);
}
END_TEST

START_TEST(a_stale_socket_is_replaced_but_no_other_file)
{
	daemon_stop(daemon_start(""), SIGKILL);
	ck_assert_int_eq(shell("test -S \"$STATD_SOCKET\"").status, 0);
	daemon_stop(daemon_start(""), SIGTERM);

	file_write("notes", "precious");
	ASSERT_CONTAINS(start_refused("--state-dir state --socket notes"), "notes");
	ck_assert_str_eq(file_read("notes"), "precious");
}
END_TEST

static uint64_t daemon_cpu_time(void)
{
	clockid_t clock;

	ck_assert_int_eq(clock_getcpuclockid(daemon_pid, &clock), 0);
	return clock_ns(clock);
}

START_TEST(running_out_of_descriptors_is_no_spin_and_passes)
{
	struct connection crowd[40];

	daemon_pid = daemon_start("");

	struct connection early = connection_open();

	call(early, "push", "{'counters':{'jobs':1}}");
	limit_daemon(RLIMIT_NOFILE, descriptors_of(daemon_pid) + 5);
	for (size_t i = 0; i < LENGTH(crowd); i++)
		crowd[i] = connection_open();
	WAIT_UNTIL(strstr(file_read("statd.log"), strerror(EMFILE)));

	uint64_t spent = daemon_cpu_time();

	sleep(1);
	ck_assert_uint_lt(daemon_cpu_time() - spent, SECOND / 4);
	ck_assert_int_lt(log_lines(), 10);
	call(early, "push", "{'counters':{'jobs':1}}");

	for (size_t i = 0; i < LENGTH(crowd); i++)
		connection_close(crowd[i]);
	ck_assert_int_eq(total_of("jobs"), 2);
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF(
		"durable", pushed_series_and_watches_survive, baselines_and_forgetting_survive,
		reports_and_findings_survive_and_their_ids_go_on,
		a_running_json_client_stays_one_process_and_folds_once, heartbeats_survive_and_each_is_stored_alone,
		a_library_client_that_dies_unseen_keeps_its_checkpoint, a_notification_is_safe_after_a_second,
		kills_in_the_middle_of_folding_lose_nothing, kills_lose_nothing_of_clients_that_stay,
		restarts_lose_nothing_of_clients_that_stay, a_newer_store_is_refused_untouched,
		a_damaged_store_is_set_aside_and_never_overwritten, a_store_with_no_room_refuses_changes_and_recovers,
		a_process_that_ends_while_there_is_no_room_is_stored_later,
		a_second_daemon_refuses_the_same_socket_or_store, a_stale_socket_is_replaced_but_no_other_file,
		running_out_of_descriptors_is_no_spin_and_passes);
}
