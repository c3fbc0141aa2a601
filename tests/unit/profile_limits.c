/* Large recordings: what is kept, what ages out, and that all the rest is counted. */
#include <sys/resource.h>
#include <sys/socket.h>

#include "tests/trace/events.h"

#define SAVE "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"profile.save\"}\n"
#define RING_SLOTS 131072 /* of a thread that has recorded for a while */

static void make_spans(uint64_t first, uint64_t count)
{
	statd_span span = statd_span_get("work");

	for (uint64_t i = first; i < first + count; i++) {
		statd_span_begin(span, i);
		statd_span_end(span);
	}
}

/* Lets the daemon catch up before any ring can wrap, so that the outcome does not depend on the scheduler. */
static void make_spans_in_step(uint64_t count)
{
	for (uint64_t made = 0; made < count; made += RING_SLOTS / 2) {
		make_spans(made, least(count - made, RING_SLOTS / 2));
		ask("profile.summary", "{}");
	}
}

static pid_t record_self(const char *options, const char *mode)
{
	pid_t daemon = daemon_start(options);

	ask("profile.start", "%s", mode);
	WAIT_UNTIL(statd_profiling());
	return daemon;
}

static int64_t recording_figure(const char *name)
{
	return integer_at(ask("profile.summary", "{}"), format("recordings/0/%s", name));
}

struct tally {
	uint64_t spans, first_item, last_item;
};

/* Reads a trace that is too large to parse, and asks for the status as it goes. Items must follow one another. */
static struct tally save_and_tally(void)
{
	static const char key[] = "\"item\":";
	struct connection from = connection_open();
	AUTO(drop_memory) char *event = nullptr;
	struct tally tally = {};
	size_t capacity = 0;

	send_raw(from, SAVE);
	shutdown(from.fd, SHUT_WR);
	while (getdelim(&event, &capacity, '}', from.replies) > 0) {
		const char *found = strstr(event, key);
		uint64_t item = found ? strtoull(found + strlen(key), nullptr, 10) : 0;

		if (!found)
			continue;
		if (!tally.spans++)
			tally.first_item = item;
		else if (item != tally.last_item + 1)
			ck_abort_msg("item %llu follows %llu", (unsigned long long)item,
			             (unsigned long long)tally.last_item);
		tally.last_item = item;
		if (tally.spans % 100000 == 0)
			ask("status", "{}");
	}
	connection_close(from);
	return tally;
}

START_TEST(ten_million_spans_are_recorded_and_saved_in_little_memory)
{
	const uint64_t count = MEMORY_IS_TRUE ? 10000000 : 1000000;
	pid_t daemon = record_self("", "{}");

	make_spans_in_step(count);
	ask("profile.stop", "{}");
	ck_assert_int_eq(recording_figure("lost"), 0);
	ck_assert_int_eq(figure_of("work", "count"), count);

	uint64_t recorded = memory_of(daemon, "VmHWM");
	struct tally tally = save_and_tally();

	ck_assert(tally.spans == count && tally.first_item == 0);
	if (MEMORY_IS_TRUE) {
		ck_assert_uint_lt(recorded, 128 * MIB);
		ck_assert_uint_lt(memory_of(daemon, "VmHWM"), recorded + 8 * MIB);
	}
}
END_TEST

START_TEST(a_full_recording_keeps_its_start_and_counts_the_rest)
{
	record_self("--limit recordings=1M --sample-interval 1h", "{}");
	make_spans_in_step(300000);
	ask("profile.stop", "{}");

	struct tally tally = save_and_tally();

	ck_assert(tally.first_item == 0 && tally.spans > 50000);
	ck_assert_int_gt(recording_figure("lost"), 0);
	ck_assert_int_eq(tally.spans + recording_figure("lost"), 300000);
	ck_assert_int_eq(integer_at(findings_of("dropped"), "0/count"), recording_figure("lost"));
}
END_TEST

START_TEST(a_flight_recorder_keeps_its_end_and_all_names)
{
	record_self("--limit recordings=256K --sample-interval 1h", "{'flight':true}");
	span_make("early", 0);
	make_spans_in_step(300000);

	struct tally tally = save_and_tally();
	struct events events = trace_save("{}");

	ck_assert(tally.last_item == 299999 && tally.spans > 10000);
	ck_assert_int_eq(recording_figure("lost"), 0);
	ck_assert_int_ge(integer_at(events.trace, "otherData/aged_out"), 300001 - tally.spans);
	ck_assert_uint_eq(events_count(events, 'X', "work"), tally.spans);
	ck_assert_uint_eq(events_count(events, 'M', "thread_name") + events_count(events, 'M', "process_name"), 2);
	ck_assert_int_eq(figure_of("early", "count"), 1);
	ck_assert_uint_eq(finding_count("dropped"), 0);
}
END_TEST

START_TEST(a_flight_recorder_stays_small)
{
	record_self("", "{'flight':true}");
	make_spans_in_step(1500000);
	ck_assert_int_lt(integer_at(ask("status", "{}"), "limits/recordings/used"), 5 * MIB);
	ck_assert_uint_eq(save_and_tally().last_item, 1499999);
}
END_TEST

START_TEST(a_stopped_daemon_blocks_no_thread_and_learns_what_it_missed)
{
	const uint64_t count = 1500000;
	pid_t daemon = record_self("", "{}");

	process_pause(daemon);
	make_spans(0, count);
	kill(daemon, SIGCONT);
	ck_assert_int_gt(recording_figure("lost"), 0);
	ck_assert_int_eq(figure_of("work", "count") + recording_figure("lost"), count);
	ck_assert_int_eq(integer_at(process_of(getpid()), "last_spans/15/item"), count - 1);
}
END_TEST

START_TEST(the_doorbell_has_rings_drained_between_samples)
{
	record_self("--sample-interval 1h", "{}");
	WAIT_UNTIL(recording_figure("records"));

	int64_t before = integer_at(ask("status", "{}"), "limits/recordings/used");

	make_spans(0, 100000);
	WAIT_UNTIL(integer_at(ask("status", "{}"), "limits/recordings/used") > before + 256 * (int64_t)KIB);
}
END_TEST

static void record_without_room(void)
{
	const struct rlimit limit = { 64 * KIB, 64 * KIB };

	REQUIRE(setrlimit(RLIMIT_FSIZE, &limit) == 0);
	statd_span_get("work");
	count_many("filler", 430);
	make_spans(0, 1000);
}

START_TEST(spans_that_get_no_ring_are_counted)
{
	daemon_start("");
	ask("profile.start", "{}");
	process_ended(client_run(record_without_room));
	ck_assert_int_eq(recording_figure("lost"), 1000);
}
END_TEST

START_TEST(a_save_that_is_given_up_keeps_the_recording)
{
	record_self("", "{}");
	make_spans_in_step(100000);

	struct connection from = connection_open();

	send_raw(from, SAVE);
	ck_assert_int_eq(fgetc(from.replies), '{');
	connection_close(from);
	ck_assert_uint_eq(save_and_tally().spans, 100000);
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("profile_limits", ten_million_spans_are_recorded_and_saved_in_little_memory,
	                a_full_recording_keeps_its_start_and_counts_the_rest,
	                a_flight_recorder_keeps_its_end_and_all_names, a_flight_recorder_stays_small,
	                a_stopped_daemon_blocks_no_thread_and_learns_what_it_missed,
	                the_doorbell_has_rings_drained_between_samples, spans_that_get_no_ring_are_counted,
	                a_save_that_is_given_up_keeps_the_recording);
}
