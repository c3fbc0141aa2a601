/* Profiling clients of the protocol, and what the profile methods refuse. */
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>

#include "tests/trace/events.h"

static void make_span(struct worker worker, const char *name)
{
	notify(worker.connection, "span.begin", "{'name':'%s'}", name);
	call(worker.connection, "span.end", "{'name':'%s'}", name);
}

static void record_with_given_times(const char *mode)
{
	daemon_start("");

	struct worker worker = worker_start("script");
	struct connection to = worker.connection;

	make_span(worker, "before");
	ck_assert_int_eq(integer_at(ask("profile.start", "%s", mode), "processes"), 1);

	uint64_t now = clock_ns(CLOCK_MONOTONIC);

	notify(to, "span.begin", "{'name':'outer','item':1,'thread':77,'at':%" PRIu64 "}", now);
	notify(to, "span.record", "{'name':'inner','item':2,'thread':77,'began':%" PRIu64 ",'ended':%" PRIu64 "}",
	       now + 10 * MILLISECOND, now + 30 * MILLISECOND);
	notify(to, "span.event", "{'name':'instant','item':3,'thread':77,'at':%" PRIu64 "}", now + 40 * MILLISECOND);
	notify(to, "span.end", "{'name':'outer','thread':77,'at':%" PRIu64 "}", now + 100 * MILLISECOND);
	notify(to, "step", "{'step':4}");
	call(to, "span.begin", "{'name':'stuck','item':5}");
	worker_kill(worker, SIGKILL);
	ck_assert_str_eq(string_at(process_ended(worker.pid), "last_spans/1/name"), "outer");

	struct events events = trace_save("{'app':'script'}");
	const struct event *outer = event_named(events, 'X', "outer"), *inner = event_named(events, 'X', "inner");

	ck_assert_uint_eq(events_count(events, 'X', "before"), 0);
	ck_assert(outer->pid == worker.pid && outer->tid == 77 && outer->item == 1 && inner->parent == outer);
	ck_assert_int_eq(inner->ended - inner->began, 20 * MILLISECOND);
	ck_assert_double_eq_tol((double)(outer->ended - outer->began), 100e6, 1e5);
	ck_assert_int_eq(figure_of("outer", "self_ns"), outer->ended - outer->began - 20 * MILLISECOND);
	ck_assert_int_eq(event_named(events, 'i', "instant")->item, 3);
	ck_assert_int_eq(integer_at(event_named(events, 'i', "step")->json, "args/step"), 4);
	ck_assert(event_named(events, 'X', "stuck")->open && event_named(events, 'X', "stuck")->tid == worker.pid);
	ck_assert_str_eq(string_at(event_named(events, 'i', "signaled")->json, "cat"), "finding");
}

START_TEST(spans_events_and_steps_come_as_json)
{
	record_with_given_times("{}");
}
END_TEST

START_TEST(they_come_to_a_flight_recorder_too)
{
	record_with_given_times("{'flight':true}");
}
END_TEST

START_TEST(spans_that_touch_do_not_overlap_as_doubles)
{
	daemon_start("");
	ask("profile.start", "{}");

	struct worker worker = worker_start("script");
	uint64_t time = clock_ns(CLOCK_MONOTONIC) + SECOND;
	json_t *before = nullptr;

	for (int i = 0; i < 1000; i++) {
		uint64_t began = time;

		time += 1 + random_below(10000);
		notify(worker.connection, "span.record", "{'name':'a','began':%" PRIu64 ",'ended':%" PRIu64 "}", began,
		       time);
	}

	struct events events = trace_save("{}");

	ck_assert_uint_eq(events_count(events, 'X', "a"), 1000);
	for (const struct event *span = events.items; span < events.items + events.count; span++) {
		if (span->phase != 'X')
			continue;
		if (before)
			ck_assert_double_eq(json_number_value(at(before, "ts")) + json_number_value(at(before, "dur")),
			                    json_number_value(at(span->json, "ts")));
		before = span->json;
	}
}
END_TEST

START_TEST(json_and_the_library_share_one_clock)
{
	daemon_start("");
	ask("profile.start", "{}");

	struct worker worker = worker_start("script");
	statd_span around = statd_span_get("around");

	statd_span_begin(around, 0);
	spin(MILLISECOND);
	call(worker.connection, "span.event", "{'name':'between'}");
	spin(MILLISECOND);
	statd_span_end(around);

	struct events events = trace_save("{}");

	ck_assert_int_gt(event_named(events, 'i', "between")->began, event_named(events, 'X', "around")->began);
	ck_assert_int_lt(event_named(events, 'i', "between")->began, event_named(events, 'X', "around")->ended);
}
END_TEST

START_TEST(a_pid_or_an_app_selects_and_an_app_takes_in_later_processes)
{
	daemon_start("");

	struct worker a = worker_start("a"), b = worker_start("b"), c = worker_start("c");

	ask("profile.start", "{'app':'a'}");
	ask("profile.start", "{'pid':%d}", b.pid);

	struct worker later_a = worker_start("a"), later_b = worker_start("b");
	const struct worker all[] = { a, b, c, later_a, later_b };

	for (size_t i = 0; i < LENGTH(all); i++)
		make_span(all[i], "work");
	ck_assert_uint_eq(events_count(trace_save("{}"), 'X', "work"), 3);
	ck_assert_uint_eq(events_count(trace_save("{'app':'a'}"), 'X', "work"), 2);
	ck_assert_int_eq(event_named(trace_save(format("{'pid':%d}", b.pid)), 'X', "work")->pid, b.pid);
	ck_assert_int_eq(integer_at(ask("profile.stop", "{'app':'a'}"), "processes"), 2);
	make_span(worker_start("a"), "work");
	make_span(b, "work");
	ck_assert_int_eq(figure_of("work", "count"), 4);
	ck_assert_int_eq(integer_at(ask("profile.clear", "{}"), "processes"), 2);
	ck_assert_int_eq(figure_of("work", "count"), 2);
}
END_TEST

START_TEST(a_recording_follows_its_process_to_another_app)
{
	daemon_start("");

	struct worker worker = worker_start(nullptr);

	ask("track", "{'pid':%d}", worker.pid);
	ask("profile.start", "{'pid':%d}", worker.pid);
	call(worker.connection, "hello", "{'app':'renamed'}");
	ck_assert_str_eq(string_at(trace_save("{'app':'renamed'}").trace, "traceEvents/0/args/name"), "renamed");
}
END_TEST

START_TEST(a_refusal_names_its_cause_and_keeps_the_recording)
{
	daemon_start("");

	struct connection to = connection_open();
	struct worker worker = worker_start("script"), other = worker_start("other");

	ASSERT_CONTAINS(refusal(to, -32006, "profile.stop", "{}"), "not been started");
	ASSERT_CONTAINS(refusal(to, -32006, "profile.save", "{}"), "nothing has been recorded");
	ASSERT_CONTAINS(refusal(to, -32006, "profile.summary", "{}"), "nothing has been recorded");
	ASSERT_CONTAINS(refusal(to, -32003, "profile.start", "{'pid':%d}", getpid()), format("%d", getpid()));
	ASSERT_CONTAINS(refusal(to, -32602, "profile.start", "{'pid':1,'app':'a'}"), "not both");
	ASSERT_CONTAINS(refusal(to, -32602, "profile.start", "{'flight':'yes'}"), "flight");
	ask("profile.start", "{'pid':%d}", worker.pid);
	make_span(worker, "work");
	ASSERT_CONTAINS(refusal(worker.connection, -32602, "span.record", "{'name':'x','began':2,'ended':1}"), "began");
	ASSERT_CONTAINS(refusal(worker.connection, -32602, "span.record", "{'name':'x'}"), "began");
	refusal(to, -32006, "profile.stop", "{'pid':%d}", other.pid);
	refusal(to, -32006, "profile.stop", "{'app':'other'}");
	ask("profile.start", "{'pid':%d}", worker.pid);
	ask("profile.stop", "{}");
	refusal(to, -32006, "profile.stop", "{}");
	ck_assert_uint_eq(events_count(trace_save("{}"), 'X', "work"), 1);
	ck_assert_uint_eq(events_count(trace_save("{}"), 'X', "x"), 0);
}
END_TEST

START_TEST(one_users_limit_does_not_keep_root_from_recording_the_others)
{
	daemon_start("--limit recordings=64K");

	/* Only root can be somebody else. */
	if (seteuid(60001) < 0)
		return;

	struct worker full = worker_start("full");

	worker_start("refused");
	ask("profile.start", "{'pid':%d}", full.pid);
	for (int i = 0; i < 1000; i++)
		make_span(full, format("%d", i));
	ck_assert_int_eq(seteuid(0), 0);

	struct worker later = worker_start("later");

	ck_assert_int_eq(integer_at(ask("profile.start", "{}"), "processes"), 2);
	make_span(later, "work");
	ck_assert_int_eq(event_named(trace_save("{'app':'later'}"), 'X', "work")->pid, later.pid);
	ck_assert_ptr_nonnull(at(findings_of("dropped"), "app=refused"));
}
END_TEST

START_TEST(a_summary_takes_many_processes_with_the_same_names)
{
	enum {
		WORKERS = 26,
		NAMES = 4000
	};

	daemon_start("");
	ask("profile.start", "{}");
	for (int i = 1; i <= WORKERS; i++) {
		struct worker worker = worker_start("script");
		uint64_t now = clock_ns(CLOCK_MONOTONIC);

		for (int name = 0; name < NAMES; name++)
			notify(worker.connection, "span.record",
			       "{'name':'%d','began':%" PRIu64 ",'ended':%" PRIu64 "}", name, now, now + (uint64_t)i);
	}

	json_t *summary = ask("profile.summary", "{}"), *span = at(summary, "spans/name=77");

	ck_assert(length_at(summary, "recordings") == WORKERS && length_at(summary, "spans") == NAMES);
	ck_assert(integer_at(span, "count") == WORKERS && integer_at(span, "total_ns") == WORKERS * (WORKERS + 1) / 2);
	ck_assert(integer_at(span, "min_ns") == 1 && integer_at(span, "max_ns") == WORKERS);
}
END_TEST

static const char *const awkward[] = {
	"\"},{\"ph\":\"X",          "back\\slash", "two\nlines", "\x1b[31mred", "</script>", "=SUM(A1)", "\xe2\x80\xa8",
	"\xe5\x89\x8d\xe5\x90\x91", "%s%n"
};

static void use_awkward_names(void)
{
	REQUIRE(statd_init(awkward[0]) == 0);
	pthread_setname_np(pthread_self(), "\"cut\xe5\x89");
	for (size_t i = 0; i < LENGTH(awkward); i++) {
		span_make(awkward[i], i);
		statd_span_event(statd_span_get(awkward[i]), i);
	}
}

START_TEST(any_name_stays_text)
{
	daemon_start("");
	ask("profile.start", "{}");
	process_ended(client_run(use_awkward_names));

	struct events events = trace_save("{}");

	for (size_t i = 0; i < LENGTH(awkward); i++) {
		ck_assert_int_eq(event_named(events, 'X', awkward[i])->item, i);
		ck_assert_int_eq(event_named(events, 'i', awkward[i])->item, i);
	}
	ck_assert_str_eq(string_at(event_named(events, 'M', "process_name")->json, "args/name"), awkward[0]);
	ASSERT_CONTAINS(string_at(event_named(events, 'M', "thread_name")->json, "args/name"), "\"cut");
}
END_TEST

START_TEST(device_memory_is_a_counter_track)
{
	daemon_start("");
	ask("profile.start", "{}");

	struct worker worker = worker_start("script");

	ask("devices.update",
	    "{'source':'nvml','interval_ns':60000000000,'processes':[{'pid':%d,'devices':{'gpu0':{'now':4096}}}]}",
	    worker.pid);
	ck_assert_int_eq(integer_at(event_named(trace_save("{}"), 'C', "device")->json, "args/bytes"), 4096);
}
END_TEST

START_TEST(a_span_that_closes_during_a_save_is_in_it)
{
	daemon_start("");
	ask("profile.start", "{}");

	struct worker bulk = worker_start("bulk"), late = worker_start("late");
	struct connection reader = connection_open();

	/* These hold the save up until it is read. */
	for (int i = 0; i < 10000; i++)
		notify(bulk.connection, "span.event", "{'name':'%0200d'}", 0);
	call(late.connection, "span.begin", "{'name':'early'}");
	send_raw(reader, "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"profile.save\"}\n");
	ck_assert_int_eq(poll(&(struct pollfd){ .fd = reader.fd, .events = POLLIN }, 1, -1), 1);
	call(late.connection, "span.end", "{'name':'early'}");
	call(late.connection, "span.begin", "{'name':'afterwards'}");

	json_t *events = at(receive(reader), "result/traceEvents");

	ck_assert(json_is_true(at(events, "name=early/args/open")));
	ck_assert_ptr_null(at(events, "name=afterwards"));
}
END_TEST

static void *make_numbered_spans(void *stop)
{
	statd_span span = statd_span_get("numbered");

	for (uint64_t item = 0; item < 20000 && !__atomic_load_n((bool *)stop, __ATOMIC_RELAXED); item++) {
		statd_span_begin(span, item);
		spin(MILLISECOND / 20);
		statd_span_end(span);
	}
	return nullptr;
}

START_TEST(a_save_of_a_busy_thread_has_no_gap)
{
	pthread_t thread;
	bool stop = false;

	daemon_start("");
	span_make("hello", 0);
	ask("profile.start", "{}");
	ck_assert_int_eq(pthread_create(&thread, nullptr, make_numbered_spans, &stop), 0);
	for (int round = 0; round < 8; round++) {
		struct events events = trace_save("{}");
		int64_t next = 0;

		for (const struct event *span = events.items; span < events.items + events.count; span++)
			if (strcmp(span->name, "numbered") == 0)
				ck_assert_int_eq(span->item, next++);
	}
	__atomic_store_n(&stop, true, __ATOMIC_RELAXED);
	pthread_join(thread, nullptr);
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("profile_json", spans_events_and_steps_come_as_json, they_come_to_a_flight_recorder_too,
	                spans_that_touch_do_not_overlap_as_doubles, json_and_the_library_share_one_clock,
	                a_pid_or_an_app_selects_and_an_app_takes_in_later_processes,
	                a_recording_follows_its_process_to_another_app,
	                a_refusal_names_its_cause_and_keeps_the_recording, any_name_stays_text,
	                one_users_limit_does_not_keep_root_from_recording_the_others,
	                a_summary_takes_many_processes_with_the_same_names, device_memory_is_a_counter_track,
	                a_span_that_closes_during_a_save_is_in_it, a_save_of_a_busy_thread_has_no_gap);
}
