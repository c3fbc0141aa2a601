/* A stand-in for libnvidia-ml.so.1 with two GPUs. Each call does what the lines of the file "nvml" say:
 *
 *   use GPU PID BYTES   a process; -1 bytes is "not available"
 *   mps GPU PID BYTES   one in the list of MPS clients. A GPU with none does not support MPS
 *   instance ID         the MIG instance of the processes that follow
 *   fail GPU CODE       that GPU's answer
 *   init CODE           the answer of nvmlInit
 *   long BYTES          entries as some 535 drivers write them, with this in the extra field
 *   modest              name too small a size when the list does not fit, as if it grew since
 *   hang, crash
 *
 * The file "nvml.open" exists between nvmlInit and nvmlShutdown.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "proto/base.h"

#define EXPORTED [[gnu::visibility("default")]]
#define NOT_SUPPORTED 3
#define INSUFFICIENT_SIZE 7

EXPORTED int nvmlInit_v2(void);
EXPORTED int nvmlShutdown(void);
EXPORTED int nvmlDeviceGetCount_v2(unsigned *ret_count);
EXPORTED int nvmlDeviceGetHandleByIndex_v2(unsigned index, void **ret_device);
EXPORTED int nvmlDeviceGetComputeRunningProcesses_v3(void *device, unsigned *count, void *ret_entries);
EXPORTED int nvmlDeviceGetMPSComputeRunningProcesses_v3(void *device, unsigned *count, void *ret_entries);

struct entry {
	uint32_t pid;
	uint64_t bytes;
	uint32_t gpu_instance, compute_instance;
	uint64_t protected_bytes;
};

struct script {
	int init, failure;
	bool long_entries, modest, hang, crash;
	uint64_t protected_bytes;
	unsigned count;
	struct entry entries[1000];
};

static void read_script(uint64_t gpu, const char *list, struct script *script)
{
	FILE *file = fopen("nvml", "re");
	char line[128];
	uint32_t instance = UINT32_MAX;

	memset(script, 0, sizeof(*script));
	while (file && fgets(line, sizeof(line), file)) {
		char *rest = line + strcspn(line, " ");
		uint64_t a = strtoull(rest, &rest, 10), b = strtoull(rest, &rest, 10), c = strtoull(rest, &rest, 10);
		const char *word = strtok_r(line, " \n", &rest);

		if (strcmp(word, list) == 0 && a == gpu && script->count < LENGTH(script->entries))
			script->entries[script->count++] = (struct entry){ (uint32_t)b, c, instance, instance, 0 };
		if (strcmp(word, "instance") == 0)
			instance = (uint32_t)a;
		if (strcmp(word, "fail") == 0 && a == gpu)
			script->failure = (int)b;
		if (strcmp(word, "init") == 0)
			script->init = (int)a;
		if (strcmp(word, "long") == 0) {
			script->long_entries = true;
			script->protected_bytes = a;
		}
		script->modest |= strcmp(word, "modest") == 0;
		script->hang |= strcmp(word, "hang") == 0;
		script->crash |= strcmp(word, "crash") == 0;
	}
	if (file)
		fclose(file);
}

int nvmlInit_v2(void)
{
	struct script script;

	read_script(0, "use", &script);
	if (!script.init)
		close(creat("nvml.open", 0644));
	return script.init;
}

int nvmlShutdown(void)
{
	return unlink("nvml.open");
}

int nvmlDeviceGetCount_v2(unsigned *ret_count)
{
	*ret_count = 2;
	return 0;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, void **ret_device)
{
	*ret_device = (void *)(uintptr_t)index;
	return 0;
}

static int answer(uint64_t gpu, const char *list, unsigned *count, void *ret_entries)
{
	struct script script;
	unsigned room = *count;

	for (read_script(gpu, list, &script); script.hang; read_script(gpu, list, &script))
		usleep(5000);
	if (script.crash)
		raise(SIGKILL);
	if (script.failure)
		return script.failure;
	*count = script.count > room && script.modest ? room + 1 : script.count;
	if (script.count > room)
		return INSUFFICIENT_SIZE;

	size_t size = script.long_entries ? sizeof(struct entry) : offsetof(struct entry, protected_bytes);

	for (unsigned i = 0; i < script.count; i++) {
		script.entries[i].protected_bytes = script.protected_bytes;
		memcpy((char *)ret_entries + i * size, &script.entries[i], size);
	}
	return 0;
}

int nvmlDeviceGetComputeRunningProcesses_v3(void *device, unsigned *count, void *ret_entries)
{
	return answer((uintptr_t)device, "use", count, ret_entries);
}

int nvmlDeviceGetMPSComputeRunningProcesses_v3(void *device, unsigned *count, void *ret_entries)
{
	int result = answer((uintptr_t)device, "mps", count, ret_entries);

	return result || *count ? result : NOT_SUPPORTED;
}
