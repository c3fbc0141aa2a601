/* Device memory, as statd-devices tells of it. Each driver is an origin. */
#pragma once

#include "daemon/input/tracker.h"

#define DEVICE_ORIGINS 2

struct device_feed {
	uint64_t updated_at, interval; /* CLOCK_BOOTTIME */
};

/* Follows level_tell() for each of the process's devices. `state` is LEVEL_ABSENT if the driver does not list it. */
void devices_told(struct tracker *tracker, unsigned origin, enum level_state state);

/* Marks the figures stale if a driver that lists the process has gone silent. */
void devices_check_age(struct tracker *tracker, uint64_t now);
