/* statd-devices against the real daemon, with driver files and a stand-in for NVML. */
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "tests/support/puppet.h"

#define SVM_HEAD                                                                               \
	"Svm page cnt stats:\nhostpid=1; devpid=0\n\nMem stats(Bytes):\n"                      \
	"Devid   Mem_type                Module_name     Module_id       Current_alloced_size" \
	"    Alloced_peak_size       Alloc_cnt       Free_cnt\n"
#define SVM_HOST_ROW "NA      HOST_MEM                RUNTIME         7     2097152     2097152     1     0     \n"

static pid_t devices_start(void)
{
	char *standin = built("tests/nvml");

	file_write("devices.log", "");

	pid_t pid = child_start();

	if (pid == 0) {
		setenv("LD_LIBRARY_PATH", standin, 1);
		execl("/bin/sh", "sh", "-c", "exec statd-devices --driver-root drivers --interval 20ms 2>>devices.log",
		      nullptr);
		_exit(127);
	}
	return pid;
}

static void svm_write(struct puppet puppet, const char *rows)
{
	file_replace(driver_file("svm", puppet.pid), format(SVM_HEAD "%s", rows));
}

static void svm_hold(struct puppet puppet, int bytes)
{
	svm_write(puppet, format("dev0 MEM_DEV_HUGE_HBM APP 33 %d %d 1 0\n", bytes, bytes));
}

static void nvml_hold(struct puppet puppet, int bytes, const char *more)
{
	file_replace("nvml", format("use 0 %d %d\n%s", puppet.pid, bytes, more));
}

static struct puppet start_all(void)
{
	daemon_start("");
	devices_start();
	return puppet_tracked();
}

START_TEST(svm_rows_add_up_by_device)
{
	struct puppet puppet = start_all();

	svm_write(puppet, SVM_HOST_ROW "dev0 MEM_DEV_HUGE_HBM  APP  33 1000 5000 12 4\n"
	                               "dev1 MEM_DEV_HUGE_HBM  APP  33 30   30   1  0\r\n"
	                               "dev0 MEM_DEV_SMALL_HBM HCCL 3  200  4000 2  1\n\n");

	json_t *memory = await_now(puppet, "device", 1230);

	ck_assert_int_eq(json_object_size(at(memory, "groups")), 2);
	ck_assert_int_eq(integer_at(memory, "groups/dev0/now"), 1200);
	ck_assert_int_eq(integer_at(memory, "groups/dev0/peak"), 5000);
	ck_assert_int_eq(integer_at(memory, "groups/dev1/now"), 30);
	ck_assert_int_eq(integer_at(memory, "peak"), 5000);

	svm_write(puppet, SVM_HOST_ROW);
	await_now(puppet, "device", 0);
	ck_assert_int_eq(unlink(driver_file("svm", puppet.pid)), 0);
	ck_assert_int_eq(integer_at(await_state(puppet, "device", "absent"), "peak"), 5000);
}
END_TEST

START_TEST(a_bad_svm_file_is_unreadable_and_spoils_nothing)
{
	static const char *const files[] = {
		"",
		"Mem stats(Bytes):\n",
		SVM_HEAD "dev0 MEM_DEV_HUGE_HBM APP 33 9000 9000 1 0\ndev0 MEM_DEV_HUGE_HBM APP 33 9000 90",
		SVM_HEAD "dev0 MEM_DEV_HUGE_HBM APP 33 -9000 9000 1 0\n",
		SVM_HEAD "dev0 MEM_DEV_HUGE_HBM APP 33 9223372036854775807 9000 1 0\n",
		SVM_HEAD "\xff\x1b MEM_DEV_HUGE_HBM APP 33 9000 9000 1 0\n",
	};
	struct puppet puppet = start_all(), other = puppet_tracked();

	for (int i = 0; i < (int)LENGTH(files); i++) {
		svm_hold(puppet, 100 + i);
		await_now(puppet, "device", 100 + i);
		file_replace(driver_file("svm", puppet.pid), files[i]);
		ck_assert_int_eq(integer_at(await_state(puppet, "device", "unreadable"), "peak"), 100 + i);
		svm_hold(other, i);
		await_now(other, "device", i);
	}
}
END_TEST

START_TEST(nvml_gives_each_process_its_gpus)
{
	static const char *const layouts[] = { "", "long 0\n", "long 2097152\n" };
	struct puppet a = start_all(), b = puppet_tracked();

	for (int i = 0; i < (int)LENGTH(layouts); i++) {
		file_replace("nvml", format("%suse 0 %d %d\nuse 0 %d 4294967296\ninstance 1\nuse 1 %d 50\n"
		                            "instance 2\nuse 1 %d 7\n",
		                            layouts[i], a.pid, 1000 + i, b.pid, a.pid, a.pid));

		json_t *memory = await_now(a, "device", 1057 + i);

		ck_assert_int_eq(integer_at(memory, "groups/gpu0/now"), 1000 + i);
		ck_assert_int_eq(integer_at(memory, "groups/gpu1/now"), 57);
		ck_assert_int_eq(integer_at(await_now(b, "device", 4 * GIB), "avg"), 4 * GIB);
	}
	file_replace("nvml", "");
	ck_assert_int_eq(integer_at(await_state(a, "device", "absent"), "peak"), 1059);
}
END_TEST

START_TEST(mps_clients_are_found_and_a_process_listed_twice_counts_once)
{
	struct puppet both = start_all(), client = puppet_tracked();

	nvml_hold(both, 100, format("use 0 %d 100\nmps 0 %d 100\nmps 0 %d 30\n", both.pid, both.pid, client.pid));
	await_now(client, "device", 30);
	ck_assert_int_eq(integer_at(await_now(both, "device", 100), "peak"), 100);
	nvml_hold(both, 100, "fail 0 15\n");
	await_state(client, "device", "unreadable");
}
END_TEST

START_TEST(a_long_list_that_keeps_growing_is_read)
{
	struct puppet puppet = start_all();
	char *others = "modest\n";

	for (int i = 0; i < 900; i++)
		others = format("%suse 0 %d 1\n", others, puppet.pid + 100000 + i);
	nvml_hold(puppet, 500, others);
	await_now(puppet, "device", 500);
}
END_TEST

START_TEST(a_gpu_without_an_answer_gives_a_state_not_a_figure)
{
	struct puppet puppet = start_all(), other = puppet_tracked();
	const char *const cases[][2] = {
		{ "fail 0 15\n", "unreadable" },
		{ "fail 0 4\n", "denied" },
		{ format("use 1 %d -1\n", puppet.pid), "unreadable" },
		{ "use 0 0 5\n", "unreadable" },
	};

	for (int i = 0; i < (int)LENGTH(cases); i++) {
		nvml_hold(puppet, 100, "");
		await_now(puppet, "device", 100);
		nvml_hold(puppet, 100, format("%suse 1 %d %d\n", cases[i][0], other.pid, i));
		ck_assert_int_eq(integer_at(await_state(puppet, "device", cases[i][1]), "peak"), 100);
		await_now(other, "device", i);
	}
	ASSERT_CONTAINS(file_read("devices.log"), "nvml: gpu0 gives no sound list of processes (NVML error 15)");
}
END_TEST

START_TEST(a_hung_driver_goes_stale_and_holds_up_nothing)
{
	daemon_start("");

	pid_t devices = devices_start();
	struct puppet on_gpu = puppet_tracked(), on_npu = puppet_tracked();

	nvml_hold(on_gpu, 100, "");
	await_now(on_gpu, "device", 100);
	nvml_hold(on_gpu, 200, "hang\n");

	json_t *stale = await_state(on_gpu, "device", "stale");

	ck_assert_int_eq(integer_at(stale, "now"), 100);
	ck_assert_int_gt(integer_at(stale, "age_ns"), 0);
	svm_hold(on_npu, 300);
	await_now(on_npu, "device", 300);
	ck_assert_str_eq(string_at(figures_of(on_gpu, "device"), "state"), "stale");
	ck_assert_str_eq(string_at(figures_of(on_gpu, "rss"), "state"), "ok");

	nvml_hold(on_gpu, 200, "");
	await_now(on_gpu, "device", 200);
	nvml_hold(on_gpu, 200, "hang\n");
	await_state(on_gpu, "device", "stale");

	/* Its readers end with it, the hung one too. */
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	kill(devices, SIGTERM);
	ck_assert_int_eq(child_wait(devices), 0);
	for (int readers = 0; readers < 2; readers++) {
		int status;

		ck_assert(wait(&status) > 0 && WIFSIGNALED(status));
	}
	await_state(on_npu, "device", "stale");
}
END_TEST

START_TEST(a_reader_that_crashes_is_started_again)
{
	struct puppet puppet = start_all();

	nvml_hold(puppet, 100, "crash\n");
	WAIT_UNTIL(strstr(file_read("devices.log"), "nvml: the reader died"));
	nvml_hold(puppet, 100, "");
	await_now(puppet, "device", 100);
}
END_TEST

START_TEST(a_library_without_a_driver_is_logged_once)
{
	file_replace("nvml", "init 9\n");

	struct puppet puppet = start_all();

	svm_hold(puppet, 1);
	WAIT_UNTIL(integer_at(figures_of(puppet, "device"), "samples") > 10 && *file_read("devices.log"));
	ck_assert_str_eq(file_read("devices.log"), "statd-devices: nvml: the library does not start (NVML error 9)\n");
}
END_TEST

START_TEST(it_rides_out_a_late_and_a_restarted_daemon)
{
	struct puppet puppet = puppet_start();

	devices_start();
	WAIT_UNTIL(strstr(file_read("devices.log"), "no daemon listens"));
	for (int bytes = 1; bytes <= 2; bytes++) {
		pid_t daemon = daemon_start("--no-store");

		ask("track", "{'pid':%d}", puppet.pid);
		nvml_hold(puppet, bytes, "");
		await_now(puppet, "device", bytes);
		daemon_stop(daemon, SIGKILL);
	}
}
END_TEST

START_TEST(the_gpus_are_let_go_while_nothing_is_tracked)
{
	struct puppet puppet = start_all();

	WAIT_UNTIL(access("nvml.open", F_OK) == 0);
	puppet_exit(puppet, 0);
	WAIT_UNTIL(access("nvml.open", F_OK) != 0);
}
END_TEST

START_TEST(bad_usage_is_named)
{
	static const char *const cases[][2] = {
		{ "--interval 5", "from 1ms to 1h, not '5'" },
		{ "--interval 0", "from 1ms to 1h, not '0'" },
		{ "--interval", "a value must follow '--interval'" },
		{ "--speed", "unknown option '--speed'" },
		{ "-xy", "unknown option '-xy'" },
		{ "now", "unexpected argument 'now'" },
		{ "--socket $(printf %0200d 0)", "cannot be as long as" },
	};

	for (size_t i = 0; i < LENGTH(cases); i++) {
		struct outcome outcome = shell("statd-devices %s", cases[i][0]);

		ck_assert_int_eq(outcome.status, 2);
		ASSERT_CONTAINS(outcome.err, cases[i][1]);
	}
	ASSERT_CONTAINS(shell("statd-devices --help").out, "--driver-root");
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("devices", svm_rows_add_up_by_device, a_bad_svm_file_is_unreadable_and_spoils_nothing,
	                nvml_gives_each_process_its_gpus, mps_clients_are_found_and_a_process_listed_twice_counts_once,
	                a_long_list_that_keeps_growing_is_read, a_gpu_without_an_answer_gives_a_state_not_a_figure,
	                a_hung_driver_goes_stale_and_holds_up_nothing, a_reader_that_crashes_is_started_again,
	                a_library_without_a_driver_is_logged_once, it_rides_out_a_late_and_a_restarted_daemon,
	                the_gpus_are_let_go_while_nothing_is_tracked, bad_usage_is_named);
}
