/* The input is the text of every file of the kernel's or a driver's that is opened. */
#include <fcntl.h>
#include <sys/mman.h>

#include "client/devices/source.h"
#include "daemon/input/procfs.h"
#include "daemon/input/xsmem.h"
#include "tests/fuzz/fuzz.h"

/* Only while the readers run: libFuzzer opens files too. */
static thread_local int fed = -1;

typeof(open) __real_open;
typeof(fopen) __wrap_fopen, __real_fopen;
int __wrap_open(const char *path, int flags, mode_t mode);

int __wrap_open(const char *path, int flags, mode_t mode)
{
	return fed < 0 ? __real_open(path, flags, mode) : dup(fed);
}

FILE *__wrap_fopen(const char *path, const char *mode)
{
	if (fed < 0)
		return __real_fopen(path, mode);
	lseek(fed, 0, SEEK_SET);
	return fdopen(dup(fed), "r");
}

static void read_xsmem(void)
{
	AUTO(xsmem_summary_clear) struct xsmem_summary summary = {};
	uint64_t sum = 0;

	if (xsmem_read("/dev/null", getpid(), &summary) < 0)
		return;
	for (size_t i = 0; i < summary.count; i++) {
		const struct xsmem_group *group = &summary.groups[i];

		REQUIRE(fuzz_is_text(group->name, sizeof(group->name)));
		REQUIRE(group->now <= group->peak && group->peak <= summary.peak);
		sum += group->now;
	}
	REQUIRE(sum == summary.now && summary.now <= summary.peak && summary.peak <= INT64_MAX);
}

static void check_devices(json_t *devices)
{
	const char *name;
	json_t *device;

	json_object_foreach(devices, name, device) {
		json_int_t now = json_integer_value(json_object_get(device, "now"));
		json_int_t peak = json_integer_value(json_object_get(device, "peak"));

		REQUIRE(now >= 0 && now <= peak && (uint64_t)peak <= DEVICE_BYTES_MAX);
	}
}

static void read_svm(void)
{
	json_t *tally = json_object();

	/* Any folder with numbers in it does for the driver's list of tasks. */
	REQUIRE(!svm_source.read("/proc/self/task", tally));
	REQUIRE(json_object_size(tally));

	const json_t *process = tally_process(tally, getpid());
	json_t *devices = json_object_get(process, "devices");

	REQUIRE(!json_object_get(process, "state") || !json_object_size(devices));
	check_devices(devices);
	json_decref(tally);
}

static void read_process(void)
{
	AUTO(drop_memory) struct procfs_thread *threads = nullptr;
	AUTO(rss_probe_close) struct rss_probe probe = RSS_PROBE_CLOSED;
	struct procfs_identity identity = {};
	struct rss_sample sample;

	if (procfs_identity(getpid(), &identity) == 0)
		REQUIRE(fuzz_is_text(identity.name, sizeof(identity.name)));
	if (procfs_threads(getpid(), 1, &threads) == 1)
		REQUIRE(fuzz_is_text(threads->name, sizeof(threads->name)) &&
		        fuzz_is_text(threads->wchan, sizeof(threads->wchan)));
	if (rss_probe_open(&probe, getpid(), identity.start_ticks) == 0 && rss_probe_sample_fully(&probe, &sample) == 0)
		REQUIRE(sample.now <= sample.peak);
}

static void read_cgroup(void)
{
	AUTO(oom_watch_clear) struct oom_watch watch = {};

	oom_watch_update(&watch, getpid());
	if (watch.cgroup)
		REQUIRE(fuzz_is_text(watch.cgroup, strlen(watch.cgroup) + 1));
	oom_watch_update(&watch, getpid());
	REQUIRE(oom_watch_rose(&watch) <= 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	size_t length;
	AUTO(drop_memory) char *text = fuzz_expand(data, size, &length);

	fed = memfd_create("file", MFD_CLOEXEC);
	REQUIRE(write(fed, text, length) == (ssize_t)length);
	read_xsmem();
	read_svm();
	read_process();
	read_cgroup();
	drop_fd(&fed);
	return 0;
}
