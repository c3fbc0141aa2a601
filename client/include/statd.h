/* libstatd: count what a program does, for the statd daemon to add up and keep.
 *
 * Any thread may make any call, but not from a signal handler. No call waits for the daemon, prints or raises a signal.
 *
 * A get returns a handle, which stays valid across threads, fork() and restarts of the daemon. Getting the same thing
 * again gives the same handle. A get that fails sets errno and returns a zeroed handle, on which updates do nothing:
 *   EINVAL        a name is NULL or empty, a label has no value, or a flag or timeout is bad
 *   ENAMETOOLONG  a name is over 200 bytes, or a label's name or value over 256
 *   EILSEQ        text is not UTF-8
 *   E2BIG         over 16 labels
 *   EEXIST        a label is given twice
 *   ENOSPC        over 65,536 span names or 4,096 heartbeats
 *   ENOMEM, EFBIG there is no room
 *
 * `labels` is NULL, or names and values in turn and then NULL. Strings are copied. An int result is 0 or a negative
 * errno. Updates leave errno alone. The _value and _read calls give this process's own figures, daemon or no daemon. */
#ifndef STATD_H
#define STATD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "statd/tensor.h"
#include "statd/watch.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Names the app and attaches to the daemon. Optional: the first get does it, with $STATD_APP or else the program's
 * name, as does NULL here. Returns -EALREADY if this process is already attached under another name. */
int statd_init(const char *app);

/* A total that only rises, and stops at 2^63-1. */
typedef struct statd_counter {
	uint32_t id;
} statd_counter;

statd_counter statd_counter_get(const char *name, const char *const *labels);
void statd_counter_add(statd_counter counter, uint64_t amount);
uint64_t statd_counter_value(statd_counter counter);

/* One value for the whole process. */
typedef struct statd_gauge {
	uint32_t id;
} statd_gauge;

statd_gauge statd_gauge_get(const char *name, const char *const *labels);
void statd_gauge_set(statd_gauge gauge, double value);
void statd_gauge_add(statd_gauge gauge, double step);
double statd_gauge_value(statd_gauge gauge);

/* A distribution of durations. */
typedef struct statd_timer {
	uint32_t id;
} statd_timer;

/* The percentiles are within 3.2% and the rest is exact. A figure with no observation behind it is 0. */
typedef struct statd_timer_summary {
	uint64_t count, sum_ns, min_ns, max_ns, second_max_ns, p50_ns, p90_ns, p99_ns;
} statd_timer_summary;

statd_timer statd_timer_get(const char *name, const char *const *labels);
void statd_timer_observe(statd_timer timer, uint64_t ns);
int statd_timer_read(statd_timer timer, statd_timer_summary *summary);

/* Something that is acquired and released. What is still live when the process exits is a leak. */
typedef struct statd_resource {
	uint32_t id;
} statd_resource;

typedef struct statd_resource_summary {
	uint64_t acquire_attempts, acquired, acquired_bytes, release_attempts, released, released_bytes;
	int64_t live, live_bytes;
} statd_resource_summary;

#define STATD_UNPAIRED 1U /* the calls need not pair up, so it never leaks; one get with this flag is enough */

statd_resource statd_resource_get(const char *name, const char *const *labels, unsigned flags);
void statd_resource_acquiring(statd_resource resource); /* an attempt */
void statd_resource_acquired(statd_resource resource, uint64_t bytes);
void statd_resource_releasing(statd_resource resource); /* an attempt */
void statd_resource_released(statd_resource resource, uint64_t bytes);
int statd_resource_read(statd_resource resource, statd_resource_summary *summary);

/* A sign of life. Once it has beaten, a silence longer than its timeout is a stall. */
typedef struct statd_heartbeat {
	uint32_t id;
} statd_heartbeat;

statd_heartbeat statd_heartbeat_get(const char *name, uint64_t timeout_ns); /* the latest timeout holds */
void statd_heartbeat_beat(statd_heartbeat heartbeat);
void statd_heartbeat_idle(statd_heartbeat heartbeat); /* not expected again until the next beat */

/* A stretch of one thread's work. A stall or a death names the spans that were open. */
typedef struct statd_span {
	uint32_t id;
} statd_span;

statd_span statd_span_get(const char *name);
void statd_span_begin(statd_span span, uint64_t item); /* item: what is being worked on, such as a request's id */
void statd_span_end(statd_span span);

/* While the process is profiled, spans and steps are recorded with their times, and so are these two: a span that ends
 * now, and an instant. `began` comes from statd_now(), whose unit is the library's own. */
void statd_span_record(statd_span span, uint64_t item, uint64_t began);
void statd_span_event(statd_span span, uint64_t item);
uint64_t statd_now(void);
bool statd_profiling(void);

/* Notes how far the program has come, such as its training step. */
void statd_step(uint64_t step);

/* Raises a finding. `kind` is a name of at most 31 bytes; `name` and `op` may be NULL. These two are cut to 200 bytes
 * and the message to 1,000. */
int statd_report(const char *kind, const char *name, const char *op, const char *message);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#include "statd/inline.h"

#endif
