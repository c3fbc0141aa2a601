#include <stdio.h>

#include "client/devices/source.h"

struct key {
	char text[16];
};

static struct key key_of(pid_t pid)
{
	struct key key;

	snprintf(key.text, sizeof(key.text), "%d", pid);
	return key;
}

json_t *tally_find(const json_t *tally, pid_t pid)
{
	return json_object_get(tally, key_of(pid).text);
}

json_t *tally_process(json_t *tally, pid_t pid)
{
	if (!tally_find(tally, pid))
		json_object_set_new(tally, key_of(pid).text, json_pack("{s:i,s:{}}", "pid", pid, "devices"));
	return tally_find(tally, pid);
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
