/* Shares the one thread among users. Events only wake tasks; each user with work then gets a millisecond in turn,
 * and the loop looks for events after every turn. */
#pragma once

#include <event2/event.h>
#include <sys/types.h>
#include <uthash.h>

#include "proto/base.h"

enum progress {
	PROGRESS_DONE, /* sleep until woken */
	PROGRESS_MORE, /* out of time */
	PROGRESS_WAIT, /* for other tasks: run again after the next look for events */
	PROGRESS_GONE, /* the task freed itself */
};

struct task {
	enum progress (*run)(struct task *task, uint64_t deadline);
	struct lane *lane;
	struct task **queue; /* that it is in, or NULL */
	struct task *next, *prev;
};

struct scheduler {
	struct lane *lanes, *ready;
	struct task *waiting;
	unsigned waits; /* turns in a row in which tasks only waited */
};

#define LANE_OF_DAEMON ((uid_t)-1)

/* Returns 0 or -ENOMEM. */
int task_init(struct task *task, struct scheduler *scheduler, uid_t uid,
              enum progress (*run)(struct task *task, uint64_t deadline));
/* A prompt task goes ahead of its user's long ones. */
void task_wake(struct task *task, bool prompt);
void task_cancel(struct task *task);

static inline bool past(uint64_t deadline)
{
	return clock_ns(CLOCK_MONOTONIC) >= deadline;
}

/* NULL on failure. */
struct event_base *event_loop_new(void);

/* Handles events, sleeping for one if there is no work, and then gives one user a turn. */
void scheduler_turn(struct scheduler *scheduler, struct event_base *base);
void scheduler_free(struct scheduler *scheduler);

/* Defines a libevent callback `name` that passes its context to `handler`. */
#define EVENT_HANDLER(name, handler)                            \
	static void name(evutil_socket_t, short, void *context) \
	{                                                       \
		handler(context);                               \
	}

/* Sets a timer to go off this long from now. */
void timer_set(struct event *timer, uint64_t ns);
/* The same, unless it is set already. */
void timer_ensure(struct event *timer, uint64_t ns);
/* Takes NULL, unlike event_free(). */
void event_drop(struct event **event);
