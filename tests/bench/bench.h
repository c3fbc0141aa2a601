/* The benchmark is a table of rows. A file in rows/ adds one with ROW(). */
#pragma once

#include <err.h>
#include <jansson.h>

#include "proto/base.h"

enum unit {
	NANOSECONDS,
	BYTES,
	PER_SECOND,
};

/* A measurement gives a cost: less is better. Each call runs in a fresh process and an empty folder. */
typedef double measurement(void);

struct row {
	int place;        /* in the table */
	const char *name; /* for ROWS= */
	const char *work;
	enum unit unit;
	measurement *ours;
	const char *peer_name;
	measurement *peer; /* may be NULL */
	double times;      /* the target: the peer costs this many times as much; */
	double at_most;    /* or, if `times` is 0, ours costs no more than this */
};

void row_add(const struct row *row);

#define ROW(row_place, row_name, ...)                                                           \
	[[gnu::constructor]] static void add_##row_name(void)                                   \
	{                                                                                       \
		row_add(&(struct row){ .place = (row_place), .name = #row_name, __VA_ARGS__ }); \
	}

/* Compares what an item costs at a size with the same at a tenth of it. Caches may make that up to twice as much. */
#define SCALE_ROW(row_place, row_name, row_work, cost, size) \
	static double row_name##_large(void)                 \
	{                                                    \
		return cost(size);                           \
	}                                                    \
	static double row_name##_small(void)                 \
	{                                                    \
		return cost((size) / 10);                    \
	}                                                    \
	ROW(row_place, row_name, row_work, NANOSECONDS, row_name##_large, "a tenth", row_name##_small, .times = 0.5)

/* Ends the measurement, and fails its row, unless the condition holds. */
#define REQUIRE(condition) \
	((condition) ? (void)0 : errx(EXIT_FAILURE, "%s:%d: not true: %s", __FILE__, __LINE__, #condition))

/* Keeps the compiler from folding a loop of updates into one. */
#define BARRIER() __asm__ volatile("" ::: "memory")

static inline double now(void)
{
	return (double)clock_ns(CLOCK_MONOTONIC);
}

/* Sorts the values, and gives the one that this share of them lies below. */
double quantile(double *values, size_t count, double share);

/* Starts a line of sh, which ends with the measurement at the latest. The programs just built are first on $PATH. */
PRINTF(1) pid_t spawn(const char *format, ...);
/* Runs a line of sh, which must succeed and print a number. */
PRINTF(1) double number_from(const char *format, ...);

/* The sum of the fields that match a pattern in /proc/PID/FOLDER/status. `folder` may be a glob. */
double status_field(pid_t pid, const char *folder, const char *field);
double rss_of(pid_t pid);

/* Connects to a socket in this folder, and waits for it if need be. */
int connect_to(const char *path);
void send_all(int fd, const char *bytes, size_t size);
/* Reads and drops one line, after which nothing may have been sent. Returns its size. */
size_t skip_line(int fd);

/* Both sides name counters as redis-benchmark does. */
#define COUNTER_NAME "counter:%012u"
#define SOCKET "statd.sock"
#define REQUEST(method, params) "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"" method "\",\"params\":" params "}\n"

/* Starts statd with its store on, and waits until it answers. */
pid_t daemon_start(const char *options);
/* Takes over `params`. The result lives until the measurement ends. */
json_t *daemon_call(const char *method, json_t *params);
/* Requires a dump to hold this many series, whose `member` adds up to `sum`. */
void daemon_check(uint64_t series, const char *member, uint64_t sum);
/* Pushes 1 to each of this many counters, in scattered order. */
void daemon_fill(unsigned count);

/* Notifications that add 1 to each of `count` counters, `each` a message: by handle, or by name if there are none. */
struct messages {
	char *bytes;
	size_t size;
};
struct messages messages_adding(unsigned count, unsigned each, const json_int_t *handles);
/* Waits until the daemon has stored all that was sent here. */
void daemon_sync(int fd);

#define REDIS_SOCKET "redis.sock"

pid_t redis_start(const char *options);
/* Requires all of Redis's keys to add up to this. */
void redis_check(uint64_t sum);
/* The cost of one pipelined INCRBY, over 1,000 keys. */
measurement redis_pipelined;
