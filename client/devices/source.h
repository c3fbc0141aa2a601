/* A driver that knows how much device memory each process holds. */
#pragma once

#include <jansson.h>
#include <sys/types.h>

#include "proto/base.h"

struct options {
	const char *socket; /* NULL for the usual places */
	const char *driver_root;
	uint64_t interval;
};

/* Each source has a process to itself, so its calls may hang or crash. */
struct source {
	const char *name;
	/* Returns its state, or NULL if the host has no such driver. It wakes no device. */
	void *(*find)(const struct options *options);
	/* Adds to a tally. Returns NULL, or what went wrong, for the log. */
	const char *(*read)(void *state, json_t *tally);
	/* Lets go of the devices until the next read. May be NULL. */
	void (*rest)(void *state);
};

extern const struct source svm_source, nvml_source;

/* A tally is one round's figures: a JSON object of the elements of devices.update, by pid. */

json_t *tally_find(const json_t *tally, pid_t pid);
/* Notes a process, so far with no device memory. */
json_t *tally_process(json_t *tally, pid_t pid);
/* Adds a part of a process's memory on a device. Parts need not peak together, so only the highest peak is kept. */
void tally_add(json_t *tally, pid_t pid, const char *device, uint64_t now, uint64_t peak);
/* A part is `denied` or `unreadable`. The process then has no figures, since their sum would be too low. */
void tally_fail(json_t *tally, pid_t pid, const char *state);

/* Past these, what a driver says is nonsense. */
#define PID_MAX (1 << 22)
#define DEVICE_BYTES_MAX (GIB << 20)

/* Reports a source to the daemon until the process is killed. Returns at once if the host has no such driver. */
void report_source(const struct source *source, const struct options *options);

static inline struct timespec timespec_of(uint64_t ns)
{
	return (struct timespec){ .tv_sec = (time_t)(ns / SECOND), .tv_nsec = (long)(ns % SECOND) };
}
