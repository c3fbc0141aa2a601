#include <stdio.h>

#include "client/devices/source.h"

json_t *tally_process(json_t *tally, pid_t pid)
{
	char key[16];

	snprintf(key, sizeof(key), "%d", pid);
	if (!json_object_get(tally, key))
		json_object_set_new(tally, key, json_pack("{s:i,s:{}}", "pid", pid, "devices"));
	return json_object_get(tally, key);
}

static uint64_t figure(const json_t *device, const char *name)
{
	return (uint64_t)json_integer_value(json_object_get(device, name));
}

void tally_add(json_t *tally, pid_t pid, const char *device, uint64_t now, uint64_t peak)
{
	json_t *process = tally_process(tally, pid);
	json_t *devices = json_object_get(process, "devices");
	const json_t *before = json_object_get(devices, device);

	if (json_object_get(process, "state"))
		return;
	now += figure(before, "now");
	peak = greatest(now, greatest(peak, figure(before, "peak")));
	if (peak > DEVICE_BYTES_MAX)
		tally_fail(tally, pid, "unreadable");
	else
		json_object_set_new(devices, device,
		                    json_pack("{s:I,s:I}", "now", (json_int_t)now, "peak", (json_int_t)peak));
}

void tally_fail(json_t *tally, pid_t pid, const char *state)
{
	json_t *process = tally_process(tally, pid);

	json_object_clear(json_object_get(process, "devices"));
	json_object_set_new(process, "state", json_string(state));
}
