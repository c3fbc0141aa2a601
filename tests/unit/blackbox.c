/* What the daemon concludes about processes that hang, leak or die. */
#include <inttypes.h>
#include <linux/sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "proto/limits.h"
#include "tests/support/worker.h"

static size_t count_findings(const char *kind)
{
	return json_array_size(findings_of(kind));
}

static int64_t samples_of(pid_t pid)
{
	return integer_at(process_of(pid), "memory/rss/samples");
}

/* Gives the daemon this many chances to conclude something. */
static void pass_samples(pid_t pid, int count)
{
	int64_t until = samples_of(pid) + count;

	WAIT_UNTIL(samples_of(pid) >= until);
}

static void assert_list(json_t *list, const char *wanted)
{
	ck_assert_msg(json_equal(list, parsed(wanted)), "%s is not %s", json_dumps(list, JSON_ENCODE_ANY), wanted);
}

START_TEST(a_stall_names_its_spans_once_and_is_resolved)
{
	daemon_start("");

	struct worker worker = worker_start("trainer");

	notify(worker.connection, "span.begin", "{'name':'epoch'}");
	notify(worker.connection, "span.begin", "{'name':'load','item':7}");
	notify(worker.connection, "span.end", "{'name':'load'}");
	notify(worker.connection, "span.begin", "{'name':'allreduce'}");
	notify(worker.connection, "span.begin", "{'name':'elsewhere','thread':99}");
	call(worker.connection, "heartbeat.beat", "{'name':'stuck','timeout_ns':50e6}");
	WAIT_UNTIL(call(worker.connection, "heartbeat.beat", "{'name':'busy','timeout_ns':60e9,'thread':99}") &&
	           count_findings("stall"));
	pass_samples(worker.pid, 10);

	json_t *stalls = findings_of("stall");

	ck_assert_uint_eq(json_array_size(stalls), 1);
	ck_assert_str_eq(string_at(stalls, "0/name"), "stuck");
	ck_assert_int_eq(integer_at(stalls, "0/pid"), worker.pid);
	ck_assert_int_eq(integer_at(stalls, "0/timeout_ns"), 50 * MILLISECOND);
	assert_list(at(stalls, "0/open_spans"), "[\"epoch\",\"allreduce\"]");
	ASSERT_CONTAINS(string_at(stalls, "0/message"), "allreduce");
	ck_assert(json_is_null(at(stalls, "0/resolved_at")));
	ck_assert_str_eq(string_at(process_of(worker.pid), "heartbeats/name=stuck/state"), "stalled");
	ck_assert_str_eq(string_at(process_of(worker.pid), "heartbeats/name=busy/state"), "ok");

	call(worker.connection, "heartbeat.beat", "{'name':'stuck','timeout_ns':60e9}");
	WAIT_UNTIL(json_is_integer(at(findings_of("stall"), "0/resolved_at")));
	ck_assert_int_gt(integer_at(findings_of("stall"), "0/revision"), integer_at(stalls, "0/revision"));

	call(worker.connection, "heartbeat.beat", "{'name':'stuck','timeout_ns':1e6}");
	WAIT_UNTIL(count_findings("stall") == 2);
}
END_TEST

START_TEST(an_idle_heartbeat_never_stalls)
{
	pid_t daemon = daemon_start("");
	struct worker worker = worker_start("server");

	process_pause(daemon);
	notify(worker.connection, "heartbeat.beat", "{'name':'loop','timeout_ns':20e6}");
	notify(worker.connection, "heartbeat.idle", "{'name':'loop'}");
	kill(daemon, SIGCONT);
	pass_samples(worker.pid, 10);
	ck_assert_uint_eq(count_findings("stall"), 0);
	ck_assert_str_eq(string_at(process_of(worker.pid), "heartbeats/0/state"), "idle");

	call(worker.connection, "heartbeat.beat", "{'name':'loop'}");
	WAIT_UNTIL(count_findings("stall"));
	ck_assert_int_eq(integer_at(findings_of("stall"), "0/timeout_ns"), 20 * MILLISECOND);
}
END_TEST

START_TEST(a_paused_daemon_raises_no_false_stall)
{
	pid_t daemon = daemon_start("");
	struct worker worker = worker_start("trainer");

	call(worker.connection, "heartbeat.beat", "{'name':'loop','timeout_ns':1e9}");
	pass_samples(worker.pid, 2);

	/* A client that waits for each reply cannot beat while the daemon sleeps. */
	process_pause(daemon);
	usleep(1500000);
	kill(daemon, SIGCONT);
	pass_samples(worker.pid, 2);
	call(worker.connection, "heartbeat.idle", "{'name':'loop'}");
	ck_assert_uint_eq(count_findings("stall"), 0);
}
END_TEST

START_TEST(unbalanced_and_deep_spans_spoil_nothing_else)
{
	daemon_start("");

	struct worker worker = worker_start("trainer");

	notify(worker.connection, "span.end", "{'name':'never','thread':5}");
	notify(worker.connection, "span.begin", "{'name':'fine','thread':5}");
	for (int i = 0; i < SPAN_DEPTH_MAX + 6; i++)
		notify(worker.connection, "span.begin", "{'name':'s%d','thread':6}", i);
	call(worker.connection, "step", "{'step':12}");

	json_t *process = process_of(worker.pid);

	ck_assert_int_eq(integer_at(process, "step"), 12);
	ck_assert_int_eq(integer_at(process, "threads/tid=5/unbalanced"), 1);
	assert_list(at(process, "threads/tid=5/open_spans"), "[\"fine\"]");
	ck_assert_int_eq(integer_at(process, "threads/tid=6/depth"), SPAN_DEPTH_MAX + 6);
	ck_assert_uint_eq(length_at(process, "threads/tid=6/open_spans"), SPAN_DEPTH_MAX);

	for (int i = SPAN_DEPTH_MAX + 5; i > 0; i--)
		call(worker.connection, "span.end", "{'name':'s%d','thread':6}", i);
	assert_list(at(process_of(worker.pid), "threads/tid=6/open_spans"), "[\"s0\"]");
}
END_TEST

static struct worker worker_holding_streams(void)
{
	struct worker worker = worker_start("trainer");

	call(worker.connection, "push",
	     "{'labels':{'gpu':0},'resources':{'stream':{'acquired':3,'acquired_bytes':300,'released':1,"
	     "'released_bytes':100},'even':{'acquired':2,'released':2},'loose':{'acquired':9,'unpaired':true}}}");
	return worker;
}

START_TEST(what_is_live_at_exit_is_a_leak)
{
	daemon_start("");

	struct worker worker = worker_holding_streams();

	worker_exit(worker, 3);

	json_t *process = process_ended(worker.pid), *leaks = findings_of("leak");

	ck_assert_str_eq(string_at(process, "state"), "exited");
	ck_assert_int_eq(integer_at(process, "exit_status"), 3);
	ck_assert_int_ge(integer_at(process, "ended_at"), integer_at(process, "started_at"));
	ck_assert_uint_eq(json_array_size(leaks), 1);
	ck_assert_str_eq(string_at(leaks, "0/name"), "stream");
	ck_assert_str_eq(string_at(leaks, "0/labels/gpu"), "0");
	ck_assert_int_eq(integer_at(leaks, "0/live"), 2);
	ck_assert_int_eq(integer_at(leaks, "0/live_bytes"), 200);
}
END_TEST

START_TEST(a_death_by_signal_tells_what_was_held_and_open)
{
	const int signals[] = { SIGKILL, SIGSEGV };

	daemon_start("");
	for (size_t i = 0; i < LENGTH(signals); i++) {
		struct worker worker = worker_holding_streams();

		call(worker.connection, "span.begin", "{'name':'forward'}");
		pass_samples(worker.pid, 2);
		worker_kill(worker, signals[i]);

		json_t *process = process_ended(worker.pid);
		json_t *finding = at(findings_of("signaled"), format("pid=%d", worker.pid));

		ck_assert_str_eq(string_at(process, "state"), "signaled");
		ck_assert_int_eq(integer_at(process, "held/name=stream/live"), 2);
		ck_assert_uint_gt(length_at(process, "history/rss"), 0);
		ck_assert_int_eq(integer_at(finding, "signal"), signals[i]);
		ASSERT_CONTAINS(string_at(finding, "signal_name"), sigabbrev_np(signals[i]));
		ck_assert(integer_at(finding, "rss") > 0 && !json_is_true(at(finding, "oom")));
		assert_list(at(finding, "open_spans"), "[\"forward\"]");
	}
	ck_assert_uint_eq(count_findings("leak"), 0);
}
END_TEST

START_TEST(releasing_too_much_is_raised_once)
{
	daemon_start("");

	struct worker worker = worker_holding_streams();

	call(worker.connection, "push",
	     "{'labels':{'gpu':0},'resources':{'even':{'released':1},'loose':{'released':50}}}");
	WAIT_UNTIL(count_findings("over_release"));
	pass_samples(worker.pid, 5);
	worker_exit(worker, 0);
	process_ended(worker.pid);
	ck_assert_uint_eq(count_findings("over_release"), 1);
	ck_assert_int_eq(integer_at(findings_of("over_release"), "name=even/live"), -1);
}
END_TEST

START_TEST(a_flood_of_findings_leaves_the_rare_kinds)
{
	daemon_start("--quiet");

	struct connection connection = connection_open();

	notify(connection, "report", "{'kind':'rare','message':'m'}");
	for (int i = 0; i < 1200; i++)
		notify(connection, "report", "{'kind':'flood','message':'%d'}", i);
	call(connection, "report", "{'kind':'late','message':'m'}");
	ck_assert_uint_eq(json_array_size(findings_of("rare")), 1);
	ck_assert_uint_eq(json_array_size(findings_of("late")), 1);
	ck_assert_uint_eq(json_array_size(findings_of("flood")), 998);
	ck_assert_str_eq(string_at(findings_of("flood"), "997/message"), "1199");
}
END_TEST

START_TEST(the_exit_line_has_the_figures_of_the_report)
{
	daemon_start("");

	struct worker worker = worker_start("trainer");

	pass_samples(worker.pid, 2);
	worker_exit(worker, 0);

	json_t *rss = at(process_ended(worker.pid), "memory/rss");

	ck_assert_int_gt(integer_at(rss, "avg"), 0);
	WAIT_UNTIL(strstr(file_read("statd.log"), "proc_metrics"));
	ASSERT_CONTAINS(file_read("statd.log"), format("proc_metrics:pid=%d, rssavg=%" PRId64 " B, rsshwm=%" PRId64
	                                               " B, xsmemavg=0 B, xsmemhwm=0 B.\n",
	                                               worker.pid, integer_at(rss, "avg"), integer_at(rss, "peak")));
}
END_TEST

START_TEST(a_process_outlives_its_connection)
{
	daemon_start("");

	struct worker worker = worker_holding_streams();

	connection_close(worker.connection);
	pass_samples(worker.pid, 5);
	ck_assert_str_eq(string_at(process_of(worker.pid), "state"), "running");
	ck_assert_int_eq(integer_at(ask("dump", "{}"), "series/name=stream/live"), 2);

	/* Nobody reaps it, so it stays a zombie. */
	kill(worker.pid, SIGKILL);
	ck_assert_int_gt(integer_at(process_ended(worker.pid), "memory/rss/peak"), 0);
}
END_TEST

/* Starts an idle child with this pid, which only a privileged test may choose. */
static bool reuse_pid(pid_t pid)
{
	struct clone_args wish = { .exit_signal = SIGCHLD, .set_tid = (uintptr_t)&pid, .set_tid_size = 1 };
	long child = syscall(SYS_clone3, &wish, sizeof(wish));

	if (child == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		for (;;)
			pause();
	}
	return child == pid;
}

START_TEST(a_sender_that_is_gone_before_it_is_accepted_is_counted)
{
	pid_t daemon = daemon_start("");

	process_pause(daemon);

	struct worker worker = worker_start(nullptr);

	notify(worker.connection, "hello", "{'app':'brief'}");
	notify(worker.connection, "push", "{'counters':{'n':4},'gauges':{'g':1}}");
	connection_close(worker.connection);
	kill(worker.pid, SIGKILL);
	child_wait(worker.pid);

	bool reused = reuse_pid(worker.pid);

	kill(daemon, SIGCONT);
	WAIT_UNTIL(total_of("n") == 4);
	ck_assert_str_eq(string_at(process_ended(worker.pid), "app"), "brief");
	ck_assert(json_is_null(at(process_of(worker.pid), "memory/rss/avg")));
	ck_assert_ptr_null(at(ask("dump", "{}"), "series/name=g"));
	if (reused) {
		ask("track", "{'pid':%d}", worker.pid);
		ck_assert_uint_eq(length_at(ask("dump", "{'pid':%d}", worker.pid), "series"), 0);
		ck_assert_uint_eq(length_at(process_of(worker.pid), "earlier"), 1);
	}
}
END_TEST

START_TEST(what_was_sent_just_before_the_end_is_in_the_report)
{
	pid_t daemon = daemon_start("");
	struct worker worker = worker_holding_streams();

	process_pause(daemon);
	kill(worker.pid, SIGKILL);
	child_wait(worker.pid);
	notify(worker.connection, "push", "{'labels':{'gpu':0},'resources':{'stream':{'released':1}}}");
	connection_close(worker.connection);
	kill(daemon, SIGCONT);
	ck_assert_int_eq(integer_at(process_ended(worker.pid), "held/name=stream/live"), 1);
}
END_TEST

START_TEST(any_program_can_be_tracked_and_untracked)
{
	daemon_start("");
	prctl(PR_SET_NAME, "a) b (\xe4\xb8");

	struct worker worker = worker_start(nullptr);
	struct connection connection = connection_open();
	int64_t id = integer_at(call(connection, "track", "{'pid':%d}", worker.pid), "id");

	ck_assert_int_eq(integer_at(call(connection, "track", "{'pid':%d}", worker.pid), "id"), id);
	pass_samples(worker.pid, 1);
	ck_assert_str_eq(string_at(process_of(worker.pid), "name"), "a) b (??");
	ck_assert_int_eq(integer_at(process_of(worker.pid), "ppid"), getpid());
	ck_assert_str_eq(string_at(process_of(worker.pid), format("threads/tid=%d/state", worker.pid)), "S");

	call(connection, "untrack", "{'pid':%d}", worker.pid);
	ck_assert_str_eq(string_at(process_of(worker.pid), "state"), "untracked");
	ck_assert_int_ne(integer_at(call(connection, "track", "{'pid':%d,'app':'again'}", worker.pid), "id"), id);
	ck_assert_str_eq(string_at(process_of(worker.pid), "app"), "again");
	ck_assert_int_eq(integer_at(process_of(worker.pid), "earlier/0"), id);

	worker_exit(worker, 0);
	process_ended(worker.pid);
	refusal(connection, RPC_NOT_FOUND, "track", "{'pid':%d}", worker.pid);
	refusal(connection, RPC_NOT_FOUND, "untrack", "{'pid':%d}", getpid());
	refusal(connection, RPC_INVALID_PARAMS, "track", "{'pid':-1}");
}
END_TEST

START_TEST(a_tree_is_tracked_now_and_later)
{
	daemon_start("");

	struct worker early = worker_start(nullptr);

	ask("track", "{'pid':%d,'tree':true}", getpid());

	struct worker late = worker_start(nullptr);

	WAIT_UNTIL(at(ask("dump", "{}"), format("processes/pid=%d", late.pid)));
	ck_assert_str_eq(string_at(process_of(early.pid), "state"), "running");
}
END_TEST

static pid_t start_short_worker(int cost)
{
	pid_t child = child_start();

	if (child)
		return child;

	struct connection connection = connection_open();

	notify(connection, "hello", "{'app':'worker'}");
	notify(connection, "heartbeat.beat", "{'name':'loop'}");
	call(connection, "push", "{'counters':{'jobs':1},'timers':{'cost':%d},'gauges':{'g':1}}", cost);
	_exit(0);
}

static void churn(int count)
{
	pid_t children[10];

	for (int started = 0; started < count;) {
		for (size_t i = 0; i < LENGTH(children); i++)
			children[i] = start_short_worker(started++);
		for (size_t i = 0; i < LENGTH(children); i++)
			ck_assert_int_eq(child_wait(children[i]), 0);
	}
	WAIT_UNTIL(length_at(ask("dump", "{}"), "processes") == 0);
}

START_TEST(ten_thousand_workers_leave_nothing_behind)
{
	pid_t daemon = daemon_start("--quiet");

	churn(3000);

	size_t descriptors = descriptors_of(daemon);
	uint64_t memory = memory_of(daemon, "RssAnon");

	churn(10000);

	json_t *after = ask("status", "{}");

	ck_assert_int_eq(total_of("jobs"), 13000);
	ck_assert_uint_eq(length_at(ask("dump", "{'by':'process'}"), "series"), 2);
	WAIT_UNTIL(integer_at(ask("status", "{}"), "limits/series/used") == 2);
	ck_assert_int_eq(integer_at(after, "limits/processes/used"), 0);
	ck_assert_int_eq(integer_at(after, "findings"), 0);
	WAIT_UNTIL(descriptors_of(daemon) <= descriptors);
	if (MEMORY_IS_TRUE)
		ck_assert_uint_le(memory_of(daemon, "RssAnon"), memory + MIB);
	daemon_stop(daemon, SIGTERM);
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("blackbox", a_stall_names_its_spans_once_and_is_resolved, an_idle_heartbeat_never_stalls,
	                a_paused_daemon_raises_no_false_stall, unbalanced_and_deep_spans_spoil_nothing_else,
	                what_is_live_at_exit_is_a_leak, a_death_by_signal_tells_what_was_held_and_open,
	                releasing_too_much_is_raised_once, a_flood_of_findings_leaves_the_rare_kinds,
	                the_exit_line_has_the_figures_of_the_report, a_process_outlives_its_connection,
	                a_sender_that_is_gone_before_it_is_accepted_is_counted,
	                what_was_sent_just_before_the_end_is_in_the_report, any_program_can_be_tracked_and_untracked,
	                a_tree_is_tracked_now_and_later, ten_thousand_workers_leave_nothing_behind);
}
