/* A real daemon in the test's folder, and JSON connections to it. JSON here is written with ' for ". */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "tests/support/harness.h"

/* Starts statd on $STATD_SOCKET, with its store in state/ and its log in statd.log, and waits until it answers.
 * Unless `options` set the sample interval, it samples every 20 ms and judges growth at the default pace. It ends with
 * the test. */
pid_t daemon_start(const char *options);
/* Sends the signal and waits. After SIGTERM the daemon must exit with 0. */
void daemon_stop(pid_t daemon, int signal);

struct connection {
	int fd;
	FILE *replies;
};

struct connection connection_open(void);
void connection_close(struct connection connection);
/* Sends the text as it is. */
void send_raw(struct connection connection, const char *text);
/* The next line, parsed; NULL at the end of the stream. Like all JSON from here, it lives until the test ends. */
json_t *receive(struct connection connection);

PRINTF(3) void notify(struct connection connection, const char *method, const char *params, ...);
/* The result, which there must be. */
PRINTF(3) json_t *call(struct connection connection, const char *method, const char *params, ...);
/* The message of the error, which must have this code. */
PRINTF(4) const char *refusal(struct connection connection, int code, const char *method, const char *params, ...);
/* A call on a connection of its own. */
PRINTF(2) json_t *ask(const char *method, const char *params, ...);

/* Parses real JSON, such as what statctl printed. */
json_t *parsed(const char *text);

/* Follows a path such as "series/0/total". A step "name=x" picks the first element with that member. NULL if absent. */
json_t *at(json_t *root, const char *path);
/* The integer or string there, which must exist. */
int64_t integer_at(json_t *root, const char *path);
const char *string_at(json_t *root, const char *path);
size_t length_at(json_t *root, const char *path);

/* The total of the counter of this name over all apps and labels, or -1 if there is none. */
int64_t total_of(const char *name);
