/* NVIDIA device memory. The library comes with the driver, so it is loaded at run time and declared here. */
#include <dlfcn.h>
#include <string.h>

#include "client/devices/source.h"

enum nvml_result {
	NVML_SUCCESS = 0,
	NVML_NOT_SUPPORTED = 3,
	NVML_NO_PERMISSION = 4,
	NVML_INSUFFICIENT_SIZE = 7,
	NVML_UNKNOWN = 999,
};

#define NVML_NOT_AVAILABLE UINT64_MAX
#define NVML_NO_INSTANCE UINT32_MAX

struct nvml_process {
	uint32_t pid;
	uint64_t bytes;
	uint32_t gpu_instance, compute_instance;
};

/* Some 535 drivers write a longer entry behind the same symbol. */
#define ENTRY_SIZE sizeof(struct nvml_process)
#define LONG_ENTRY_SIZE (ENTRY_SIZE + sizeof(uint64_t))

#define GPUS_MAX 64
#define GPU_PROCESSES_MAX 65536
#define SPARE_ENTRIES 64
#define INSTANCE_ID_MAX 255
#define INIT_PAUSE (30 * SECOND) /* after a failure, since each attempt may try to load the kernel module */

struct nvml {
	int (*init)(void);
	int (*shutdown)(void);
	int (*count)(unsigned *ret_count);
	int (*handle)(unsigned index, void **ret_device);
	int (*processes)(void *device, unsigned *count, void *ret_entries);

	bool started;
	uint64_t next_init;
	unsigned gpus;
	json_t *users[GPUS_MAX]; /* the pids that each GPU listed when it last answered */
	char problem[80];
};

static void *nvml_find(const struct options *options)
{
	void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW);

	(void)options;
	if (!library)
		return NULL;

	struct nvml calls = {
		.init = dlsym(library, "nvmlInit_v2"),
		.shutdown = dlsym(library, "nvmlShutdown"),
		.count = dlsym(library, "nvmlDeviceGetCount_v2"),
		.handle = dlsym(library, "nvmlDeviceGetHandleByIndex_v2"),
		.processes = dlsym(library, "nvmlDeviceGetComputeRunningProcesses_v3"),
	};

	if (!calls.processes) /* before driver 510 */
		calls.processes = dlsym(library, "nvmlDeviceGetComputeRunningProcesses_v2");
	if (!calls.init || !calls.count || !calls.handle || !calls.processes)
		return NULL;

	struct nvml *nvml = malloc(sizeof(*nvml));

	return nvml ? memcpy(nvml, &calls, sizeof(calls)) : NULL;
}

static void nvml_rest(void *state)
{
	struct nvml *nvml = state;

	if (nvml->started && nvml->shutdown)
		nvml->shutdown();
	nvml->started = false;
}

static const char *start(struct nvml *nvml)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);

	if (now < nvml->next_init)
		return nvml->problem;

	int result = nvml->init();

	nvml->started = result == NVML_SUCCESS;
	if (nvml->started)
		result = nvml->count(&nvml->gpus);
	if (result == NVML_SUCCESS)
		return NULL;
	nvml_rest(nvml);
	nvml->next_init = now + INIT_PAUSE;
	snprintf(nvml->problem, sizeof(nvml->problem), "the library does not start (NVML error %d)", result);
	return nvml->problem;
}

struct listing {
	unsigned char *bytes;
	unsigned count;
};

static void listing_clear(struct listing *listing)
{
	free(listing->bytes);
}

/* The list can grow between two calls, so each try leaves room to spare. */
static int fetch(const struct nvml *nvml, void *device, struct listing *listing)
{
	int result = NVML_INSUFFICIENT_SIZE;

	for (unsigned room = SPARE_ENTRIES; result == NVML_INSUFFICIENT_SIZE && room <= GPU_PROCESSES_MAX;) {
		free(listing->bytes);
		*listing = (struct listing){ calloc(room, LONG_ENTRY_SIZE), room };
		if (!listing->bytes)
			return NVML_UNKNOWN;
		result = nvml->processes(device, &listing->count, listing->bytes);
		if (result == NVML_SUCCESS && listing->count > room)
			result = NVML_INSUFFICIENT_SIZE;
		room = (unsigned)least(greatest(2 * room, (uint64_t)listing->count + SPARE_ENTRIES), UINT32_MAX);
	}
	return result;
}

static struct nvml_process entry_at(const struct listing *listing, size_t entry_size, size_t index)
{
	struct nvml_process entry;

	memcpy(&entry, listing->bytes + index * entry_size, sizeof(entry));
	return entry;
}

static bool is_instance(uint32_t id)
{
	return id <= INSTANCE_ID_MAX || id == NVML_NO_INSTANCE;
}

static bool makes_sense(const struct listing *listing, size_t entry_size, bool need_bytes)
{
	for (size_t i = 0; i < listing->count; i++) {
		struct nvml_process entry = entry_at(listing, entry_size, i);

		if (!entry.pid || entry.pid > PID_MAX ||
		    (entry.bytes > DEVICE_BYTES_MAX && (need_bytes || entry.bytes != NVML_NOT_AVAILABLE)) ||
		    !is_instance(entry.gpu_instance) || !is_instance(entry.compute_instance))
			return false;
	}
	return true;
}

/* Entries are long if the driver wrote past where short ones would end. 0 if they make no sense. */
static size_t entry_size_of(const struct listing *listing)
{
	bool overrun = false;

	for (size_t at = listing->count * ENTRY_SIZE; at < listing->count * LONG_ENTRY_SIZE; at++)
		overrun = overrun || listing->bytes[at];

	size_t likely = overrun ? LONG_ENTRY_SIZE : ENTRY_SIZE;
	size_t other = overrun ? ENTRY_SIZE : LONG_ENTRY_SIZE;

	if (makes_sense(listing, likely, false))
		return likely;
	/* Two instance ids, read at the wrong place, look like "not available". */
	return makes_sense(listing, other, true) ? other : 0;
}

static int read_gpu(struct nvml *nvml, unsigned gpu, json_t *tally)
{
	AUTO(listing_clear) struct listing listing = { 0 };
	void *device = NULL;
	char name[16];
	int result = nvml->handle(gpu, &device);

	if (result == NVML_SUCCESS)
		result = fetch(nvml, device, &listing);
	if (result != NVML_SUCCESS)
		return result;

	size_t entry_size = entry_size_of(&listing);

	if (!entry_size)
		return NVML_UNKNOWN;
	snprintf(name, sizeof(name), "gpu%u", gpu);
	json_decref(nvml->users[gpu]);
	nvml->users[gpu] = json_array();
	for (size_t i = 0; i < listing.count; i++) {
		struct nvml_process entry = entry_at(&listing, entry_size, i);

		json_array_append_new(nvml->users[gpu], json_integer(entry.pid));
		if (entry.bytes == NVML_NOT_AVAILABLE)
			tally_fail(tally, (pid_t)entry.pid, "unreadable");
		else
			tally_add(tally, (pid_t)entry.pid, name, entry.bytes, 0);
	}
	return NVML_SUCCESS;
}

static const char *nvml_read(void *state, json_t *tally)
{
	struct nvml *nvml = state;
	const char *problem = nvml->started ? NULL : start(nvml);

	for (unsigned gpu = 0; nvml->started && gpu < least(nvml->gpus, GPUS_MAX); gpu++) {
		int result = read_gpu(nvml, gpu, tally);
		const json_t *pid;
		size_t i;

		if (result == NVML_SUCCESS || result == NVML_NOT_SUPPORTED)
			continue;
		json_array_foreach(nvml->users[gpu], i, pid)
			tally_fail(tally, (pid_t)json_integer_value(pid),
			           result == NVML_NO_PERMISSION ? "denied" : "unreadable");
		snprintf(nvml->problem, sizeof(nvml->problem), "gpu%u gives no sound list of processes (NVML error %d)",
		         gpu, result);
		problem = nvml->problem;
	}
	return problem;
}

const struct source nvml_source = { .name = "nvml", .find = nvml_find, .read = nvml_read, .rest = nvml_rest };
