/* devices.update, from statd-devices. */
#include <errno.h>

#include "daemon/input/sampler.h"
#include "daemon/rpc/methods.h"
#include "daemon/rpc/params.h"
#include "daemon/rpc/peer.h"

static const char *const origins[DEVICE_ORIGINS] = { "svm", "nvml" };

/* `tracker` is NULL to check them only. */
static int read_devices(struct call *call, json_t *devices, unsigned origin, struct tracker *tracker)
{
	const char *name;
	json_t *device;

	json_object_foreach(devices, name, device) {
		uint64_t now = 0, peak = 0;
		const struct param params[] = {
			{ "now", PARAM_COUNT, REQUIRED, &now },
			{ "peak", PARAM_COUNT, OPTIONAL, &peak },
		};
		int r = param_name(call, "devices", name, strlen(name));

		if (r == 0)
			r = params_read(call, device, "devices", params, LENGTH(params));
		if (r < 0)
			return r;
		if (tracker)
			level_tell(&tracker->process->memory.levels[LEVEL_DEVICE], tracker->process->entry.user, name,
			           origin, now, peak);
	}
	return 0;
}

/* `ticket` marks the trackers that were told, and is 0 to check the entry only. */
static int read_process(struct call *call, json_t *entry, unsigned origin, uint64_t ticket)
{
	pid_t pid = 0;
	const char *state = level_state_names[LEVEL_OK];
	json_t *devices = nullptr;
	const struct param params[] = {
		{ "pid", PARAM_PID, REQUIRED, &pid },
		{ "state", PARAM_NAME, OPTIONAL, &state },
		{ "devices", PARAM_OBJECT, OPTIONAL, &devices },
	};
	int r = params_read(call, entry, "processes", params, LENGTH(params));
	int level_state = r < 0 ? r : param_choice(call, "state", state, level_state_names, LEVEL_STALE);
	struct tracker *tracker = ticket ? tracker_find(call->manager, pid, call->reach) : nullptr;

	if (tracker && tracker->exited)
		tracker = nullptr;
	r = level_state < 0 ? level_state : read_devices(call, devices, origin, tracker);
	if (r == 0 && tracker) {
		devices_told(tracker, origin, (enum level_state)level_state);
		tracker->devices_ticket = ticket;
	}
	return r;
}

static void finish_update(struct call *call, unsigned origin, uint64_t ticket)
{
	const struct list *processes = &call->manager->model.processes.entries;
	struct writer *writer = call_result(call);

	write_open(writer, nullptr, '{');
	write_open(writer, "pids", '[');
	for (size_t i = 0; i < processes->count; i++) {
		const struct process *process = processes->items[i];
		struct tracker *tracker = process->tracker;

		if (process->state != PROCESS_RUNNING || tracker->exited || process->hidden)
			continue;
		if (tracker->devices_ticket != ticket && (tracker->device_origins & 1U << origin))
			devices_told(tracker, origin, LEVEL_ABSENT);
		write_integer(writer, nullptr, process->pid);
	}
	write_close(writer, ']');
	write_close(writer, '}');
}

int method_devices_update(struct call *call, uint64_t)
{
	const char *source = "";
	uint64_t interval = 0;
	json_t *processes = nullptr;
	const struct param params[] = {
		{ "source", PARAM_NAME, REQUIRED, &source },
		{ "interval_ns", PARAM_COUNT, REQUIRED, &interval },
		{ "processes", PARAM_ARRAY, REQUIRED, &processes },
	};
	int r = PARAMS(call, params);
	int origin = r < 0 ? r : param_choice(call, "source", source, origins, LENGTH(origins));

	if (origin < 0)
		return origin;
	if (json_array_size(processes) > REQUEST_ITEMS_MAX)
		return fail_too_many_items(call);
	for (size_t i = 0; i < json_array_size(processes) && r == 0; i++)
		r = read_process(call, json_array_get(processes, i), (unsigned)origin, 0);
	if (r < 0)
		return r;

	uint64_t ticket = arrears_ticket(&call->manager->arrears);

	call->manager->sampler->feeds[origin] = (struct device_feed){ clock_ns(CLOCK_BOOTTIME), interval };
	for (size_t i = 0; i < json_array_size(processes); i++)
		read_process(call, json_array_get(processes, i), (unsigned)origin, ticket);
	finish_update(call, (unsigned)origin, ticket);
	return 0;
}
