/* A saved trace, taken apart for the tests of profiling. */
#pragma once

#include "tests/programs/client.h"

struct event {
	const char *name;
	char phase;
	pid_t pid, tid;
	int64_t began, ended; /* nanoseconds */
	int64_t item;
	bool open;
	const struct event *parent; /* of a span: the one around it */
	json_t *json;
};

/* In order of process, thread and time. */
struct events {
	struct event *items;
	size_t count;
	json_t *trace;
};

/* Calls profile.save, and requires that the spans of each thread nest. The result lives until the next call. */
struct events trace_save(const char *params);

size_t events_count(struct events events, char phase, const char *name);
/* The only event of this phase and name. */
const struct event *event_named(struct events events, char phase, const char *name);

/* A figure of profile.summary for one span name. */
int64_t figure_of(const char *name, const char *figure);

void span_make(const char *name, uint64_t item);
/* Keeps the CPU busy for this long by CLOCK_MONOTONIC. */
void spin(uint64_t duration);
