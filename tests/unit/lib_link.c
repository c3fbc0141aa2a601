/* Daemons that are absent, late, stopped, full or dying. */
#include <poll.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "proto/address.h"
#include "proto/segment.h"
#include "tests/programs/client.h"

static size_t threads_of(pid_t pid)
{
	struct stat tasks;

	ck_assert_int_eq(stat(format("/proc/%d/task", pid), &tasks), 0);
	return tasks.st_nlink - 2;
}

/* Stands in for a daemon that does not read. */
static int listener_open(int backlog)
{
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct sockaddr_un address;

	ck_assert_int_eq(address_from_path(getenv("STATD_SOCKET"), &address), 0);
	ck_assert(bind(fd, (struct sockaddr *)&address, sizeof(address)) == 0 && listen(fd, backlog) == 0);
	return fd;
}

static void count_and_hang(void)
{
	count("adds", 3);
	REQUIRE(chdir("/") == 0);
	client_breakpoint();
}

START_TEST(a_hung_program_attaches_to_a_late_daemon_and_its_successors)
{
	setenv("STATD_SOCKET", "statd.sock", 1);
	client_start(count_and_hang);
	client_await_breakpoint();
	for (int round = 0; round < 3; round++) {
		pid_t daemon = daemon_start(round == 2 ? "--no-store" : "");

		WAIT_UNTIL(total_of("adds") == 3);
		daemon_stop(daemon, round ? SIGTERM : SIGKILL);
	}
}
END_TEST

static void count_and_be_killed(void)
{
	count("adds", 1);
	raise(SIGKILL);
}

static void report_many_times(void)
{
	count("adds", 1);
	for (int i = 0; i < 20000; i++)
		REQUIRE(statd_report("note", nullptr, nullptr, "Each of these rings the bell.") == 0);
}

START_TEST(a_stopped_daemon_holds_nobody_up_and_loses_no_count)
{
	pid_t daemon = daemon_start("");

	process_pause(daemon);
	client_run(report_many_times);
	for (int i = 0; i < 20; i++)
		ck_assert_int_eq(child_wait(client_start(count_and_be_killed)), 128 + SIGKILL);
	kill(daemon, SIGCONT);
	WAIT_UNTIL(total_of("adds") == 21);
}
END_TEST

START_TEST(a_full_backlog_holds_nobody_up)
{
	AUTO(drop_fd) int listener = listener_open(0);

	for (int i = 0; i < 4; i++)
		client_run(report_many_times);
	client_start(count_and_hang);
	client_await_breakpoint();
	ck_assert(unlink("statd.sock") == 0 && shutdown(listener, SHUT_RDWR) == 0);
	daemon_start("");
	WAIT_UNTIL(total_of("adds") == 3);
}
END_TEST

static void keep_getting(void)
{
	for (int i = 0; i < 20; i++) {
		count("adds", 1);
		usleep(5000);
	}
}

START_TEST(a_daemon_that_does_not_read_is_sent_one_descriptor)
{
	AUTO(drop_fd) int listener = listener_open(100);

	for (int round = 0; round < 2; round++) {
		setenv("STATD_THREAD", round ? "0" : "1", 1);
		client_run(keep_getting);

		AUTO(drop_fd) int peer = accept(listener, nullptr, nullptr);
		char said[256] = {};

		ck_assert_int_gt(recv(peer, said, sizeof(said) - 1, 0), 0);
		ck_assert_str_eq(said, SEGMENT_HELLO);
		ck_assert_int_eq(recv(peer, said, sizeof(said), 0), 0);
		ck_assert_int_lt(accept(listener, nullptr, nullptr), 0);
	}
}
END_TEST

static void count_and_vanish(void)
{
	count("adds", 1);
	_exit(0);
}

/* The kernel refuses to pass a descriptor while the user has more in flight than RLIMIT_NOFILE, unless it is root. */
static void pass_a_descriptor_after_many_workers(void)
{
	int ends[2];

	REQUIRE(getuid() != 0 || setuid(NOBODY) == 0);
	REQUIRE(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 1024, 1024 }) == 0);
	for (int i = 0; i < 1100; i++)
		client_run(count_and_vanish);
	REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
	send_descriptors((struct connection){ .fd = ends[0] }, "x", &(int){ STDERR_FILENO }, 1);
	_exit(0);
}

START_TEST(a_stopped_daemon_does_not_break_the_users_own_descriptor_passing)
{
	pid_t daemon = daemon_start("");

	process_pause(daemon);
	client_run(pass_a_descriptor_after_many_workers);
	kill(daemon, SIGCONT);
	WAIT_UNTIL(total_of("adds") >= 500);
}
END_TEST

static void report_after_the_hang_up(void)
{
	count("adds", 1);
	client_breakpoint();
	report_many_times();
}

START_TEST(a_daemon_that_dies_sends_no_sigpipe)
{
	pid_t daemon = daemon_start("");

	setenv("STATD_THREAD", "0", 1);

	pid_t child = client_start(report_after_the_hang_up);

	client_await_breakpoint();
	daemon_stop(daemon, SIGKILL);
	client_resume();
	ck_assert_int_eq(child_wait(child), 0);
}
END_TEST

START_TEST(a_daemon_that_hangs_up_is_tried_again)
{
	AUTO(drop_fd) int listener = listener_open(100);

	client_start(count_and_hang);
	for (int i = 0; i < 5; i++) {
		WAIT_UNTIL(poll(&(struct pollfd){ .fd = listener, .events = POLLIN }, 1, 0) == 1);
		ck_assert_int_eq(close(accept(listener, nullptr, nullptr)), 0);
	}
}
END_TEST

START_TEST(without_the_thread_gets_and_beats_reconnect)
{
	setenv("STATD_THREAD", "0", 1);

	statd_heartbeat heartbeat = statd_heartbeat_get("loop", 60 * SECOND);
	pid_t daemon = daemon_start("");

	WAIT_UNTIL((count("adds", 0), total_of("adds") == 0));
	daemon_stop(daemon, SIGKILL);
	daemon_start("--no-store");
	WAIT_UNTIL((statd_heartbeat_beat(heartbeat), total_of("adds") == 0));
	ck_assert_uint_eq(threads_of(getpid()), 1);
}
END_TEST

START_TEST(without_the_thread_exit_reconnects)
{
	setenv("STATD_THREAD", "0", 1);

	AUTO(drop_fd) int listener = listener_open(100);
	pid_t child = client_start(count_and_hang);

	client_await_breakpoint();
	ck_assert(close(accept(listener, nullptr, nullptr)) == 0 && unlink("statd.sock") == 0);
	daemon_start("");
	ck_assert_int_eq(total_of("adds"), -1);
	client_resume();
	ck_assert_int_eq(child_wait(child), 0);
	ck_assert_int_eq(total_of("adds"), 3);
}
END_TEST

START_TEST(a_socket_path_that_is_too_long_only_means_no_daemon)
{
	setenv("STATD_SOCKET", format("%0200d", 0), 1);
	count("adds", 2);
	ck_assert_uint_eq(statd_counter_value(statd_counter_get("adds", nullptr)), 2);
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("lib_link", a_hung_program_attaches_to_a_late_daemon_and_its_successors,
	                a_stopped_daemon_holds_nobody_up_and_loses_no_count, a_full_backlog_holds_nobody_up,
	                a_daemon_that_does_not_read_is_sent_one_descriptor,
	                a_stopped_daemon_does_not_break_the_users_own_descriptor_passing,
	                a_daemon_that_dies_sends_no_sigpipe, a_daemon_that_hangs_up_is_tried_again,
	                without_the_thread_gets_and_beats_reconnect, without_the_thread_exit_reconnects,
	                a_socket_path_that_is_too_long_only_means_no_daemon);
}
