/* Two users on one daemon. Only root can be both, so for anyone else this suite is empty. */
#include <signal.h>
#include <statd.h>
#include <sys/socket.h>

#include "proto/limits.h"
#include "tests/system/support/children.h"

enum {
	ALICE = 61001,
	BOB = 61002
};

#define SMALL_LIMITS "--limit series=50 --limit processes=5 --limit connections=12 --limit segments=3 --limit watches=4"

static struct connection connect_as(uid_t user)
{
	become(user);

	struct connection connection = connection_open();

	become(0);
	return connection;
}

static struct worker worker_as(uid_t user, const char *app)
{
	become(user);

	struct worker worker = worker_start(app);

	become(0);
	return worker;
}

/* Both users choose the same names for everything. */
static void report_everything(struct connection connection, int amount)
{
	call(connection, "push",
	     "{'app':'trainer','counters':{'jobs':%d},'gauges':{'depth':%d},'timers':{'cost':%d},"
	     "'resources':{'stream':{'acquired':%d}}}",
	     amount, amount, amount, amount);
	call(connection, "counter.add", "[%d,%d]",
	     (int)json_integer_value(call(connection, "counter.get", "{'name':'handled','app':'trainer'}")), amount);
	call(connection, "watch.add", "{'app':'trainer','name':'w','size':%d}", amount);
	call(connection, "report", "{'app':'trainer','kind':'note','message':'%d'}", amount);
}

static struct worker busy_worker(uid_t user, int amount)
{
	struct worker worker = worker_as(user, "trainer");

	report_everything(worker.connection, amount);
	call(worker.connection, "heartbeat.beat", "{'name':'main','timeout_ns':3600000000000}");
	call(worker.connection, "heartbeat.idle", "{'name':'main'}");
	call(worker.connection, "span.begin", "{'name':'outer%d'}", amount);
	call(worker.connection, "span.begin", "{'name':'inner'}");
	call(worker.connection, "span.end", "{'name':'inner'}");
	call(worker.connection, "step", "{'step':%d}", amount);
	return worker;
}

/* All of a user's data, less what moves by itself. */
static json_t *data_of(struct connection viewer, uid_t user)
{
	json_t *dump = call(viewer, "dump", "{'user':'%u','all':true,'detail':true,'by':'process'}", user), *process;
	size_t i;

	json_object_del(dump, "at");
	json_object_del(dump, "revision");
	json_array_foreach(at(dump, "processes"), i, process) {
		json_object_del(process, "memory");
		json_object_del(process, "history");
		json_object_del(at(process, "heartbeats/0"), "age_ns");
		json_object_del(at(process, "threads/0"), "state");
		json_object_del(at(process, "threads/0"), "wchan");
	}
	return dump;
}

struct scene {
	pid_t daemon;
	struct connection alice, bob, root;
	struct worker running, ended;
	json_t *before;
};

/* Alice has something of every sort. */
static struct scene scene_start(const char *options)
{
	struct scene scene = { .daemon = daemon_start(format("--period 60m %s", options)) };

	scene.alice = connect_as(ALICE);
	scene.bob = connect_as(BOB);
	scene.root = connection_open();
	scene.running = busy_worker(ALICE, 10);
	scene.ended = busy_worker(ALICE, 100);
	report_everything(scene.alice, 1);
	worker_exit(scene.ended, 0);
	process_ended(scene.ended.pid);
	scene.before = data_of(scene.alice, ALICE);
	ck_assert_uint_eq(length_at(scene.before, "processes"), 2);
	ck_assert_uint_eq(length_at(scene.before, "findings"), 4);
	return scene;
}

static void assert_alice_untouched(const struct scene *scene)
{
	ck_assert(json_equal(data_of(scene->alice, ALICE), scene->before));
	ck_assert(json_equal(data_of(scene->root, ALICE), scene->before));
}

static void assert_empty(json_t *dump)
{
	ck_assert_uint_eq(length_at(dump, "series") + length_at(dump, "processes") + length_at(dump, "watches") +
	                          length_at(dump, "findings"),
	                  0);
}

static json_t *reply_to(struct connection connection, const char *method, const char *params)
{
	send_raw(connection,
	         format("{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"%s\",\"params\":%s}\n", method, params));
	return receive(connection);
}

static bool mentions(json_t *result, const char *word)
{
	AUTO(drop_memory) char *text = json_dumps(result, 0);

	return strstr(text, word) != nullptr;
}

START_TEST(no_query_shows_another_users_data)
{
	struct scene scene = scene_start("");

	assert_empty(call(scene.bob, "dump", "{'all':true,'detail':true}"));
	assert_empty(call(scene.bob, "dump", "{'all':true,'by':'process','app':'trainer'}"));
	assert_empty(call(scene.bob, "dump", "{'by':'name','match':'*','after':0}"));
	refusal(scene.bob, RPC_DENIED, "dump", "{'user':'%d'}", ALICE);
	refusal(scene.bob, RPC_DENIED, "dump", "{'user':'is-looked-up-nowhere'}");
	ASSERT_CONTAINS(refusal(scene.root, RPC_INVALID_PARAMS, "dump", "{'user':'nemo'}"), "no user 'nemo'");
	refusal(scene.bob, RPC_NOT_FOUND, "dump", "{'pid':%d}", scene.running.pid);
	refusal(scene.bob, RPC_NOT_FOUND, "dump", "{'pid':%d,'all':true}", scene.ended.pid);
	for (int i = 0; i < 2; i++)
		refusal(scene.bob, RPC_NOT_FOUND, "dump", "{'process':%d,'all':true}",
		        (int)integer_at(scene.before, format("processes/%d/id", i)));

	json_t *status = call(scene.bob, "status", "{}");

	ck_assert_int_eq(integer_at(status, "limits/series/used"), 0);
	ck_assert_int_eq(integer_at(status, "limits/processes/used"), 0);
	ck_assert_int_eq(integer_at(status, "findings"), 0);
}
END_TEST

START_TEST(no_method_changes_another_users_data)
{
	struct scene scene = scene_start("");

	refusal(scene.bob, RPC_INVALID_PARAMS, "counter.add", "[0,1]");
	refusal(scene.bob, RPC_NOT_FOUND, "watch.remove", "{'name':'w'}");
	refusal(scene.bob, RPC_DENIED, "reset", "{'user':'%d'}", ALICE);
	refusal(scene.bob, RPC_DENIED, "forget", "{'match':'*','user':'%d'}", ALICE);
	refusal(scene.bob, RPC_NOT_FOUND, "track", "{'pid':%d,'tree':true,'app':'stolen'}", scene.running.pid);
	refusal(scene.bob, RPC_NOT_FOUND, "track", "{'pid':%d}", worker_as(ALICE, nullptr).pid);
	refusal(scene.bob, RPC_NOT_FOUND, "untrack", "{'pid':%d}", scene.running.pid);
	refusal(scene.bob, RPC_NOT_FOUND, "ended", "{'pid':%d,'wait_status':9}", scene.running.pid);
	refusal(scene.bob, RPC_NOT_FOUND, "ended", "{'pid':%d,'wait_status':9}", scene.ended.pid);
	refusal(scene.bob, RPC_DENIED, "devices.update",
	        "{'source':'nvml','interval_ns':1000000000,'processes':[{'pid':%d,'devices':{'gpu0':{'now':1}}}]}",
	        scene.running.pid);
	refusal(scene.bob, RPC_INVALID_PARAMS, "push", "{'user':'%d','counters':{'jobs':1}}", ALICE);
	refusal(scene.bob, RPC_INVALID_PARAMS, "hello", "{'pid':%d}", scene.running.pid);
	ck_assert_int_eq(integer_at(call(scene.bob, "reset", "{}"), "series"), 0);
	ck_assert_int_eq(integer_at(call(scene.bob, "forget", "{'match':'*'}"), "series"), 0);
	assert_alice_untouched(&scene);
}
END_TEST

START_TEST(no_method_reaches_another_users_watches_profiles_or_metrics)
{
	static const char *const profiling[] = { "profile.start", "profile.stop", "profile.clear", "profile.summary",
		                                 "profile.save" };
	struct scene scene = scene_start("");
	pid_t pid = scene.running.pid;

	refusal(scene.bob, RPC_NOT_FOUND, "watch.sample", "{'name':'w','nan':1}");
	refusal(scene.bob, RPC_NOT_FOUND, "watch.history", "{'name':'w'}");
	refusal(scene.bob, RPC_NOT_FOUND, "watch.history", "{'name':'w','pid':%d}", pid);

	struct worker spoilt = worker_as(ALICE + 10, "spoilt");

	call(spoilt.connection, "watch.add", "{'name':'w','size':4}");
	call(spoilt.connection, "watch.sample", "{'name':'w','nan':1}");
	worker_exit(spoilt, 0);
	process_ended(spoilt.pid);
	call(scene.root, "watch.history", "{'name':'w','pid':%d}", spoilt.pid);
	refusal(scene.bob, RPC_NOT_FOUND, "watch.history", "{'name':'w','pid':%d}", spoilt.pid);
	ck_assert(!mentions(call(scene.bob, "dump", "{'all':true}"), "spoilt"));

	refusal(scene.bob, RPC_NOT_FOUND, "watch.check", "{'pid':%d}", pid);
	refusal(scene.bob, RPC_NOT_FOUND, "watch.ops", "{'pid':%d,'to':'matmul'}", pid);
	refusal(scene.bob, RPC_NOT_FOUND, "watch.clear", "{'pid':%d}", pid);
	refusal(scene.bob, RPC_DENIED, "metrics", "{'user':'%d'}", ALICE);
	ck_assert(mentions(call(scene.alice, "metrics", "{}"), "trainer"));
	ck_assert(!mentions(call(scene.bob, "metrics", "{}"), "trainer"));
	ck_assert_int_eq(integer_at(call(scene.bob, "profile.start", "{'app':'trainer'}"), "processes"), 0);
	assert_alice_untouched(&scene);

	call(scene.alice, "profile.start", "{'pid':%d}", pid);
	call(scene.running.connection, "span.event", "{'name':'secret'}");
	for (size_t i = 0; i < LENGTH(profiling); i++) {
		json_t *hers = reply_to(scene.bob, profiling[i], format("{\"pid\":%d}", pid));
		json_t *nobodys = reply_to(scene.bob, profiling[i], "{\"pid\":4194304}");

		ck_assert(json_equal(at(hers, "result"), at(nobodys, "result")) ||
		          integer_at(hers, "error/code") == integer_at(nobodys, "error/code"));
		ck_assert(!mentions(reply_to(scene.bob, profiling[i], "{}"), "secret"));
	}
	ck_assert_str_eq(string_at(call(scene.alice, "profile.summary", "{}"), "recordings/0/state"), "recording");
	ck_assert(mentions(call(scene.alice, "profile.save", "{}"), "secret"));
}
END_TEST

START_TEST(the_same_names_stay_apart_also_after_a_restart)
{
	struct scene scene = scene_start("");

	report_everything(scene.bob, 1000);
	worker_kill(busy_worker(BOB, 2000), SIGKILL);
	ck_assert_int_eq(integer_at(call(scene.bob, "dump", "{'by':'name'}"), "series/name=jobs/total"), 3000);
	ck_assert_int_eq(total_of("jobs"), 3111);
	call(scene.bob, "reset", "{}");
	call(scene.bob, "forget", "{'match':'[dw]*'}");
	assert_alice_untouched(&scene);

	daemon_stop(scene.daemon, SIGKILL);
	daemon_start("");
	ck_assert_int_eq(integer_at(call(connect_as(ALICE), "dump", "{}"), "series/name=jobs/total"), 111);
	ck_assert_int_eq(integer_at(call(connect_as(BOB), "dump", "{}"), "series/name=jobs/total"), 0);
	refusal(connect_as(BOB), RPC_NOT_FOUND, "dump", "{'pid':%d,'all':true}", scene.ended.pid);
}
END_TEST

START_TEST(root_controls_everything)
{
	struct scene scene = scene_start("");
	pid_t stranger = worker_as(ALICE, nullptr).pid;

	report_everything(scene.bob, 1000);
	call(scene.root, "reset", "{'user':'%d'}", ALICE);
	ck_assert_int_eq(total_of("jobs"), 1000);
	call(scene.root, "forget", "{'match':'depth','user':'%d'}", BOB);
	ck_assert_ptr_null(at(call(scene.bob, "dump", "{}"), "series/name=depth"));

	call(scene.root, "track", "{'pid':%d}", stranger);
	ck_assert_int_eq(integer_at(call(scene.alice, "dump", "{'pid':%d}", stranger), "processes/0/pid"), stranger);
	refusal(scene.bob, RPC_NOT_FOUND, "untrack", "{'pid':%d}", stranger);
	call(scene.root, "untrack", "{'pid':%d}", stranger);
	ck_assert_str_eq(string_at(process_of(stranger), "state"), "untracked");
}
END_TEST

/* False if it was refused, which must be for this limit. */
static bool accepted(struct connection connection, const char *limit, const char *method, const char *params)
{
	json_t *reply = reply_to(connection, method, params);

	if (at(reply, "result"))
		return true;
	ck_assert_int_eq(integer_at(reply, "error/code"), RPC_LIMIT);
	ASSERT_CONTAINS(string_at(reply, "error/message"), limit);
	return false;
}

static int fill_series(struct connection connection, const char *limit)
{
	int count = 0;

	while (accepted(connection, limit, "push", format("{\"counters\":{\"c%0190d\":1}}", count)))
		ck_assert_int_lt(++count, 100000);
	return count;
}

static void count_as_bob(void)
{
	become(BOB);
	statd_counter_add(statd_counter_get("library", nullptr), 1);
	child_linger();
}

static int64_t limit_figure(struct connection viewer, const char *limit, const char *figure)
{
	return integer_at(call(viewer, "status", "{}"), format("limits/%s/%s", limit, figure));
}

static void assert_only_bob_was_refused(const struct scene *scene, const char *limit)
{
	json_t *findings = call(scene->bob, "dump", "{'parts':['findings']}");

	ck_assert_int_gt(limit_figure(scene->bob, limit, "refused"), 0);
	ck_assert_int_gt(limit_figure(scene->root, limit, "refused"), 0);
	ck_assert_int_eq(limit_figure(scene->alice, limit, "refused"), 0);
	ck_assert_str_eq(string_at(findings, format("findings/name=%s/kind", limit)), "dropped");
	ck_assert_int_gt(integer_at(findings, format("findings/name=%s/count", limit)), 0);
	assert_alice_untouched(scene);
}

static void count_as_alice(void)
{
	become(ALICE);
	statd_counter_add(statd_counter_get("fresh", nullptr), 1);
	child_linger();
}

static void assert_alice_is_served(void)
{
	struct worker worker = busy_worker(ALICE, 5);

	call(worker.connection, "push", "{'counters':{'fresh':1}}");
	child_run(count_as_alice);
	WAIT_UNTIL(total_of("fresh") == 2);
}

START_TEST(one_user_at_every_limit_leaves_the_other_unaffected)
{
	static const char *const limits[] = { "segments", "processes", "series", "watches", "connections" };
	struct scene scene = scene_start(SMALL_LIMITS);

	for (int i = 0; i < 3; i++)
		child_run(count_as_bob);
	WAIT_UNTIL(total_of("library") == 3);

	pid_t refused = child_run(count_as_bob);

	WAIT_UNTIL(limit_figure(scene.bob, "segments", "refused") > 0);
	/* It would go on trying, and take and free a connection each time. */
	process_pause(refused);
	ck_assert_int_eq(total_of("library"), 3);
	while (accepted(worker_as(BOB, nullptr).connection, "processes", "hello", "{}"))
		ck_assert_int_le(limit_figure(scene.bob, "processes", "used"), 5);
	fill_series(scene.bob, "series");
	for (int i = 0; accepted(scene.bob, "watches", "watch.add", format("{\"name\":\"w%d\",\"size\":8}", i)); i++)
		ck_assert_int_lt(i, 4);
	for (int i = 0; i < 12; i++)
		connect_as(BOB);
	WAIT_UNTIL(limit_figure(scene.bob, "connections", "refused") > 0);

	for (size_t i = 0; i < LENGTH(limits); i++) {
		ck_assert_int_eq(limit_figure(scene.bob, limits[i], "used"),
		                 limit_figure(scene.bob, limits[i], "limit"));
		assert_only_bob_was_refused(&scene, limits[i]);
	}
	ck_assert(accepted(scene.bob, "", "push", format("{\"counters\":{\"c%0190d\":1}}", 0)));
	ck_assert_int_eq(total_of(format("c%0190d", 0)), 2);
	assert_alice_is_served();
}
END_TEST

START_TEST(one_user_out_of_memory_leaves_the_other_unaffected)
{
	struct scene scene = scene_start("--limit memory=1M");

	ck_assert_int_gt(fill_series(scene.bob, "memory"), 1000);
	assert_only_bob_was_refused(&scene, "memory");
	assert_alice_is_served();

	call(scene.bob, "forget", "{'match':'*'}");
	call(scene.bob, "push", "{'counters':{'again':1}}");
}
END_TEST

START_TEST(one_users_unfinished_lines_leave_the_other_unaffected)
{
	struct scene scene = scene_start("--limit buffers=4M");
	const char *endless = format("%*s", 900000, "[");

	for (int i = 0; i < 12; i++)
		send(connect_as(BOB).fd, endless, strlen(endless), MSG_NOSIGNAL);
	WAIT_UNTIL(limit_figure(scene.root, "buffers", "refused") > 0);
	assert_only_bob_was_refused(&scene, "buffers");
	call(scene.alice, "push", "%*s", 900000, "{}");
}
END_TEST

START_TEST(one_users_findings_push_out_only_their_own)
{
	struct scene scene = scene_start("--quiet");

	for (int i = 0; i < 1500; i++)
		notify(scene.bob, "report", "{'kind':'noise','message':'%d'}", i);
	ck_assert_uint_le(length_at(call(scene.bob, "dump", "{'parts':['findings']}"), "findings"), 1000);
	assert_alice_untouched(&scene);
}
END_TEST

START_TEST(the_hosts_cap_keeps_a_reserve_for_a_newcomer)
{
	int taken = 0;

	daemon_start("--limit series=1000");
	for (uid_t heavy = BOB; heavy < BOB + 5; heavy++)
		taken += fill_series(connect_as(heavy), "series");

	struct connection alice = connect_as(ALICE);

	ck_assert_int_eq(limit_figure(alice, "series", "host_limit"), 4000);
	ck_assert_int_ge(taken, 3600);
	ck_assert_int_lt(taken, 4000);
	report_everything(alice, 1);
}
END_TEST

Suite *test_suite(void)
{
	if (geteuid() != 0) {
		puts("users: left out, since only root can act as two users");
		return suite_create("users");
	}
	return SUITE_OF("users", no_query_shows_another_users_data, no_method_changes_another_users_data,
	                no_method_reaches_another_users_watches_profiles_or_metrics,
	                the_same_names_stay_apart_also_after_a_restart, root_controls_everything,
	                one_user_at_every_limit_leaves_the_other_unaffected,
	                one_user_out_of_memory_leaves_the_other_unaffected,
	                one_users_unfinished_lines_leave_the_other_unaffected,
	                one_users_findings_push_out_only_their_own, the_hosts_cap_keeps_a_reserve_for_a_newcomer);
}
