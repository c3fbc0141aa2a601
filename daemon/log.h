/* The daemon's log: the journal under systemd, else stderr. Users' text is escaped, and a full pipe loses lines
 * instead of holding the loop. */
#pragma once

#include <syslog.h>

#include "proto/base.h"

struct log_field {
	const char *name, *value; /* left out if `value` is NULL */
};

/* `quiet` leaves errors only. */
void log_open(bool quiet);

PRINTF(2) void log_line(int priority, const char *format, ...);
/* The fields go to the journal alone. */
void log_fields(int priority, const char *message, const struct log_field *fields, size_t count);

/* Logs an error and returns `error`. */
PRINTF(2) int log_failure(int error, const char *format, ...);

/* For a line that could repeat without end: true at most once a minute. `last` starts at 0. */
bool log_due(uint64_t *last);
