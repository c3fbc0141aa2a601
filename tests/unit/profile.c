/* Profiling a program that uses libstatd: when it records, and what its trace says. */
#include <statd/scope.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "tests/trace/events.h"

static void await_attached(pid_t pid)
{
	WAIT_UNTIL(at(ask("dump", "{'parts':['processes']}"), format("processes/pid=%d", pid)));
}

static void attach_self(void)
{
	ck_assert_int_eq(statd_init(nullptr), 0);
	await_attached(getpid());
}

START_TEST(a_running_process_records_from_start_to_stop)
{
	daemon_start("");
	attach_self();
	span_make("before", 0);
	ck_assert(!statd_profiling());
	ck_assert_int_eq(integer_at(ask("profile.start", "{'pid':%d}", getpid()), "processes"), 1);
	ck_assert(statd_profiling());

	uint64_t began = statd_now();

	span_make("during", INT64_MAX);
	statd_span_event(statd_span_get("instant"), 5);
	statd_step(42);
	statd_span_record(statd_span_get("afterwards"), 6, began);
	ask("profile.stop", "{'app':'profile'}");
	ck_assert(!statd_profiling());
	span_make("after", 0);
	statd_step(43);

	struct events events = trace_save("{}");
	const struct event *during = event_named(events, 'X', "during");

	ck_assert_uint_eq(events_count(events, 'X', "before") + events_count(events, 'X', "after"), 0);
	ck_assert(during->pid == getpid() && during->tid == gettid() && during->item == INT64_MAX);
	ck_assert_ptr_eq(during->parent, event_named(events, 'X', "afterwards"));
	ck_assert_int_eq(during->parent->item, 6);
	ck_assert_int_eq(event_named(events, 'i', "instant")->item, 5);
	ck_assert_int_eq(integer_at(event_named(events, 'i', "step")->json, "args/step"), 42);
	ck_assert_str_eq(string_at(event_named(events, 'M', "process_name")->json, "args/name"), "profile");
	ck_assert_int_gt(integer_at(events.trace, "traceEvents/name=rss/args/bytes"), 0);
}
END_TEST

/* The clock is read on both sides of each call, so that being descheduled cannot fail the test. */
static void check_durations(void)
{
	statd_span outer = statd_span_get("outer");
	uint64_t times[4];

	daemon_start("");
	attach_self();
	ask("profile.start", "{}");
	times[0] = clock_ns(CLOCK_MONOTONIC);
	statd_span_begin(outer, 0);
	times[1] = clock_ns(CLOCK_MONOTONIC);
	for (unsigned i = 1; i <= 3; i++) {
		STATD_SCOPE(statd_span_get("inner"), i);
		usleep(i * 30000);
	}
	times[2] = clock_ns(CLOCK_MONOTONIC);
	statd_span_end(outer);
	times[3] = clock_ns(CLOCK_MONOTONIC);

	const struct event *span = event_named(trace_save("{}"), 'X', "outer");
	int64_t duration = span->ended - span->began;

	ck_assert_double_ge((double)duration, 0.999 * (double)(times[2] - times[1]));
	ck_assert_double_le((double)duration, 1.001 * (double)(times[3] - times[0]));
	ck_assert_int_eq(figure_of("outer", "total_ns"), duration);
	ck_assert_int_eq(figure_of("outer", "self_ns"), duration - figure_of("inner", "total_ns"));
	ck_assert_int_eq(figure_of("inner", "count"), 3);
	ck_assert_int_eq(figure_of("inner", "self_ns"), figure_of("inner", "total_ns"));
	ck_assert_int_eq(figure_of("inner", "mean_ns"), figure_of("inner", "total_ns") / 3);
	ck_assert_int_lt(figure_of("inner", "min_ns"), figure_of("inner", "max_ns"));
}

START_TEST(durations_agree_with_the_monotonic_clock_and_self_time_leaves_out_what_is_inside)
{
	check_durations();
}
END_TEST

/* With no descriptor to spare, the library cannot learn the kernel's clocksource. */
START_TEST(they_agree_too_where_the_cycle_counter_is_not_known_to_be_safe)
{
	struct rlimit limit;

	ck_assert_int_eq(getrlimit(RLIMIT_NOFILE, &limit), 0);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, limit.rlim_max });

	uint64_t before = clock_ns(CLOCK_MONOTONIC), now = statd_now(), after = clock_ns(CLOCK_MONOTONIC);

	setrlimit(RLIMIT_NOFILE, &limit);
	ck_assert(before <= now && now <= after);
	check_durations();
}
END_TEST

#define MESSAGES 500

static int there[2], back[2];

static void send_messages(void)
{
	for (uint64_t i = 0; i < MESSAGES; i++) {
		statd_span_event(statd_span_get("send"), i);
		REQUIRE(write(there[1], "x", 1) == 1 && read(back[0], &(char){}, 1) == 1);
	}
}

static void receive_messages(void)
{
	for (uint64_t i = 0; i < MESSAGES; i++) {
		REQUIRE(read(there[0], &(char){}, 1) == 1);
		statd_span_event(statd_span_get("receive"), i);
		REQUIRE(write(back[1], "x", 1) == 1);
	}
}

START_TEST(a_send_comes_before_its_receipt_in_another_process)
{
	static int64_t times[2 * MESSAGES];

	daemon_start("");
	ask("profile.start", "{}");
	ck_assert(pipe(there) == 0 && pipe(back) == 0);

	pid_t receiver = client_start(receive_messages);

	process_ended(client_run(send_messages));
	ck_assert_int_eq(child_wait(receiver), 0);

	struct events events = trace_save("{}");

	ck_assert_uint_eq(events_count(events, 'i', "send") + events_count(events, 'i', "receive"), LENGTH(times));
	for (const struct event *event = events.items; event < events.items + events.count; event++)
		if (event->phase == 'i')
			times[2 * event->item + (event->pid == receiver)] = event->began;
	for (size_t i = 1; i < LENGTH(times); i++)
		ck_assert_int_lt(times[i - 1], times[i]);
}
END_TEST

START_TEST(a_span_from_before_the_recording_is_cut_to_its_start_and_takes_no_stale_time)
{
	statd_span first = statd_span_get("first"), second = statd_span_get("second");

	daemon_start("");
	attach_self();
	ask("profile.start", "{}");
	statd_span_begin(first, 1);
	ask("profile.stop", "{}");
	statd_span_end(first);
	statd_span_begin(second, 2);
	ck_assert(event_named(trace_save("{}"), 'X', "first")->open);

	uint64_t before = clock_ns(CLOCK_MONOTONIC);

	ask("profile.start", "{}");
	ck_assert(event_named(trace_save("{}"), 'X', "second")->open);
	span_make("inside", 3);
	statd_span_end(second);

	uint64_t longest = clock_ns(CLOCK_MONOTONIC) - before;
	struct events events = trace_save("{}");
	const struct event *span = event_named(events, 'X', "second");

	ck_assert(!span->open && span->began == 0 && span->ended <= (int64_t)longest && span->item == 0);
	ck_assert_ptr_eq(event_named(events, 'X', "inside")->parent, span);
	ck_assert_uint_eq(events_count(events, 'X', "first"), 0);
	ck_assert_uint_eq(events_count(events, 'M', "thread_name"), 1);
}
END_TEST

static void work_in_a_child(void)
{
	span_make("in the child", 0);
	statd_span_end(statd_span_get("around the fork"));
}

static void fork_in_a_span(void)
{
	STATD_SCOPE(statd_span_get("around the fork"), 0);
	pid_t child = fork();

	if (child == 0) {
		work_in_a_child();
		_exit(!statd_profiling());
	}
	REQUIRE(statd_profiling() && child_wait(child) == 0);
}

START_TEST(the_environment_records_from_start_up_in_fork_children_too)
{
	daemon_start("");
	setenv("STATD_PROFILE", "1", 1);
	process_ended(client_run(fork_in_a_span));

	struct events events = trace_save("{}");
	const struct event *span = event_named(events, 'X', "in the child");

	ck_assert_uint_eq(events_count(events, 'X', "around the fork"), 2);
	ck_assert(span->parent && strcmp(span->parent->name, "around the fork") == 0);
	ck_assert_int_eq(integer_at(ask("profile.stop", "{}"), "processes"), 2);
}
END_TEST

static void make_spans(void)
{
	for (uint64_t i = 0; i < 5000; i++)
		span_make("work", i);
}

START_TEST(the_child_of_a_raw_fork_has_rings_of_its_own)
{
	daemon_start("");
	attach_self();
	ask("profile.start", "{}");
	span_make("work", 0);

	pid_t child = _Fork();

	make_spans();
	if (child == 0)
		_exit(0);
	ck_assert_int_eq(child_wait(child), 0);
	process_ended(child);
	ck_assert_uint_eq(events_count(trace_save(format("{'pid':%d}", child)), 'X', "work"), 5000);
	ck_assert_uint_eq(events_count(trace_save(format("{'pid':%d}", getpid())), 'X', "work"), 5001);
}
END_TEST

START_TEST(a_process_that_ends_before_its_welcome_misses_nothing)
{
	pid_t daemon = daemon_start("");

	ask("profile.start", "{'app':'wanted'}");
	process_pause(daemon);
	setenv("STATD_APP", "wanted", 1);
	client_run(make_spans);
	setenv("STATD_APP", "unwanted", 1);
	setenv("STATD_PROFILE", "off", 1);
	client_run(make_spans);
	kill(daemon, SIGCONT);
	ck_assert_int_eq(figure_of("work", "count"), 5000);
	ck_assert_uint_eq(length_at(ask("profile.summary", "{}"), "recordings"), 1);
}
END_TEST

START_TEST(spans_that_nobody_wanted_give_their_memory_back)
{
	pid_t daemon = daemon_start("");

	process_pause(daemon);
	for (int i = 0; i < 20; i++)
		make_spans();
	ck_assert_uint_gt(memory_of(getpid(), "RssShmem"), 2 * MIB);
	kill(daemon, SIGCONT);
	WAIT_UNTIL(memory_of(getpid(), "RssShmem") < 128 * KIB);
	refusal(connection_open(), -32006, "profile.save", "{}");
}
END_TEST

static void poll_for_orders(void)
{
	setenv("STATD_THREAD", "0", 1);
	while (!statd_profiling())
		usleep(1000);
	span_make("without a thread", 0);
	client_breakpoint();
	while (statd_profiling())
		usleep(1000);
}

START_TEST(orders_reach_a_process_without_the_background_thread)
{
	daemon_start("");

	pid_t child = client_start(poll_for_orders);

	await_attached(child);
	ask("profile.start", "{'pid':%d}", child);
	client_await_breakpoint();
	client_resume();
	ask("profile.stop", "{'pid':%d}", child);
	ck_assert_int_eq(child_wait(child), 0);
	ck_assert_int_eq(figure_of("without a thread", "count"), 1);
}
END_TEST

START_TEST(a_recording_goes_on_after_a_restart_of_the_daemon)
{
	pid_t daemon = daemon_start("");

	attach_self();
	ask("profile.start", "{'flight':true}");
	daemon_stop(daemon, SIGKILL);
	make_spans();
	daemon_start("");
	WAIT_UNTIL(at(ask("dump", "{'detail':true}"), "processes/0/last_spans"));
	ck_assert_int_eq(figure_of("work", "count"), 5000);
	ck_assert(json_is_true(at(ask("profile.summary", "{}"), "recordings/0/flight")));
	ask("profile.stop", "{}");
	ck_assert(!statd_profiling());
}
END_TEST

static void close_everything_midway(void)
{
	make_spans();
	client_breakpoint();
	REQUIRE(close_range(3, ~0U, 0) == 0);
	for (int i = 0; i < 4; i++)
		make_spans();
}

START_TEST(a_program_that_closes_our_descriptors_records_on)
{
	daemon_start("");
	ask("profile.start", "{}");

	pid_t child = client_start(close_everything_midway);

	client_await_breakpoint();
	ck_assert_int_eq(figure_of("work", "count"), 5000);
	client_resume();
	ck_assert_int_eq(child_wait(child), 0);
	process_ended(child);
	ck_assert_int_eq(figure_of("work", "count"), 25000);
}
END_TEST

static void stall_after_work(void)
{
	make_spans();
	statd_span_begin(statd_span_get("stuck"), 9);
	statd_heartbeat_beat(statd_heartbeat_get("loop", 10 * MILLISECOND));
	hang();
}

static void check_last_spans(json_t *process)
{
	struct events events = trace_save("{}");

	ck_assert_uint_eq(length_at(process, "last_spans"), 16);
	ck_assert_str_eq(string_at(process, "last_spans/15/name"), "work");
	ck_assert_int_eq(integer_at(process, "last_spans/15/item"), 4999);
	ck_assert(event_named(events, 'X', "stuck")->open && event_named(events, 'X', "stuck")->item == 9);
	ck_assert_int_ge(event_named(events, 'i', "stall")->began, event_named(events, 'X', "stuck")->began);
}

START_TEST(the_last_spans_of_a_stall_and_of_a_death_are_in_the_report_and_the_trace)
{
	daemon_start("");
	ask("profile.start", "{'flight':true}");

	pid_t child = client_start(stall_after_work);

	WAIT_UNTIL(finding_count("stall"));
	check_last_spans(process_of(child));
	kill(child, SIGKILL);
	check_last_spans(process_ended(child));
}
END_TEST

START_TEST(ends_out_of_order_and_deep_nests_are_recorded_or_counted)
{
	statd_span outer = statd_span_get("outer"), deep = statd_span_get("deep"), inert = statd_span_get("");

	daemon_start("");
	attach_self();
	ask("profile.start", "{}");
	statd_span_begin(outer, 0);
	statd_span_begin(statd_span_get("never ended"), 0);
	statd_span_end(deep);
	statd_span_end(outer);
	for (int i = 0; i < 70; i++)
		statd_span_begin(deep, 0);
	for (int i = 0; i < 70; i++)
		statd_span_end(deep);
	statd_span_begin(inert, 0);
	statd_span_event(inert, 0);
	statd_span_record(inert, 0, statd_now());
	statd_span_event((statd_span){ 12345 }, 0);
	statd_span_end(inert);
	statd_span_record(statd_span_get("from the future"), 0, UINT64_MAX);
	statd_span_record(statd_span_get("from no time"), 0, 0);

	struct events events = trace_save("{}");

	ck_assert_str_eq(event_named(events, 'X', "never ended")->parent->name, "outer");
	ck_assert_int_eq(event_named(events, 'X', "from no time")->began, 0);
	ck_assert_uint_eq(events_count(events, 'X', "deep"), 64);
	ck_assert_int_eq(integer_at(events.trace, "otherData/lost"), 6);
	ck_assert_int_eq(figure_of("from the future", "total_ns"), 0);
}
END_TEST

START_TEST(rings_stay_sparse_in_a_process_that_locks_its_memory)
{
	daemon_start("");
	attach_self();
	ask("profile.start", "{}");
	ck_assert_int_eq(mlockall(MCL_FUTURE), 0);
	make_spans();
	munlockall();
	ck_assert_uint_lt(memory_of(getpid(), "RssShmem"), 512 * KIB);
	ck_assert_int_eq(figure_of("work", "count"), 5000);
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF(
		"profile", a_running_process_records_from_start_to_stop,
		durations_agree_with_the_monotonic_clock_and_self_time_leaves_out_what_is_inside,
		they_agree_too_where_the_cycle_counter_is_not_known_to_be_safe,
		a_send_comes_before_its_receipt_in_another_process,
		a_span_from_before_the_recording_is_cut_to_its_start_and_takes_no_stale_time,
		the_environment_records_from_start_up_in_fork_children_too,
		the_child_of_a_raw_fork_has_rings_of_its_own, a_process_that_ends_before_its_welcome_misses_nothing,
		spans_that_nobody_wanted_give_their_memory_back, orders_reach_a_process_without_the_background_thread,
		a_recording_goes_on_after_a_restart_of_the_daemon, a_program_that_closes_our_descriptors_records_on,
		the_last_spans_of_a_stall_and_of_a_death_are_in_the_report_and_the_trace,
		ends_out_of_order_and_deep_nests_are_recorded_or_counted,
		rings_stay_sparse_in_a_process_that_locks_its_memory);
}
