/* Many threads in one process. */

#include "tests/programs/client.h"

#define THREADS 4
#define ROUNDS 50000

/* The sanitizers spend much time on each thread. */
#define SHORT_THREADS (MEMORY_IS_TRUE ? 100000 : 2000)

static pthread_barrier_t barrier;

static void update_every_kind(size_t number)
{
	for (uint64_t i = 0; i < ROUNDS; i++) {
		statd_resource resource = statd_resource_get("buffers", nullptr, 0);
		statd_span span = statd_span_get(number % 2 ? "odd" : "even");

		statd_span_begin(span, i);
		count("adds", 2);
		statd_gauge_add(statd_gauge_get("level", nullptr), 0.5);
		statd_timer_observe(statd_timer_get("cost", nullptr), i * THREADS + number);
		statd_resource_acquired(resource, 8);
		statd_resource_released(resource, 8);
		statd_heartbeat_beat(statd_heartbeat_get("shared", 60 * SECOND));
		statd_step(i);
		statd_span_end(span);
		if (i % 1000 == 0) {
			statd_resource_summary summary;

			REQUIRE(statd_resource_read(resource, &summary) == 0 && summary.live >= 0);
		}
	}
}

START_TEST(every_kind_is_exact_across_threads)
{
	const int64_t updates = (int64_t)THREADS * ROUNDS;

	daemon_start("");
	threads_run(THREADS, update_every_kind);
	ck_assert_int_eq(statd_counter_value(statd_counter_get("adds", nullptr)), 2 * updates);
	ck_assert_int_eq(total_of("adds"), 2 * updates);
	ck_assert_double_eq(json_number_value(at(series_of("level"), "value")), (double)updates / 2);
	ck_assert_int_eq(integer_at(series_of("cost"), "sum_ns"), updates * (updates - 1) / 2);
	ck_assert_int_eq(integer_at(series_of("cost"), "second_max_ns"), updates - 2);
	ck_assert_int_eq(integer_at(series_of("buffers"), "released_bytes"), 8 * updates);
	ck_assert_uint_eq(finding_count("over_release"), 0);
}
END_TEST

static void get_the_same_series(size_t)
{
	count_many("raced", 5000);
}

START_TEST(threads_that_race_to_get_share_each_series)
{
	daemon_start("");
	threads_run(THREADS, get_the_same_series);

	json_t *all = at(ask("dump", "{'match':'raced'}"), "series"), *series;
	size_t i;

	ck_assert_uint_eq(json_array_size(all), 5000);
	json_array_foreach(all, i, series)
		ck_assert_int_eq(integer_at(series, "total"), THREADS);
}
END_TEST

static void touch(size_t number)
{
	count("touched", 1);
	statd_timer_observe(statd_timer_get("life", nullptr), 100 + number % 2);
}

START_TEST(short_threads_reuse_memory)
{
	daemon_start("");
	threads_run(THREADS, touch);

	uint64_t shared = memory_of(getpid(), "RssShmem"), own = memory_of(getpid(), "RssAnon");

	for (int i = THREADS; i < SHORT_THREADS; i += THREADS)
		threads_run(THREADS, touch);
	if (MEMORY_IS_TRUE) {
		ck_assert_uint_le(memory_of(getpid(), "RssShmem"), shared + 16 * KIB);
		ck_assert_uint_le(memory_of(getpid(), "RssAnon"), own + 256 * KIB);
	}
	ck_assert_int_eq(total_of("touched"), SHORT_THREADS);
	ck_assert_int_eq(integer_at(series_of("life"), "count"), SHORT_THREADS);
}
END_TEST

static void touch_and_wait(size_t number)
{
	touch(number);
	pthread_barrier_wait(&barrier);
}

START_TEST(a_thousand_threads_pay_only_for_what_they_touch)
{
	daemon_start("");
	count_many("untouched", 50000);
	pthread_barrier_init(&barrier, nullptr, 1000);

	uint64_t shared = memory_of(getpid(), "RssShmem"), own = memory_of(getpid(), "RssAnon");

	threads_run(1000, touch_and_wait);
	if (MEMORY_IS_TRUE) {
		ck_assert_uint_le(memory_of(getpid(), "RssShmem"), shared + 1000 * KIB);
		ck_assert_uint_le(memory_of(getpid(), "RssAnon"), own + 1000 * (12 * KIB));
	}
	ck_assert_int_eq(total_of("touched"), 1000);
}
END_TEST

static pthread_key_t key;

/* It comes back for a second round, so it runs after the library's own destructor whichever key is older. */
static void count_at_thread_end(void *again)
{
	count("ending", 1);
	if (again == &key)
		pthread_setspecific(key, &barrier);
}

static void set_key(size_t number)
{
	if (number % 2)
		count("living", 1);
	pthread_setspecific(key, &key);
}

START_TEST(a_key_destructor_is_counted)
{
	daemon_start("");
	ck_assert_int_eq(pthread_key_create(&key, count_at_thread_end), 0);
	for (int i = 0; i < 50; i++)
		threads_run(THREADS, set_key);
	ck_assert_int_eq(total_of("ending"), INT64_C(2) * 50 * THREADS);
}
END_TEST

static void *get_while_cancelled(void *unused)
{
	pthread_cancel(pthread_self());
	count("cancelled", 1);
	statd_report("note", nullptr, nullptr, "This sends on a socket, which is a cancellation point.");
	count("cancelled", 1);
	pthread_testcancel();
	return unused;
}

START_TEST(a_cancelled_thread_leaves_no_lock_held)
{
	pthread_t thread;
	void *result;

	daemon_start("");
	ck_assert(pthread_create(&thread, nullptr, get_while_cancelled, nullptr) == 0 &&
	          pthread_join(thread, &result) == 0);
	ck_assert_ptr_eq(result, PTHREAD_CANCELED);
	ck_assert_uint_eq(statd_counter_value(statd_counter_get("cancelled", nullptr)), 2);
}
END_TEST

static void add_or_restart(size_t number)
{
	static bool done;
	statd_counter counter = statd_counter_get("through", nullptr);

	if (number == 0) {
		for (int i = 0; i < 3; i++) {
			pid_t daemon = daemon_start("");

			WAIT_UNTIL(total_of("through") > 0);
			daemon_stop(daemon, SIGKILL);
		}
		__atomic_store_n(&done, true, __ATOMIC_RELAXED);
	}
	while (!__atomic_load_n(&done, __ATOMIC_RELAXED)) {
		statd_counter_add(counter, 1);
		usleep(100);
	}
}

START_TEST(threads_count_through_restarts)
{
	threads_run(THREADS, add_or_restart);
	daemon_start("");
	WAIT_UNTIL(total_of("through") == (int64_t)statd_counter_value(statd_counter_get("through", nullptr)));
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("lib_threads", every_kind_is_exact_across_threads, threads_that_race_to_get_share_each_series,
	                short_threads_reuse_memory, a_thousand_threads_pay_only_for_what_they_touch,
	                a_key_destructor_is_counted, a_cancelled_thread_leaves_no_lock_held,
	                threads_count_through_restarts);
}
