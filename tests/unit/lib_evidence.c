/* Heartbeats, spans, steps, reports and the exit mark, as the daemon shows them. */
#include <sys/mman.h>
#include <sys/wait.h>

#include "tests/programs/client.h"

static void begin(const char *name)
{
	statd_span_begin(statd_span_get(name), 0);
}

static void end(const char *name)
{
	statd_span_end(statd_span_get(name));
}

static void assert_spans(json_t *holder, const char *names)
{
	char joined[1000] = "";
	json_t *name;
	size_t i;

	json_array_foreach(at(holder, "open_spans"), i, name)
		snprintf(joined + strlen(joined), sizeof(joined) - strlen(joined), "%s%s", i ? " " : "",
		         json_string_value(name));
	ck_assert_ptr_nonnull(holder);
	ck_assert_str_eq(joined, names);
}

static json_t *main_thread_of(pid_t pid)
{
	return at(process_of(pid), format("threads/tid=%d", pid));
}

[[noreturn]] static void keep_busy(void)
{
	statd_heartbeat heartbeat = statd_heartbeat_get("busy", 60 * SECOND);

	begin("polling");
	for (;;) {
		statd_heartbeat_beat(heartbeat);
		usleep(1000);
	}
}

static void stick_or_keep_busy(size_t number)
{
	if (number)
		keep_busy();

	statd_heartbeat heartbeat = statd_heartbeat_get("stuck", 50 * MILLISECOND);

	begin("step");
	begin("done");
	end("done");
	begin("allreduce");
	statd_heartbeat_beat(heartbeat);
	client_breakpoint();
	statd_heartbeat_get("stuck", 60 * SECOND);
	statd_heartbeat_beat(heartbeat);
	hang();
}

static void run_with_a_stuck_thread(void)
{
	statd_heartbeat resting = statd_heartbeat_get("resting", 60 * SECOND);

	statd_heartbeat_get("unarmed", 1);
	statd_heartbeat_beat(resting);
	statd_heartbeat_idle(resting);
	statd_heartbeat_get("resting", 1);
	threads_run(2, stick_or_keep_busy);
}

START_TEST(a_stuck_thread_stalls_once_with_its_spans)
{
	daemon_start("");

	pid_t child = client_start(run_with_a_stuck_thread);

	WAIT_UNTIL(finding_count("stall") > 0);
	ck_assert_str_eq(string_at(findings_of("stall"), "0/name"), "stuck");
	assert_spans(at(findings_of("stall"), "0"), "step allreduce");
	ck_assert_str_eq(string_at(process_of(child), "heartbeats/name=resting/state"), "idle");
	ck_assert_str_eq(string_at(process_of(child), "heartbeats/name=unarmed/state"), "waiting");
	client_resume();
	WAIT_UNTIL(json_is_integer(at(findings_of("stall"), "0/resolved_at")));
	ck_assert_uint_eq(finding_count("stall"), 1);
}
END_TEST

START_TEST(unbalanced_ends_are_counted_and_spoil_nothing)
{
	daemon_start("");
	end("never begun");
	begin("outer");
	end("never begun");
	begin("middle");
	begin("forgotten");
	end("middle");
	begin("inner");
	assert_spans(main_thread_of(getpid()), "outer inner");
	ck_assert_int_eq(integer_at(main_thread_of(getpid()), "unbalanced"), 3);
}
END_TEST

START_TEST(nesting_past_the_limit_is_counted_and_unwinds)
{
	daemon_start("");
	for (int i = 0; i < 100; i++)
		begin(format("%d", i));

	json_t *thread = main_thread_of(getpid());

	ck_assert_int_eq(integer_at(thread, "depth"), 100);
	ck_assert_uint_eq(length_at(thread, "open_spans"), 64);
	ck_assert_str_eq(string_at(thread, "open_spans/63"), "63");
	for (int i = 99; i >= 2; i--)
		end(format("%d", i));
	assert_spans(main_thread_of(getpid()), "0 1");
	ck_assert_int_eq(integer_at(main_thread_of(getpid()), "unbalanced"), 0);
}
END_TEST

static void end_inside_a_span(size_t)
{
	begin("abandoned");
	end("never begun");
}

START_TEST(a_finished_thread_leaves_no_spans_behind)
{
	daemon_start("");
	threads_run(1, end_inside_a_span);
	begin("mine");
	assert_spans(main_thread_of(getpid()), "mine");
	ck_assert_int_eq(integer_at(main_thread_of(getpid()), "unbalanced"), 0);
}
END_TEST

static void carry_on_in_the_parents_span(void)
{
	client_breakpoint();
	end("spawn");
	begin("load");
	client_breakpoint();
}

START_TEST(a_child_inherits_the_spans_that_were_open_at_fork)
{
	daemon_start("");
	begin("epoch");
	begin("spawn");

	pid_t child = client_start(carry_on_in_the_parents_span);

	client_await_breakpoint();
	end("spawn");
	begin("train");
	client_resume();
	client_await_breakpoint();
	assert_spans(main_thread_of(getpid()), "epoch train");
	assert_spans(main_thread_of(child), "epoch load");
	ck_assert_int_eq(integer_at(main_thread_of(child), "unbalanced"), 0);
}
END_TEST

static void be_killed_at_work(void)
{
	count("adds", 12);
	statd_resource_acquired(statd_resource_get("stream", nullptr, 0), 64);
	statd_step(41);
	begin("step");
	begin("matmul");
	client_breakpoint();
}

START_TEST(a_killed_process_leaves_its_evidence)
{
	daemon_start("");

	pid_t child = client_start(be_killed_at_work);
	siginfo_t ending;

	client_await_breakpoint();
	process_of(child);
	ck_assert(kill(child, SIGKILL) == 0 && waitid(P_PID, (id_t)child, &ending, WEXITED | WNOWAIT) == 0);

	json_t *process = process_ended(child);

	ck_assert_int_eq(integer_at(process, "step"), 41);
	ck_assert_int_eq(integer_at(process, "held/name=stream/live_bytes"), 64);
	assert_spans(at(findings_of("signaled"), "0"), "step matmul");
	ck_assert_uint_eq(finding_count("leak"), 0);
	ck_assert_int_eq(total_of("adds"), 12);
}
END_TEST

static void spike_and_exit(void)
{
	void *spike =
		mmap(nullptr, 64 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	REQUIRE(spike != MAP_FAILED && munmap(spike, 64 * MIB) == 0 && statd_init(nullptr) == 0);
	exit(256 + 3);
}

START_TEST(a_process_that_was_never_seen_alive_tells_its_status_and_peak)
{
	pid_t daemon = daemon_start("");

	process_pause(daemon);

	pid_t child = client_start(spike_and_exit);

	ck_assert_int_eq(child_wait(child), 3);
	kill(daemon, SIGCONT);
	ck_assert_int_eq(integer_at(process_ended(child), "exit_status"), 3);
	ck_assert_int_ge(integer_at(process_of(child), "memory/rss/peak"), 63 * MIB);
}
END_TEST

START_TEST(a_report_becomes_a_finding)
{
	daemon_start("--sample-interval 1h");
	ck_assert_int_eq(statd_report("divergence", "loss", "step", "The loss \"rose\"\n\xff."), 0);
	WAIT_UNTIL(finding_count("divergence") == 1);

	json_t *finding = at(findings_of("divergence"), "0");

	ck_assert_int_eq(integer_at(finding, "pid"), getpid());
	ck_assert_str_eq(string_at(finding, "name"), "loss");
	ck_assert_str_eq(string_at(finding, "op"), "step");
	ck_assert_str_eq(string_at(finding, "message"), "The loss \"rose\"\n?.");

	ck_assert_int_eq(statd_report("long", nullptr, nullptr, format("%05000d", 0)), 0);
	WAIT_UNTIL(finding_count("long") == 1);
	ck_assert_uint_eq(strlen(string_at(findings_of("long"), "0/message")), 1000);
	ck_assert(json_is_null(at(findings_of("long"), "0/name")));
}
END_TEST

START_TEST(the_first_and_the_latest_reports_wait_for_a_late_daemon)
{
	for (int i = 0; i < 200; i++)
		ck_assert_int_eq(statd_report(i == 100 ? "cause" : "note", nullptr, nullptr, format("%d", i)), 0);
	daemon_start("");
	WAIT_UNTIL(finding_count("note") == 16 + 63);
	for (int i = 0; i < 16 + 63; i++)
		ck_assert_str_eq(string_at(findings_of("note"), format("%d/message", i)),
		                 format("%d", i < 16 ? i : i + 121));
	ck_assert_str_eq(string_at(findings_of("cause"), "0/message"), "100");
	ck_assert_int_eq(integer_at(findings_of("dropped"), "0/count"), 120);
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("lib_evidence", a_stuck_thread_stalls_once_with_its_spans,
	                unbalanced_ends_are_counted_and_spoil_nothing, nesting_past_the_limit_is_counted_and_unwinds,
	                a_finished_thread_leaves_no_spans_behind, a_child_inherits_the_spans_that_were_open_at_fork,
	                a_killed_process_leaves_its_evidence,
	                a_process_that_was_never_seen_alive_tells_its_status_and_peak, a_report_becomes_a_finding,
	                the_first_and_the_latest_reports_wait_for_a_late_daemon);
}
