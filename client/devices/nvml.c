/* NVIDIA device memory. The library comes with the driver, so it is loaded at run time and declared here. */
#include <dlfcn.h>
#include <string.h>

#include "client/devices/source.h"
#include "client/rpc/rpc.h"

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

/* Under the Multi-Process Service, a GPU's own list may hold only the server, and the clients have another. */
enum list {
	LIST_COMPUTE,
	LIST_MPS,
	LISTS
};

typedef int list_call(void *device, unsigned *count, void *ret_entries);

struct nvml {
	int (*init)(void);
	int (*shutdown)(void);
	int (*count)(unsigned *ret_count);
	int (*handle)(unsigned index, void **ret_device);
	list_call *lists[LISTS];

	bool started;
	uint64_t next_init;
	unsigned gpus;
	json_t *users[GPUS_MAX][LISTS]; /* the pids in each list when it was last read */
	char problem[80];
};

/* Drivers before 510 have only the older one, whose entries are the same. */
static list_call *find_list(void *library, const char *name, const char *older_name)
{
	void *call = dlsym(library, name);

	return call ? call : dlsym(library, older_name);
}

static void *nvml_find(const struct options *)
{
	void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW);

	if (!library)
		return nullptr;

	struct nvml calls = {
		.init = dlsym(library, "nvmlInit_v2"),
		.shutdown = dlsym(library, "nvmlShutdown"),
		.count = dlsym(library, "nvmlDeviceGetCount_v2"),
		.handle = dlsym(library, "nvmlDeviceGetHandleByIndex_v2"),
		.lists[LIST_COMPUTE] = find_list(library, "nvmlDeviceGetComputeRunningProcesses_v3",
		                                 "nvmlDeviceGetComputeRunningProcesses_v2"),
		.lists[LIST_MPS] = find_list(library, "nvmlDeviceGetMPSComputeRunningProcesses_v3",
		                             "nvmlDeviceGetMPSComputeRunningProcesses_v2"),
	};

	if (!calls.init || !calls.count || !calls.handle || !calls.lists[LIST_COMPUTE])
		return nullptr;

	struct nvml *nvml = malloc(sizeof(*nvml));

	return nvml ? memcpy(nvml, &calls, sizeof(calls)) : nullptr;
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
		return nullptr;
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
static int fetch(list_call *call, void *device, struct listing *listing)
{
	int result = NVML_INSUFFICIENT_SIZE;

	for (unsigned room = SPARE_ENTRIES; result == NVML_INSUFFICIENT_SIZE && room <= GPU_PROCESSES_MAX;) {
		free(listing->bytes);
		*listing = (struct listing){ calloc(room, LONG_ENTRY_SIZE), room };
		if (!listing->bytes)
			return NVML_UNKNOWN;
		result = call(device, &listing->count, listing->bytes);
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

/* An entry is all that the process holds in its MIG instance, so one that `seen` has already is not added again. */
static void add_entry(json_t *tally, json_t *seen, unsigned gpu, struct nvml_process entry)
{
	char name[16], key[32];

	snprintf(name, sizeof(name), "gpu%u", gpu);
	snprintf(key, sizeof(key), "%u/%u", entry.pid, entry.gpu_instance);
	if (json_object_get(seen, key))
		return;
	json_object_set_new(seen, key, json_true());
	if (entry.bytes == NVML_NOT_AVAILABLE)
		tally_fail(tally, (pid_t)entry.pid, "unreadable");
	else
		tally_add(tally, (pid_t)entry.pid, name, entry.bytes, 0);
}

static int read_list(struct nvml *nvml, unsigned gpu, enum list list, json_t *tally, json_t *seen)
{
	AUTO(listing_clear) struct listing listing = {};
	void *device = nullptr;
	int result = nvml->lists[list] ? nvml->handle(gpu, &device) : NVML_NOT_SUPPORTED;

	if (result == NVML_SUCCESS)
		result = fetch(nvml->lists[list], device, &listing);
	if (result != NVML_SUCCESS)
		return result;

	size_t entry_size = entry_size_of(&listing);

	if (!entry_size)
		return NVML_UNKNOWN;
	json_decref(nvml->users[gpu][list]);
	nvml->users[gpu][list] = json_array();
	for (size_t i = 0; i < listing.count; i++) {
		struct nvml_process entry = entry_at(&listing, entry_size, i);

		json_array_append_new(nvml->users[gpu][list], json_integer(entry.pid));
		add_entry(tally, seen, gpu, entry);
	}
	return NVML_SUCCESS;
}

/* False if a list cannot be read. Those who were last on it then get a state in place of a figure. */
static bool read_gpu(struct nvml *nvml, unsigned gpu, json_t *tally)
{
	AUTO(drop_json) json_t *seen = json_object();
	bool sound = true;

	for (enum list list = 0; list < LISTS; list++) {
		int result = read_list(nvml, gpu, list, tally, seen);
		const json_t *pid;
		size_t i;

		if (result == NVML_SUCCESS || result == NVML_NOT_SUPPORTED)
			continue;
		json_array_foreach(nvml->users[gpu][list], i, pid)
			tally_fail(tally, (pid_t)json_integer_value(pid),
			           result == NVML_NO_PERMISSION ? "denied" : "unreadable");
		if (sound)
			snprintf(nvml->problem, sizeof(nvml->problem),
			         "gpu%u gives no sound list of %s (NVML error %d)", gpu,
			         list == LIST_MPS ? "MPS clients" : "processes", result);
		sound = false;
	}
	return sound;
}

static const char *nvml_read(void *state, json_t *tally)
{
	struct nvml *nvml = state;
	const char *problem = nvml->started ? nullptr : start(nvml);

	for (unsigned gpu = 0; nvml->started && gpu < least(nvml->gpus, GPUS_MAX); gpu++)
		if (!read_gpu(nvml, gpu, tally))
			problem = nvml->problem;
	return problem;
}

const struct source nvml_source = { .name = "nvml", .find = nvml_find, .read = nvml_read, .rest = nvml_rest };
