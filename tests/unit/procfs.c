#include "daemon/input/procfs.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "tests/support/puppet.h"

/* The kernel's page counts lag by some pages for each CPU. */
#define ABOUT(bytes) ((bytes) / 10 * 9)

static struct procfs_identity identity_of(pid_t pid)
{
	struct procfs_identity identity;

	ck_assert_int_eq(procfs_identity(pid, &identity), 0);
	return identity;
}

static struct rss_probe probe_of(pid_t pid)
{
	struct rss_probe probe;

	ck_assert_int_eq(rss_probe_open(&probe, pid, identity_of(pid).start_ticks), 0);
	return probe;
}

static struct rss_sample sample_of(struct rss_probe *probe)
{
	struct rss_sample sample;

	ck_assert_int_eq(rss_probe_sample(probe, &sample), 0);
	return sample;
}

/* Runs `body` as pid 1 of new pid and mount namespaces, and ends the test. Does nothing where those are not allowed. */
static void in_namespaces(void (*body)(void))
{
	if (unshare(CLONE_NEWPID | CLONE_NEWNS) < 0) {
		fprintf(stderr, "%s: skipped, since it needs namespaces\n", tcase_name());
		return;
	}
	ck_assert_int_eq(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), 0);

	pid_t init = fork();

	if (init == 0) {
		ck_assert_int_eq(mount("proc", "/proc", "proc", 0, "hidepid=2"), 0);
		body();
		_exit(EXIT_SUCCESS);
	}
	/* The leak checker cannot start its helper in a pid namespace whose first process is gone. */
	_exit(child_wait(init));
}

START_TEST(identity_comes_from_the_kernel)
{
	uint64_t before = clock_ns(CLOCK_BOOTTIME);
	struct puppet puppet = puppet_start();
	struct procfs_identity identity = identity_of(puppet.pid);
	char boot_id[PROCFS_BOOT_ID_SIZE];

	ck_assert(identity.pid == puppet.pid && identity.ppid == getpid() && !identity.container_pid);
	ck_assert(identity.uid == geteuid() && identity.real_uid == getuid());
	ck_assert(!identity.zombie && identity.wait_status == -1);
	ck_assert_uint_ge(procfs_ticks_to_ns(identity.start_ticks + 1), before);
	ck_assert_uint_le(procfs_ticks_to_ns(identity.start_ticks), clock_ns(CLOCK_BOOTTIME));
	ck_assert_int_eq(procfs_boot_id(boot_id), 0);
	ck_assert_str_eq(format("%s\n", boot_id), file_read("/proc/sys/kernel/random/boot_id"));
	ck_assert_int_eq(procfs_identity(0, &identity), -ESRCH);
	ck_assert_int_eq(procfs_identity(-1, &identity), -ESRCH);
}
END_TEST

START_TEST(odd_names_stay_names)
{
	static const char *const names[][2] = {
		{ "a) Z 1 (b", "a) Z 1 (b" },
		{ " \nVmHWM:\t9 kB\\", " \nVmHWM:\t9 kB\\" },
		{ "", "" },
		{ "a\xff", "a?" },
		{ "x训练训练训练", "x训练训练" },
		{ "训练训练训练", "训练训练训" },
	};
	struct puppet puppet = puppet_start();

	for (size_t i = 0; i < LENGTH(names); i++) {
		puppet_rename(puppet, names[i][0]);

		struct procfs_identity identity = identity_of(puppet.pid);

		ck_assert_str_eq(identity.name, names[i][1]);
		ck_assert(identity.ppid == getpid() && !identity.zombie);
	}
}
END_TEST

START_TEST(a_zombie_has_its_status_and_no_memory)
{
	drop_root();
	for (int status = 0; status < 2; status++) {
		struct puppet puppet = puppet_start();
		struct rss_probe probe = probe_of(puppet.pid);
		struct procfs_identity identity;
		struct rss_sample sample;

		puppet_exit(puppet, status);
		identity = identity_of(puppet.pid);
		ck_assert(identity.zombie);
		ck_assert_int_eq(identity.wait_status, W_EXITCODE(status, 0));
		ck_assert_int_eq(rss_probe_sample(&probe, &sample), -ESRCH);
		child_wait(puppet.pid);
		ck_assert_int_eq(rss_probe_sample(&probe, &sample), -ESRCH);
		ck_assert_int_eq(procfs_identity(puppet.pid, &identity), -ESRCH);
	}
}
END_TEST

START_TEST(a_hidden_exit_status_is_not_taken_for_success)
{
	bool two_users = geteuid() == 0;
	struct puppet puppet = puppet_start();

	puppet_kill(puppet, SIGKILL);
	drop_root();
	ck_assert_int_eq(identity_of(puppet.pid).wait_status, two_users ? -1 : SIGKILL);
}
END_TEST

START_TEST(a_pidfd_gives_the_status_after_reaping)
{
	struct puppet puppet = puppet_start();
	int pidfd = (int)syscall(SYS_pidfd_open, puppet.pid, 0), status = -1;

	puppet_exit(puppet, 7);

	int early = procfs_pidfd_wait_status(pidfd, &status);

	child_wait(puppet.pid);

	int late = procfs_pidfd_wait_status(pidfd, &status);

	ck_assert(early == -EAGAIN || early == -EOPNOTSUPP);
	ck_assert(late == -EOPNOTSUPP || (late == 0 && status == W_EXITCODE(7, 0)));
}
END_TEST

START_TEST(the_peak_holds_a_spike_between_samples)
{
	struct puppet puppet = puppet_start();

	drop_root(); /* as the daemon, which samples other users */

	struct rss_probe probe = probe_of(puppet.pid);
	struct rss_sample before = sample_of(&probe), after;

	puppet_hold(puppet, 32 * MIB);
	puppet_spike(puppet, 128 * MIB);
	WAIT_UNTIL((after = sample_of(&probe)).peak >= before.now + ABOUT(160 * MIB));
	ck_assert_uint_ge(after.now, before.now + ABOUT(32 * MIB));
	ck_assert_uint_lt(after.now, before.now + 64 * MIB);
	ck_assert_uint_lt(after.peak, before.now + 192 * MIB);
}
END_TEST

START_TEST(the_probe_follows_exec_and_keeps_its_peak)
{
	struct puppet puppet = puppet_start();
	struct rss_probe probe = probe_of(puppet.pid);
	struct rss_sample sample;

	puppet_hold(puppet, 64 * MIB);
	ck_assert_int_eq(rss_probe_sample_fully(&probe, &sample), 0);
	puppet_exec_sleep(puppet);
	ck_assert_uint_lt(sample_of(&probe).now, 32 * MIB);
	ck_assert_uint_ge(sample_of(&probe).peak, sample.peak);
}
END_TEST

START_TEST(a_process_outlives_its_main_thread)
{
	struct puppet puppet = puppet_start();
	struct rss_probe early = probe_of(puppet.pid);
	AUTO(drop_memory) struct procfs_thread *threads = nullptr;
	struct procfs_identity identity;

	puppet_end_main_thread(puppet);
	puppet_rename(puppet, "heir");
	puppet_hold(puppet, 32 * MIB);
	puppet_spike(puppet, 64 * MIB);

	struct rss_probe late = probe_of(puppet.pid);

	ck_assert(!identity_of(puppet.pid).zombie);
	ck_assert_uint_ge(sample_of(&early).now, ABOUT(32 * MIB));
	ck_assert_uint_ge(sample_of(&early).peak, ABOUT(96 * MIB));
	ck_assert_uint_ge(sample_of(&late).peak, ABOUT(96 * MIB));

	ck_assert_int_ge(procfs_threads(puppet.pid, 100, &threads), 2);
	ck_assert(threads[0].tid == puppet.pid && threads[0].state == 'Z');
	ck_assert_str_eq(threads[1].name, "heir");
	ck_assert_int_eq(threads[1].own_tid, threads[1].tid);
	ck_assert_int_eq(procfs_identity(threads[1].tid, &identity), -ESRCH);
}
END_TEST

static bool sleeps(pid_t pid)
{
	AUTO(drop_memory) struct procfs_thread *threads = nullptr;

	ck_assert_int_eq(procfs_threads(pid, 1, &threads), 1);
	return threads[0].state == 'S' &&
	       strcmp(*threads[0].wchan ? threads[0].wchan : "0", file_read(format("/proc/%d/wchan", pid))) == 0;
}

START_TEST(a_thread_shows_where_it_waits)
{
	struct puppet puppet = puppet_start();
	struct procfs_thread *threads;

	WAIT_UNTIL(sleeps(puppet.pid));
	puppet_exit(puppet, 0);
	child_wait(puppet.pid);
	ck_assert_int_eq(procfs_threads(puppet.pid, 1, &threads), -ESRCH);
}
END_TEST

static struct puppet puppet_with_pid(pid_t pid)
{
	file_write("/proc/sys/kernel/ns_last_pid", format("%d", pid - 1));

	struct puppet puppet = puppet_start();

	ck_assert_int_eq(puppet.pid, pid);
	return puppet;
}

static void reuse_a_pid(void)
{
	struct puppet first = puppet_with_pid(500);
	struct rss_probe probe = probe_of(500);
	struct rss_sample sample = sample_of(&probe);

	puppet_exit(first, 0);
	child_wait(500);
	WAIT_UNTIL(clock_ns(CLOCK_BOOTTIME) > procfs_ticks_to_ns(probe.start_ticks + 1));
	puppet_hold(puppet_with_pid(500), 32 * MIB);
	ck_assert_int_eq(rss_probe_sample_fully(&probe, &sample), -ESRCH);
	ck_assert_uint_eq(probe.peak, sample.peak);
}

START_TEST(a_reused_pid_is_another_process)
{
	struct rss_probe probe;

	ck_assert_int_eq(rss_probe_open(&probe, getpid(), identity_of(getpid()).start_ticks + 1), -ESRCH);
	ck_assert_int_eq(probe.fd, -1);
	in_namespaces(reuse_a_pid);
}
END_TEST

static void look_into_a_container(void)
{
	AUTO(drop_memory) struct procfs_thread *threads = nullptr;

	ck_assert_int_eq(unshare(CLONE_NEWPID), 0);

	struct puppet puppet = puppet_start();

	ck_assert_int_eq(identity_of(puppet.pid).container_pid, 1);
	ck_assert_int_eq(procfs_threads(puppet.pid, 1, &threads), 1);
	ck_assert(threads[0].tid == puppet.pid && threads[0].own_tid == 1);
}

START_TEST(a_container_has_pids_of_its_own)
{
	in_namespaces(look_into_a_container);
}
END_TEST

static void look_through_hidepid(void)
{
	struct puppet puppet = puppet_start();
	struct procfs_identity identity = identity_of(puppet.pid);
	struct rss_probe probe;
	struct rss_sample sample;

	drop_root();
	ck_assert_int_eq(rss_probe_open(&probe, puppet.pid, identity.start_ticks), -EACCES);
	ck_assert_int_eq(rss_probe_sample(&probe, &sample), -EACCES);
	ck_assert_int_eq(procfs_identity(puppet.pid, &identity), -EACCES);
}

START_TEST(a_hidden_process_is_denied_not_gone)
{
	in_namespaces(look_through_hidepid);
}
END_TEST

struct sightings {
	size_t count;
	pid_t pids[64];
};

/* Notes our descendants, as one who follows a tree does: it works only if parents come first. */
static void sight(void *context, pid_t pid, pid_t ppid)
{
	struct sightings *seen = context;
	bool ours = ppid == getpid();

	for (size_t i = 0; i < seen->count; i++) {
		if (seen->pids[i] == pid)
			return;
		ours = ours || seen->pids[i] == ppid;
	}
	if (ours && seen->count < LENGTH(seen->pids))
		seen->pids[seen->count++] = pid;
}

/* A child, which has a child with two threads. The pids after the first continue from `last_pid`, if given. */
static void start_family(const char *last_pid)
{
	int ready[2];
	char byte;

	ck_assert_int_eq(pipe(ready), 0);
	if (child_start() == 0) {
		if (last_pid)
			file_write("/proc/sys/kernel/ns_last_pid", last_pid);
		puppet_end_main_thread(puppet_start());
		ck_assert_int_eq(write(ready[1], "", 1), 1);
		pause();
	}
	close(ready[1]);
	ck_assert_int_eq(read(ready[0], &byte, 1), 1);
}

static void scan_family(const char *last_pid)
{
	struct procfs_scanner *scanner;
	struct sightings seen = {}, listed = {};

	ck_assert_int_eq(procfs_scanner_new(&scanner), 0);
	ck_assert_int_eq(procfs_scan(scanner, sight, &seen), 0);
	ck_assert_uint_eq(seen.count, 0);
	start_family(last_pid);
	ck_assert_int_eq(procfs_scan(scanner, sight, &seen), 0);
	ck_assert_int_eq(procfs_list(sight, &listed), 0);
	procfs_scanner_free(scanner);
	ck_assert(seen.count == 2 && listed.count == 2);
	ck_assert_mem_eq(seen.pids, listed.pids, sizeof(seen.pids));
}

START_TEST(a_scan_finds_new_processes_and_no_threads)
{
	scan_family(nullptr);
}
END_TEST

static void scan_across_a_wrap(void)
{
	file_write("/proc/sys/kernel/ns_last_pid", "9000");
	scan_family("400");
}

START_TEST(parents_come_first_when_pids_wrap)
{
	in_namespaces(scan_across_a_wrap);
}
END_TEST

static void scan_without_the_last_pid(void)
{
	ck_assert_int_eq(mount("tmpfs", "/proc/sys", "tmpfs", 0, nullptr), 0);
	scan_family(nullptr);
}

START_TEST(a_scan_needs_no_last_pid)
{
	in_namespaces(scan_without_the_last_pid);
}
END_TEST

/* Covers this process's cgroup file and the cgroup tree with files of the test's own. */
static void pretend_cgroups(const char *lines)
{
	file_write("cgroup", lines);
	ck_assert_int_eq(mount("cgroup", "/proc/1/cgroup", nullptr, MS_BIND, nullptr), 0);
	ck_assert_int_eq(mount("tmpfs", "/sys/fs/cgroup", "tmpfs", 0, nullptr), 0);
	ck_assert_int_eq(chdir("/sys/fs/cgroup"), 0);
}

static void count_kills_in_v1(void)
{
	AUTO(oom_watch_clear) struct oom_watch watch = {};

	pretend_cgroups("5:name=memory:/no\n4:cpu,memory:/job:1\xff\n0::/other\n");
	file_replace("memory/job:1\xff/memory.oom_control", "oom_kill_disable 0\nunder_oom 0\noom_kill 2\n");
	ck_assert_int_lt(oom_watch_rose(&watch), 0);
	ck_assert_int_eq(oom_watch_update(&watch, 1), 0);
	ck_assert_str_eq(watch.cgroup, "/job:1?");
	ck_assert_int_eq(oom_watch_rose(&watch), 0);

	file_replace("memory/job:1\xff/memory.oom_control", "oom_kill_disable 0\nunder_oom 0\noom_kill 3\n");
	for (int updates = 0; updates < 3; updates++) {
		ck_assert_int_eq(oom_watch_rose(&watch), updates < 2);
		ck_assert_int_eq(oom_watch_update(&watch, 1), 0);
	}
}

START_TEST(an_oom_kill_is_seen_and_then_ages_out)
{
	in_namespaces(count_kills_in_v1);
}
END_TEST

static void count_kills_in_v2(void)
{
	AUTO(oom_watch_clear) struct oom_watch watch = {};

	pretend_cgroups("0::/slice/job/leaf\n");
	file_replace("slice/memory.events", "oom 9\noom_kill 5\noom_group_kill 0\n");
	file_replace("slice/job/memory.events", "oom 0\noom_kill 0\noom_group_kill 0\n");
	ck_assert_int_eq(oom_watch_update(&watch, 1), 0);
	file_replace("slice/memory.events", "oom 9\noom_kill 6\noom_group_kill 0\n");
	ck_assert_int_eq(oom_watch_rose(&watch), 0);
	ck_assert_int_eq(unlink("slice/job/memory.events"), 0);
	ck_assert_int_eq(oom_watch_rose(&watch), 1);
}

START_TEST(a_removed_cgroup_is_judged_by_its_parent)
{
	in_namespaces(count_kills_in_v2);
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("procfs", identity_comes_from_the_kernel, odd_names_stay_names,
	                a_zombie_has_its_status_and_no_memory, a_hidden_exit_status_is_not_taken_for_success,
	                a_pidfd_gives_the_status_after_reaping, the_peak_holds_a_spike_between_samples,
	                the_probe_follows_exec_and_keeps_its_peak, a_process_outlives_its_main_thread,
	                a_thread_shows_where_it_waits, a_reused_pid_is_another_process, a_container_has_pids_of_its_own,
	                a_hidden_process_is_denied_not_gone, a_scan_finds_new_processes_and_no_threads,
	                parents_come_first_when_pids_wrap, a_scan_needs_no_last_pid,
	                an_oom_kill_is_seen_and_then_ages_out, a_removed_cgroup_is_judged_by_its_parent);
}
