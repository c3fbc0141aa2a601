/* Hosts that make life hard for a library. */
#include <fcntl.h>
#include <locale.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "tests/programs/client.h"

#define TAKEN_FIRST 3
#define TAKEN_END 40

static void end_the_main_thread(void)
{
	execl(built("programs/main_exits"), "main_exits", nullptr);
}

START_TEST(a_program_ends_when_its_own_threads_do)
{
	pid_t child = client_start(end_the_main_thread);

	WAIT_UNTIL(strstr(file_read(format("/proc/%d/status", child)), "(zombie)"));
	daemon_start("");
	WAIT_UNTIL(total_of("adds") == 2);
	ck_assert_str_eq(string_at(process_of(child), "state"), "running");
	kill(child, SIGUSR1);
	ck_assert_int_eq(child_wait(child), 0);
	ck_assert_str_eq(string_at(process_ended(child), "state"), "exited");
}
END_TEST

static void *do_nothing(void *unused)
{
	return unused;
}

static void count_where_no_thread_can_start(void)
{
	pthread_t thread;

	REQUIRE(getuid() != 0 || setuid(NOBODY) == 0);
	REQUIRE(setrlimit(RLIMIT_NPROC, &(struct rlimit){}) == 0);
	REQUIRE(pthread_create(&thread, nullptr, do_nothing, nullptr) != 0);
	count("adds", 3);
	_exit(0);
}

START_TEST(it_counts_when_no_thread_can_start)
{
	daemon_start("");
	client_run(count_where_no_thread_can_start);
	ck_assert_int_eq(total_of("adds"), 3);
}
END_TEST

static void change_user(void)
{
	count("adds", 1);
	REQUIRE(getuid() != 0 || setuid(NOBODY) == 0);
	count("adds", 1);
	count_many("later", 2000);
	client_breakpoint();
	_exit(0);
}

START_TEST(setuid_changes_nothing)
{
	pid_t daemon = daemon_start("");

	count("mine", 1);
	client_start(change_user);
	client_await_breakpoint();
	for (int round = 0; round < 2; round++) {
		WAIT_UNTIL(total_of("adds") == 2 && sum_of("later") == 2000 && series_of("mine"));
		ck_assert_str_eq(string_at(series_of("later"), "user"), string_at(series_of("mine"), "user"));
		daemon_stop(daemon, SIGTERM);
		daemon = daemon_start("");
	}
}
END_TEST

/* Every low number becomes one end of a socket, with a byte waiting in it. Returns the other end. */
static int take_every_descriptor(void)
{
	int ends[2];

	REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);

	int near = fcntl(ends[0], F_DUPFD, 2 * TAKEN_END), far = fcntl(ends[1], F_DUPFD, 2 * TAKEN_END);

	for (int fd = TAKEN_FIRST; fd < TAKEN_END; fd++)
		REQUIRE(dup2(near, fd) == fd);
	REQUIRE(write(far, "x", 1) == 1);
	return far;
}

static void require_descriptors_untouched(int far)
{
	char byte;

	for (int fd = TAKEN_FIRST; fd < TAKEN_END; fd++)
		REQUIRE(recv(fd, &byte, 1, MSG_PEEK) == 1);
	REQUIRE(read(far, &byte, 1) < 0 && errno == EAGAIN);
}

static void lose_every_descriptor(void)
{
	statd_counter counter = statd_counter_get("adds", nullptr);
	statd_resource resource = statd_resource_get("stream", nullptr, 0);
	statd_gauge gauge = statd_gauge_get("level", nullptr);

	statd_counter_add(counter, 1);
	statd_gauge_set(gauge, 5);
	statd_resource_acquired(resource, 1);
	statd_span_begin(statd_span_get("outer"), 0);
	statd_heartbeat_beat(statd_heartbeat_get("loop", 3600 * SECOND));
	statd_step(9);
	client_breakpoint();

	int far = take_every_descriptor();

	statd_counter_add(counter, 10);
	count_many("more", 3000);
	statd_counter_add(counter, 100);
	statd_gauge_add(gauge, 1);
	statd_resource_released(resource, 1);
	statd_span_begin(statd_span_get("inner"), 0);
	REQUIRE(statd_report("note", nullptr, nullptr, "The bell rings on our own socket.") == 0);
	REQUIRE(statd_counter_value(counter) == 111 && statd_gauge_value(gauge) == 6);
	client_breakpoint();
	require_descriptors_untouched(far);
}

static void check_after_losing_descriptors(pid_t child)
{
	WAIT_UNTIL(total_of("adds") == 111 && sum_of("more") == 3000);

	json_t *process = process_of(child);

	ck_assert_double_eq(json_number_value(at(series_of("level"), "value")), 6);
	ck_assert_int_eq(integer_at(process, "step"), 9);
	ck_assert_uint_eq(length_at(process, "heartbeats"), 1);
	ck_assert_str_eq(string_at(process, "heartbeats/0/state"), "ok");
	ck_assert(json_equal(at(process, format("threads/tid=%d/open_spans", child)), parsed("[\"outer\",\"inner\"]")));
	client_resume();
	ck_assert_int_eq(child_wait(child), 0);
	ck_assert_str_eq(string_at(process_ended(child), "state"), "exited");
	ck_assert_int_eq(total_of("adds"), 111);
	ck_assert_uint_eq(finding_count("leak") + finding_count("over_release"), 0);
}

static pid_t start_losing_descriptors(void)
{
	pid_t child = client_start(lose_every_descriptor);

	client_await_breakpoint();
	client_resume();
	client_await_breakpoint();
	return child;
}

START_TEST(descriptors_are_closed_and_reused)
{
	daemon_start("");
	check_after_losing_descriptors(start_losing_descriptors());
}
END_TEST

START_TEST(descriptors_are_lost_before_the_daemon_starts)
{
	pid_t child = start_losing_descriptors();

	daemon_start("");
	check_after_losing_descriptors(child);
}
END_TEST

START_TEST(descriptors_are_lost_and_the_daemon_restarts)
{
	pid_t daemon = daemon_start(""), child = start_losing_descriptors();

	WAIT_UNTIL(total_of("adds") == 111);
	daemon_stop(daemon, SIGKILL);
	daemon_start("");
	check_after_losing_descriptors(child);
}
END_TEST

static void count_without_standard_descriptors(void)
{
	closefrom(0);
	count("adds", 1);
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		REQUIRE(fcntl(fd, F_GETFD) < 0);
}

START_TEST(the_standard_descriptors_are_never_taken)
{
	daemon_start("");
	client_run(count_without_standard_descriptors);
	ck_assert_int_eq(total_of("adds"), 1);
}
END_TEST

static void count_without_spare_descriptors(void)
{
	struct rlimit limit;

	REQUIRE(getrlimit(RLIMIT_NOFILE, &limit) == 0);
	REQUIRE(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 3, limit.rlim_max }) == 0);
	count("adds", 4);
	REQUIRE(statd_counter_value(statd_counter_get("adds", nullptr)) == 4);
	REQUIRE(setrlimit(RLIMIT_NOFILE, &limit) == 0);
}

START_TEST(counts_arrive_once_there_are_descriptors_again)
{
	daemon_start("");
	client_run(count_without_spare_descriptors);
	ck_assert_int_eq(total_of("adds"), 4);
}
END_TEST

/* As a sandbox does. poll() then refuses even a descriptor that is open. */
static void forbid_descriptors(void)
{
	count("adds", 1);
	REQUIRE(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, 0 }) == 0);
	client_breakpoint();
}

START_TEST(with_no_descriptors_allowed_the_background_thread_still_obeys_and_sleeps)
{
	daemon_start("");

	pid_t child = client_start(forbid_descriptors);

	client_await_breakpoint();
	ask("watch.check", "{'pid':%d}", child);
	WAIT_UNTIL(shell("grep -q '(statd) S' /proc/%d/task/*/stat", child).status == 0);
	ask("watch.check", "{'pid':%d}", child);
}
END_TEST

START_TEST(constructors_destructors_and_exit_handlers_are_counted)
{
	daemon_start("");

	struct outcome outcome = shell("%s", built("programs/lifetime"));

	ck_assert(outcome.status == 7 && !*outcome.out && !*outcome.err);
	ck_assert_uint_eq(length_at(ask("dump", "{'match':'life.*'}"), "series"), 6);
	ck_assert_int_eq(sum_of("life.*"), 6);
	ck_assert_str_eq(string_at(series_of("life.unload"), "app"), "lifetime");
}
END_TEST

START_TEST(a_thread_ends_after_dlclose)
{
	daemon_start("");
	ck_assert_int_eq(shell("%s %s", built("programs/plugin_host"), built("lib/libstatd.so")).status, 0);
	ck_assert_int_eq(total_of("plugin"), 10);
	ck_assert_int_eq(shell("%s %s", built("programs/plugin_host"), built("programs/plugin.so")).status, 0);
	ck_assert_int_eq(total_of("plugin"), 20);
}
END_TEST

static rlim_t file_size_limit;

static void fill_up(int error)
{
	statd_counter first = statd_counter_get("first", nullptr);

	statd_counter_add(first, 1);
	count_many("filler", 20000);
	REQUIRE(statd_counter_get("filler", LABELS("number", "19999")).id == 0 && errno == error);
	statd_counter_add(first, 1);
	REQUIRE(statd_counter_value(first) == 2);
}

static void count_with_small_files(void)
{
	REQUIRE(setrlimit(RLIMIT_FSIZE, &(struct rlimit){ file_size_limit, file_size_limit }) == 0);
	fill_up(EFBIG);
}

START_TEST(a_file_size_limit_sends_no_signal)
{
	daemon_start("");
	client_run(count_with_small_files);
	file_size_limit = 200 * KIB;
	process_ended(client_run(count_with_small_files));
	ck_assert_int_eq(total_of("first"), 2);
	ck_assert_uint_eq(finding_count("dropped"), 1);
}
END_TEST

static void count_with_little_address_space(void)
{
	rlim_t size = memory_of(getpid(), "VmSize") + 2 * MIB;

	REQUIRE(setrlimit(RLIMIT_AS, &(struct rlimit){ size, size }) == 0);
	fill_up(ENOMEM);
}

START_TEST(an_address_space_limit_keeps_what_was_counted)
{
	daemon_start("");
	client_run(count_with_little_address_space);
	ck_assert_int_eq(total_of("first"), 2);
}
END_TEST

/* All that mlockall() or a core dump could make real is the address space. */
START_TEST(ten_series_map_little_and_nothing_in_dev_shm)
{
	daemon_start("");

	uint64_t size = memory_of(getpid(), "VmSize"), own = memory_of(getpid(), "RssAnon");

	mlockall(MCL_FUTURE | MCL_ONFAULT);
	count_many("adds", 10);
	ck_assert_uint_le(memory_of(getpid(), "VmSize"), size + MIB);
	ck_assert_uint_le(memory_of(getpid(), "RssAnon") + memory_of(getpid(), "RssShmem"), own + 256 * KIB);
	ck_assert_ptr_null(strstr(file_read("/proc/self/maps"), "/dev/shm"));
	ck_assert_int_eq(sum_of("adds"), 10);
}
END_TEST

static void count_with_a_decimal_comma(void)
{
	setenv("LOCPATH", ".", 1);
	REQUIRE(setlocale(LC_NUMERIC, "comma") && strcmp(localeconv()->decimal_point, ",") == 0);
	statd_gauge_set(statd_gauge_get("level", nullptr), 1234.5);
	client_breakpoint();
	_exit(0);
}

START_TEST(a_decimal_comma_changes_no_number)
{
	file_write("charmap", "<code_set_name> SMALL\n<escape_char> /\nCHARMAP\n<U002C> /x2c\nEND CHARMAP\n");
	file_write("source",
	           "LC_NUMERIC\ndecimal_point \"<U002C>\"\nthousands_sep \"\"\ngrouping -1\nEND LC_NUMERIC\n");
	shell("localedef -c -f ./charmap -i ./source ./comma");
	ck_assert_int_eq(access("comma/LC_NUMERIC", R_OK), 0);
	daemon_start("");
	client_start(count_with_a_decimal_comma);
	client_await_breakpoint();
	ck_assert_double_eq(json_number_value(at(series_of("level"), "value")), 1234.5);
}
END_TEST

static void wait_for_a_blocked_signal(void)
{
	sigset_t signals;
	int number;

	count("adds", 1);
	sigemptyset(&signals);
	sigaddset(&signals, SIGTERM);
	REQUIRE(pthread_sigmask(SIG_BLOCK, &signals, nullptr) == 0 && kill(getpid(), SIGTERM) == 0);
	client_breakpoint();
	REQUIRE(sigwait(&signals, &number) == 0);
}

START_TEST(the_background_thread_takes_no_signal)
{
	pid_t child = client_start(wait_for_a_blocked_signal);

	client_await_breakpoint();
	daemon_start("");
	WAIT_UNTIL(total_of("adds") == 1);
	client_resume();
	ck_assert_int_eq(child_wait(child), 0);
}
END_TEST

Suite *test_suite(void)
{
	const TTest *const tests[] = {
		a_program_ends_when_its_own_threads_do,
		it_counts_when_no_thread_can_start,
		setuid_changes_nothing,
		descriptors_are_closed_and_reused,
		descriptors_are_lost_before_the_daemon_starts,
		descriptors_are_lost_and_the_daemon_restarts,
		the_standard_descriptors_are_never_taken,
		counts_arrive_once_there_are_descriptors_again,
		with_no_descriptors_allowed_the_background_thread_still_obeys_and_sleeps,
		constructors_destructors_and_exit_handlers_are_counted,
		a_thread_ends_after_dlclose,
		a_file_size_limit_sends_no_signal,
		a_decimal_comma_changes_no_number,
		the_background_thread_takes_no_signal,
		/* The sanitizers map memory of their own, so they leave out these last two. */
		an_address_space_limit_keeps_what_was_counted,
		ten_series_map_little_and_nothing_in_dev_shm,
	};

	return suite_of("lib_guest", tests, LENGTH(tests) - (MEMORY_IS_TRUE ? 0 : 2));
}
