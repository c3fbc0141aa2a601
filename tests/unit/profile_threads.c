/* Many threads of many processes record at once, and the trace holds exactly what they did. */
#include <statd/scope.h>
#include <sys/prctl.h>

#include "tests/trace/events.h"

#define PROCESSES 4
#define THREADS 4
#define TURNS 1000 /* enough for each thread to outgrow two rings */

static pthread_barrier_t done;

/* The first two threads exit, and the others stay in a span. */
static void *take_turns(void *argument)
{
	unsigned number = *(const unsigned *)argument;
	statd_span outer = statd_span_get("outer"), inner = statd_span_get("inner");
	char name[16];

	snprintf(name, sizeof(name), "turner %u", number);
	prctl(PR_SET_NAME, name);
	for (uint64_t turn = 0; turn < TURNS; turn++) {
		STATD_SCOPE(outer, turn);

		for (uint64_t i = 0; i < 2; i++) {
			STATD_SCOPE(inner, turn);
		}
	}
	if (number >= 2)
		statd_span_begin(statd_span_get("wait"), number);
	pthread_barrier_wait(&done);
	if (number >= 2)
		hang();
	return nullptr;
}

static void run_turners(void)
{
	static unsigned numbers[THREADS] = { 0, 1, 2, 3 };
	pthread_t threads[THREADS];

	pthread_barrier_init(&done, nullptr, THREADS);
	for (size_t i = 0; i < THREADS; i++)
		REQUIRE(pthread_create(&threads[i], nullptr, take_turns, &numbers[i]) == 0);
	REQUIRE(pthread_join(threads[0], nullptr) == 0 && pthread_join(threads[1], nullptr) == 0);
	client_breakpoint();
	hang();
}

static void check_turns(struct events events)
{
	int64_t outers = 0, inners = 0;

	for (const struct event *span = events.items; span < events.items + events.count; span++) {
		bool outer = strcmp(span->name, "outer") == 0, inner = strcmp(span->name, "inner") == 0;

		if (outer && (span->item != outers++ % TURNS || span->parent || span->open))
			ck_abort_msg("out of place: %s", json_dumps(span->json, 0));
		if (inner && (span->item != inners++ / 2 % TURNS || !span->parent || span->parent->item != span->item ||
		              span->parent->parent))
			ck_abort_msg("out of place: %s", json_dumps(span->json, 0));
		if (strcmp(span->name, "wait") == 0)
			ck_assert(span->open && !span->parent && span->item >= 2);
		if (strcmp(span->name, "thread_name") == 0)
			ASSERT_CONTAINS(string_at(span->json, "args/name"), "turner ");
	}
	ck_assert_int_eq(outers, (int64_t)PROCESSES * THREADS * TURNS);
	ck_assert_int_eq(inners, 2 * outers);
}

static void record_turners(const char *mode)
{
	pid_t children[PROCESSES];

	daemon_start("");
	ask("profile.start", "%s", mode);
	for (size_t i = 0; i < PROCESSES; i++)
		children[i] = client_start(run_turners);
	for (size_t i = 0; i < PROCESSES; i++)
		client_await_breakpoint();
	kill(children[0], SIGKILL);
	ck_assert_int_eq(child_wait(children[0]), 128 + SIGKILL);
	process_ended(children[0]);
	ck_assert_int_eq(integer_at(ask("profile.stop", "{}"), "processes"), PROCESSES);

	struct events events = trace_save("{}");

	check_turns(events);
	ck_assert_uint_eq(events_count(events, 'X', "wait"), (size_t)PROCESSES * 2);
	ck_assert_uint_eq(events_count(events, 'M', "process_name"), PROCESSES);
	ck_assert_uint_eq(events_count(events, 'M', "thread_name"), (size_t)PROCESSES * THREADS);
	ck_assert_int_eq(event_named(events, 'i', "signaled")->pid, children[0]);
	ck_assert_int_eq(integer_at(events.trace, "otherData/lost"), 0);
	ck_assert_int_eq(integer_at(events.trace, "otherData/aged_out"), 0);
}

START_TEST(four_processes_of_four_threads_leave_exactly_their_spans)
{
	record_turners("{}");
}
END_TEST

START_TEST(a_flight_recorder_holds_the_same_while_it_has_room)
{
	record_turners("{'flight':true}");
}
END_TEST

static void record_and_wait(size_t number)
{
	for (uint64_t i = 0; i < 300; i++)
		span_make("work", number);
	pthread_barrier_wait(&done);
}

static void run_a_crowd(void)
{
	pthread_barrier_init(&done, nullptr, 1000);
	threads_run(1000, record_and_wait);
	REQUIRE(!MEMORY_IS_TRUE || memory_of(getpid(), "RssShmem") < 32 * MIB);
}

START_TEST(a_thousand_threads_all_get_rings)
{
	daemon_start("");
	ask("profile.start", "{}");
	process_ended(client_run(run_a_crowd));
	ck_assert_int_eq(figure_of("work", "count"), 300000);
	ck_assert_int_eq(integer_at(ask("profile.summary", "{}"), "recordings/0/lost"), 0);
}
END_TEST

static void leave_a_span_open(size_t)
{
	statd_span_begin(statd_span_get("short life"), 7);
	prctl(PR_SET_NAME, "named late");
}

static void run_threads_in_turn(void)
{
	for (int i = 0; i < 100; i++)
		threads_run(1, leave_a_span_open);
}

START_TEST(a_ring_passes_from_thread_to_thread)
{
	daemon_start("");
	ask("profile.start", "{}");
	process_ended(client_run(run_threads_in_turn));

	struct events events = trace_save("{}");

	ck_assert_uint_eq(events_count(events, 'X', "short life"), 100);
	ck_assert_uint_eq(events_count(events, 'M', "thread_name"), 100);
	ck_assert_str_eq(string_at(events.trace, "traceEvents/name=thread_name/args/name"), "named late");
}
END_TEST

/* The item tells the name, so a span that has another's time or item shows. */
static void nest_for_ever(size_t)
{
	const statd_span spans[] = { statd_span_get("0"), statd_span_get("1"), statd_span_get("2") };

	for (;;) {
		for (size_t i = 0; i < LENGTH(spans); i++) {
			statd_span_begin(spans[i], i);
			spin(5 * MICROSECOND);
		}
		for (size_t i = LENGTH(spans); i--;)
			statd_span_end(spans[i]);
		usleep(20);
	}
}

static void nest_in_threads(void)
{
	threads_run(THREADS, nest_for_ever);
}

static void check_nests(struct events events)
{
	for (const struct event *span = events.items; span < events.items + events.count; span++)
		if (span->phase == 'X' && span->parent && span->parent->began != span->began &&
		    strcmp(span->parent->name, span->name) >= 0)
			ck_abort_msg("%s lies in %s", json_dumps(span->json, 0), json_dumps(span->parent->json, 0));
	ck_assert_int_eq(integer_at(events.trace, "otherData/lost"), 0);
}

START_TEST(starts_saves_and_stops_in_the_midst_of_spans_keep_them_nested)
{
	daemon_start("");

	pid_t child = client_start(nest_in_threads);

	WAIT_UNTIL(length_at(ask("dump", "{}"), "processes"));
	for (int round = 0; round < 20; round++) {
		ck_assert_int_eq(integer_at(ask("profile.start", "{'pid':%d}", child), "processes"), 1);
		WAIT_UNTIL(length_at(ask("profile.summary", "{}"), "spans") == 3);
		if (round % 2)
			check_nests(trace_save("{}"));
		ask("profile.stop", "{'pid':%d}", child);
		check_nests(trace_save("{}"));
	}
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("profile_threads", four_processes_of_four_threads_leave_exactly_their_spans,
	                a_flight_recorder_holds_the_same_while_it_has_room, a_thousand_threads_all_get_rings,
	                a_ring_passes_from_thread_to_thread,
	                starts_saves_and_stops_in_the_midst_of_spans_keep_them_nested);
}
