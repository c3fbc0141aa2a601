/* fork, exec, and the ways in which a process ends. */
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "tests/programs/client.h"

#define ADDS 25000

static statd_counter counter;
static statd_resource resource;

static int status_of(pid_t child)
{
	int status = 0;

	REQUIRE(child > 0 && waitpid(child, &status, 0) == child);
	return status;
}

static pid_t raw_fork(void)
{
	return (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
}

static void add_known_count(size_t number)
{
	for (int i = 0; i < ADDS; i++)
		statd_counter_add(counter, number + 1);
}

static void count_fork_and_wait(void)
{
	counter = statd_counter_get("exact", nullptr);
	threads_run(4, add_known_count);

	pid_t child = fork();

	if (child == 0) {
		threads_run(4, add_known_count);
		client_breakpoint();
		raise(SIGKILL);
	}
	REQUIRE(WIFSIGNALED(status_of(child)));
}

static void count_and_exit_at_once(void)
{
	counter = statd_counter_get("exact", nullptr);
	threads_run(4, add_known_count);
	_exit(0);
}

static void count_and_be_killed(void)
{
	counter = statd_counter_get("exact", nullptr);
	threads_run(4, add_known_count);
	raise(SIGKILL);
}

START_TEST(eight_processes_of_four_threads_add_up)
{
	void (*const bodies[])(void) = { count_fork_and_wait, count_fork_and_wait, count_fork_and_wait,
		                         count_and_exit_at_once, count_and_be_killed };
	const int64_t total = INT64_C(8) * ADDS * (1 + 2 + 3 + 4);
	pid_t children[LENGTH(bodies)];

	daemon_start("");
	for (size_t i = 0; i < LENGTH(bodies); i++)
		children[i] = client_start(bodies[i]);
	for (int i = 0; i < 3; i++)
		client_await_breakpoint();
	ck_assert(child_wait(children[3]) == 0 && child_wait(children[4]) == 128 + SIGKILL);
	ck_assert_int_eq(total_of("exact"), total);
	for (int i = 0; i < 3; i++)
		client_resume();
	for (int i = 0; i < 3; i++)
		ck_assert_int_eq(child_wait(children[i]), 0);
	WAIT_UNTIL(length_at(ask("dump", "{}"), "processes") == 0);
	ck_assert_uint_eq(length_at(ask("dump", "{'all':true}"), "processes"), 8);
	ck_assert_int_eq(total_of("exact"), total);
}
END_TEST

static void use_old_handles(void)
{
	statd_gauge gauge = statd_gauge_get("level", nullptr);
	statd_timer timer = statd_timer_get("cost", nullptr);
	statd_timer_summary summary;

	REQUIRE(statd_counter_value(counter) == 0 && statd_gauge_value(gauge) == 0);
	statd_counter_add(counter, 5);
	statd_gauge_add(gauge, 2);
	statd_timer_observe(timer, 10);
	REQUIRE(statd_counter_value(counter) == 5 && statd_gauge_value(gauge) == 2);
	REQUIRE(statd_timer_read(timer, &summary) == 0 && summary.count == 1 && summary.max_ns == 10);
	REQUIRE(statd_counter_get("adds", nullptr).id == counter.id);
}

START_TEST(a_child_starts_from_zero_with_the_old_handles)
{
	daemon_start("");
	counter = statd_counter_get("adds", nullptr);
	statd_counter_add(counter, 100);
	statd_gauge_set(statd_gauge_get("level", nullptr), 7);
	statd_timer_observe(statd_timer_get("cost", nullptr), 11);

	pid_t child = client_run(use_old_handles);

	ck_assert_uint_eq(statd_counter_value(counter), 100);
	ck_assert_double_eq(statd_gauge_value(statd_gauge_get("level", nullptr)), 7);
	ck_assert_int_eq(integer_at(process_ended(child), "ppid"), getpid());
	ck_assert_int_eq(total_of("adds"), 105);
}
END_TEST

static pid_t (*fork_somehow)(void);
static pthread_barrier_t all_started;

/* Thread 0 forks while the others are in the library, mostly with its lock held. */
static void fork_or_keep_busy(size_t number)
{
	static bool done;

	pthread_barrier_wait(&all_started);
	for (int i = 0; number == 0 && i < 200; i++) {
		pid_t child = fork_somehow();

		if (child == 0) {
			statd_counter_add(counter, 1);
			count("new.in.child", 1);
			_exit(statd_counter_value(counter) != 1);
		}
		REQUIRE(status_of(child) == 0);
	}
	if (number == 0)
		__atomic_store_n(&done, true, __ATOMIC_RELAXED);
	for (unsigned i = 0; !__atomic_load_n(&done, __ATOMIC_RELAXED); i++) {
		char name[32];

		snprintf(name, sizeof(name), "busy.%zu.%u", number, i % 20000);
		count(name, statd_counter_value(counter));
	}
}

static void fork_among_busy_threads(pid_t (*how)(void))
{
	daemon_start("");
	fork_somehow = how;
	counter = statd_counter_get("children", nullptr);
	statd_counter_add(counter, 1000);
	pthread_barrier_init(&all_started, nullptr, 3);
	threads_run(3, fork_or_keep_busy);
	ck_assert_uint_eq(statd_counter_value(counter), 1000);
	ck_assert_int_eq(total_of("children"), 1200);
	ck_assert_int_eq(total_of("new.in.child"), 200);
}

START_TEST(fork_while_other_threads_get_and_update)
{
	fork_among_busy_threads(fork);
}
END_TEST

START_TEST(a_raw_clone_while_other_threads_get_and_update)
{
	fork_among_busy_threads(raw_fork);
}
END_TEST

static void count_and_fork_raw(void)
{
	counter = statd_counter_get("adds", nullptr);
	statd_counter_add(counter, 0);

	pid_t child = raw_fork();

	add_known_count(0);
	if (child == 0)
		_exit(0);
	REQUIRE(status_of(child) == 0 && statd_counter_value(counter) == ADDS);
}

START_TEST(a_raw_clone_does_not_share_its_parents_slot)
{
	daemon_start("");
	client_run(count_and_fork_raw);
	ck_assert_int_eq(total_of("adds"), INT64_C(2) * ADDS);
}
END_TEST

START_TEST(fork_then_exec_attaches_nothing)
{
	daemon_start("");
	count("adds", 1);
	ck_assert_str_eq(shell("ls -l /proc/self/fd | grep -c -e memfd -e socket").out, "0\n");
	ck_assert_uint_eq(length_at(ask("dump", "{'all':true}"), "processes"), 1);
}
END_TEST

static void count_and_exec(void)
{
	count("life.atexit", 10);
	execl(built("programs/lifetime"), "lifetime", nullptr);
}

START_TEST(exec_is_one_process_with_both_segments)
{
	daemon_start("");

	pid_t child = client_start(count_and_exec);

	ck_assert_int_eq(child_wait(child), 7);
	ck_assert_int_eq(integer_at(process_ended(child), "exit_status"), 7);
	ck_assert_uint_eq(length_at(ask("dump", "{'all':true}"), "processes"), 1);
	ck_assert_int_eq(total_of("life.atexit"), 11);
}
END_TEST

static void acquire(int how_many)
{
	resource = statd_resource_get("stream", nullptr, 0);
	for (int i = 0; i < how_many; i++)
		statd_resource_acquired(resource, 10);
}

static void release(int how_many)
{
	for (int i = 0; i < how_many; i++)
		statd_resource_released(resource, 10);
}

static void release_three(void)
{
	release(3);
}

static void release_one_and_pass_two_on(void)
{
	release(1);

	pid_t child = fork();

	if (child == 0)
		release(2);
	else
		REQUIRE(status_of(child) == 0);
}

static void release_four(void)
{
	release(4);
}

static void leak_one(void)
{
	acquire(1);
}

START_TEST(what_a_child_inherits_is_neither_leak_nor_over_release)
{
	daemon_start("");
	acquire(3);
	process_ended(client_run(release_three));
	process_ended(client_run(release_one_and_pass_two_on));
	ck_assert_uint_eq(length_at(ask("dump", "{}"), "findings"), 0);

	process_ended(client_run(release_four));
	ck_assert_uint_eq(finding_count("over_release"), 1);
	process_ended(client_run(leak_one));
	ck_assert_int_eq(integer_at(findings_of("leak"), "0/live"), 1);
}
END_TEST

static void daemonize(void)
{
	acquire(3);
	if (fork_somehow())
		exit(0);
	client_breakpoint();
	release(3);
	_exit(0);
}

START_TEST(a_parent_that_exits_to_daemonize_has_not_leaked)
{
	pid_t (*const ways[])(void) = { fork, raw_fork };

	daemon_start("");
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	for (size_t i = 0; i < LENGTH(ways); i++) {
		fork_somehow = ways[i];
		process_ended(client_run(daemonize));
		client_await_breakpoint();
		client_resume();
		process_ended(wait(nullptr));
		ck_assert_uint_eq(length_at(ask("dump", "{}"), "findings"), 0);
	}
}
END_TEST

static void leak_after_a_child_has_come_and_gone(void)
{
	acquire(3);

	pid_t child = fork();

	if (child == 0)
		_exit(0);
	REQUIRE(status_of(child) == 0);
	statd_resource_acquired(statd_resource_get("calls", nullptr, 0), 0);
	statd_resource_get("calls", nullptr, STATD_UNPAIRED);
}

static void leak_beside_a_zombie_and_a_helper(void)
{
	acquire(3);
	if (fork() == 0)
		_exit(0);
	if (fork() == 0)
		_exit(execlp("sleep", "sleep", "3", nullptr));
	usleep(1100000); /* past the time that daemonizing may take */
}

START_TEST(children_that_cannot_hold_a_resource_excuse_no_leak)
{
	daemon_start("");
	process_ended(client_run(leak_beside_a_zombie_and_a_helper));
	ck_assert_uint_eq(finding_count("leak"), 1);
}
END_TEST

START_TEST(a_child_that_has_ended_excuses_no_leak)
{
	daemon_start("");
	process_ended(client_run(leak_after_a_child_has_come_and_gone));
	ck_assert_uint_eq(finding_count("leak"), 1);
	ck_assert_int_eq(integer_at(findings_of("leak"), "name=stream/live_bytes"), 30);
}
END_TEST

static void name_itself(void)
{
	REQUIRE(statd_init("loader") == 0);
}

static void forget_the_environment(void)
{
	clearenv();
	count("adds", 1);
}

START_TEST(a_child_keeps_the_app_and_the_socket_unless_it_chooses)
{
	daemon_start("");
	setenv("STATD_APP", "trainer", 1);
	ck_assert_int_eq(statd_init(nullptr), 0);
	ck_assert_str_eq(string_at(process_of(getpid()), "app"), "trainer");
	ck_assert_str_eq(string_at(process_ended(client_run(name_itself)), "app"), "loader");
	ck_assert_str_eq(string_at(process_ended(client_run(forget_the_environment)), "app"), "trainer");
}
END_TEST

static void count_from_the_root(void)
{
	REQUIRE(chdir("/") == 0);
	count("adds", 1);
}

START_TEST(a_child_finds_a_relative_socket_from_another_folder)
{
	daemon_start("");
	setenv("STATD_SOCKET", "statd.sock", 1);
	count("adds", 1);
	ck_assert_int_eq(total_of("adds"), 1);
	client_run(count_from_the_root);
	ck_assert_int_eq(total_of("adds"), 2);
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF(
		"lib_fork", eight_processes_of_four_threads_add_up, a_child_starts_from_zero_with_the_old_handles,
		a_child_finds_a_relative_socket_from_another_folder, fork_while_other_threads_get_and_update,
		a_raw_clone_while_other_threads_get_and_update, a_raw_clone_does_not_share_its_parents_slot,
		fork_then_exec_attaches_nothing, exec_is_one_process_with_both_segments,
		what_a_child_inherits_is_neither_leak_nor_over_release, a_parent_that_exits_to_daemonize_has_not_leaked,
		a_child_that_has_ended_excuses_no_leak, children_that_cannot_hold_a_resource_excuse_no_leak,
		a_child_keeps_the_app_and_the_socket_unless_it_chooses);
}
