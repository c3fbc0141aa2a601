/* What the sandboxed daemon can tell of an ordinary user's process that was killed. */
#include <signal.h>
#include <statd.h>
#include <sys/mman.h>

#include "tests/system/support/service.h"

#define BALLAST (32 * MIB)
#define CGROUP_V1 "/sys/fs/cgroup/memory"

static void touch_memory(size_t size)
{
	if (mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) ==
	    MAP_FAILED)
		abort();
}

static void wait_for_file(const char *path)
{
	WAIT_UNTIL(access(path, F_OK) == 0);
}

/* Most of its work comes at the last moment, so that no sample or checkpoint can have seen it. */
static void work(void)
{
	become(user_named("alice"));
	statd_init("trainer");

	statd_counter batches = statd_counter_get("batches", nullptr);
	statd_resource streams = statd_resource_get("stream", nullptr, 0);

	statd_counter_add(batches, 1);
	statd_span_begin(statd_span_get("epoch"), 0);
	touch_memory(BALLAST);
	wait_for_file("go");

	for (int i = 0; i < 1000; i++)
		statd_counter_add(batches, 7);
	for (int i = 0; i < 3; i++)
		statd_resource_acquired(streams, 100);
	statd_resource_released(streams, 100);
	statd_span_begin(statd_span_get("backward"), 0);
	statd_step(41);
}

static void work_until_killed(void)
{
	work();
	raise(SIGKILL);
}

static void work_until_a_fault(void)
{
	work();
	*(volatile char *)mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
}

/* The container sees its own cgroup as the top. The older layout is mounted read-only there. */
static void enter_small_cgroup(void)
{
	if (access(CGROUP_V1, F_OK) == 0)
		MUST("mount -o remount,bind,rw " CGROUP_V1 " && cd " CGROUP_V1 " && mkdir small && cd small &&"
		     "echo 128M >memory.limit_in_bytes && echo 0 >memory.swappiness && echo %d >cgroup.procs",
		     getpid());
	else
		MUST("cd /sys/fs/cgroup && mkdir small && cd small &&"
		     "echo 128M >memory.max && echo 0 >memory.swap.max && echo %d >cgroup.procs",
		     getpid());
}

static void work_until_out_of_memory(void)
{
	enter_small_cgroup();
	work();
	touch_memory(GIB);
}

static pid_t start_and_sample(void (*body)(void))
{
	service_start("");

	pid_t pid = child_run(body);

	WAIT_UNTIL((child_assert_running(pid), total_of("batches") == 1));
	WAIT_UNTIL(json_integer_value(at(process_of(pid), "memory/rss/now")) > (json_int_t)BALLAST);
	return pid;
}

static void finish(pid_t pid, int signal)
{
	file_write("go", "");
	ck_assert_int_eq(child_wait(pid), 128 + signal);
}

static void assert_open_spans(json_t *holder)
{
	ck_assert(json_equal(at(holder, "open_spans"), parsed("[\"epoch\",\"backward\"]")));
}

/* What only the segment can tell. */
static json_t *assert_last_words(pid_t pid)
{
	json_t *process = process_ended(pid);

	ck_assert_int_eq(total_of("batches"), 7001);
	ck_assert_int_eq(integer_at(ask("dump", "{'pid':%d,'all':true}", pid), "series/name=batches/total"), 7001);
	ck_assert_str_eq(string_at(process, "user"), "alice");
	ck_assert(!json_is_true(at(process, "incomplete")));
	ck_assert_int_eq(integer_at(process, "held/name=stream/live"), 2);
	ck_assert_int_eq(integer_at(process, "held/name=stream/live_bytes"), 200);
	ck_assert_int_eq(integer_at(process, "step"), 41);
	assert_open_spans(at(process, "threads/0"));
	ck_assert_uint_eq(json_array_size(findings_of("leak")), 0);
	return process;
}

static void assert_cause(pid_t pid, int signal, bool oom)
{
	json_t *process = assert_last_words(pid), *findings = findings_of("signaled");

	ck_assert_str_eq(string_at(process, "state"), "signaled");
	ck_assert_int_eq(integer_at(process, "signal"), signal);
	ck_assert(json_is_true(at(process, "oom")) == oom);
	ck_assert_uint_eq(json_array_size(findings), 1);
	ck_assert_int_eq(integer_at(findings, "0/pid"), pid);
	ck_assert(json_is_true(at(findings, "0/oom")) == oom);
	assert_open_spans(at(findings, "0"));

	char *report = MUST("statctl report %d", pid);

	ASSERT_CONTAINS(report, format("SIG%s", sigabbrev_np(signal)));
	ASSERT_CONTAINS(report, "backward");
	ASSERT_CONTAINS(report, "stream");
}

static void assert_memory(pid_t pid)
{
	json_t *process = process_of(pid), *history = at(process, "history/rss"), *point;
	uint64_t highest = 0;
	size_t i;

	json_array_foreach(history, i, point)
		highest = greatest(highest, (uint64_t)json_integer_value(point));
	ck_assert_uint_gt(highest, BALLAST);
	ck_assert_uint_ge(integer_at(process, "memory/rss/peak"), highest);
}

static void check_death(void (*body)(void), int signal, bool oom)
{
	pid_t pid = start_and_sample(body);

	finish(pid, signal);
	for (int restarts = 0; restarts < 2; restarts++) {
		assert_cause(pid, signal, oom);
		assert_memory(pid);
		service_kill();
	}
}

START_TEST(a_sigkill_is_explained)
{
	check_death(work_until_killed, SIGKILL, false);
}
END_TEST

START_TEST(a_sigsegv_is_explained)
{
	check_death(work_until_a_fault, SIGSEGV, false);
}
END_TEST

START_TEST(an_oom_kill_is_explained)
{
	check_death(work_until_out_of_memory, SIGKILL, true);
}
END_TEST

START_TEST(a_client_killed_while_the_daemon_is_down_keeps_its_counts_and_report)
{
	pid_t pid = start_and_sample(work_until_killed);

	service_hold_down();
	finish(pid, SIGKILL);
	service_release();
	assert_cause(pid, SIGKILL, false);
	WAIT_UNTIL(service_number("NFileDescriptorStore") == 0);
	service_kill();
	assert_cause(pid, SIGKILL, false);
}
END_TEST

/* A stop empties the descriptor store. */
START_TEST(a_client_killed_while_the_service_is_stopped_is_marked_incomplete)
{
	pid_t pid = start_and_sample(work_until_killed);

	MUST("systemctl stop statd.socket statd.service");
	finish(pid, SIGKILL);
	MUST("systemctl start statd");
	ck_assert(json_is_true(at(process_ended(pid), "incomplete")));
	ck_assert_int_eq(total_of("batches"), 1);
}
END_TEST

static void count_and_linger(void)
{
	statd_counter_add(statd_counter_get("jobs", nullptr), 1);
	child_linger();
}

static void kill_while_down(const pid_t *crowd, size_t count)
{
	service_hold_down();
	for (size_t i = 0; i < count; i++) {
		kill(crowd[i], SIGKILL);
		child_wait(crowd[i]);
	}
	service_release();
}

/* More descriptors come back than the usual limit of 1,024 has room for. */
START_TEST(a_crowd_killed_while_the_daemon_is_down_is_all_there)
{
	static pid_t crowd[2000];

	service_start("--sample-interval 1s");
	for (size_t i = 0; i < LENGTH(crowd); i++)
		crowd[i] = child_run(count_and_linger);
	WAIT_UNTIL(service_number("NFileDescriptorStore") == 2 * LENGTH(crowd));

	kill_while_down(crowd, LENGTH(crowd));
	WAIT_UNTIL(service_number("NFileDescriptorStore") == 0);
	ck_assert_int_eq(total_of("jobs"), LENGTH(crowd));

	json_t *processes = at(ask("dump", "{'all':true,'parts':['processes']}"), "processes"), *process;
	size_t i;

	ck_assert_uint_eq(json_array_size(processes), LENGTH(crowd));
	json_array_foreach(processes, i, process)
		ck_assert(json_is_false(at(process, "incomplete")));
}
END_TEST

/* systemd says nothing when it has no room. Room for an odd number leaves one process with half of its descriptors. */
START_TEST(processes_that_overflow_the_descriptor_store_keep_their_checkpoint)
{
	pid_t crowd[6];

	service_clear();
	service_set("FileDescriptorStoreMax", "5");
	MUST("systemctl start statd");
	for (size_t i = 0; i < LENGTH(crowd); i++)
		crowd[i] = child_run(count_and_linger);
	WAIT_UNTIL(total_of("jobs") == LENGTH(crowd) && service_number("NFileDescriptorStore") == 5);
	service_kill();
	ck_assert_int_eq(total_of("jobs"), LENGTH(crowd));

	kill_while_down(crowd, LENGTH(crowd));

	size_t incomplete = 0;

	for (size_t i = 0; i < LENGTH(crowd); i++)
		incomplete += json_is_true(at(process_ended(crowd[i]), "incomplete"));
	ck_assert_uint_eq(incomplete, 3);
	ck_assert_int_eq(total_of("jobs"), LENGTH(crowd));
	WAIT_UNTIL(service_number("NFileDescriptorStore") == 0);
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("deaths", a_sigkill_is_explained, a_sigsegv_is_explained, an_oom_kill_is_explained,
	                a_client_killed_while_the_daemon_is_down_keeps_its_counts_and_report,
	                a_client_killed_while_the_service_is_stopped_is_marked_incomplete,
	                a_crowd_killed_while_the_daemon_is_down_is_all_there,
	                processes_that_overflow_the_descriptor_store_keep_their_checkpoint);
}
