#include "daemon/scheduler.h"

#include <errno.h>
#include <utlist.h>

#define TURN MILLISECOND
#define WAITS_BEFORE_NAP 8

struct lane {
	uid_t uid;
	struct scheduler *scheduler;
	struct task *queues[2]; /* long and prompt; they alternate */
	bool prompt_next, ready;
	struct lane *next, *prev;
	UT_hash_handle hh;
};

int task_init(struct task *task, struct scheduler *scheduler, uid_t uid,
              enum progress (*run)(struct task *task, uint64_t deadline))
{
	struct lane *lane;

	HASH_FIND(hh, scheduler->lanes, &uid, sizeof(uid), lane);
	if (!lane) {
		lane = calloc(1, sizeof(*lane));
		if (!lane)
			return -ENOMEM;
		lane->uid = uid;
		lane->scheduler = scheduler;
		HASH_ADD(hh, scheduler->lanes, uid, sizeof(uid), lane);
	}
	*task = (struct task){ .run = run, .lane = lane };
	return 0;
}

static void task_enqueue(struct task *task, struct task **queue)
{
	task->queue = queue;
	DL_APPEND(*queue, task);
}

static void lane_ready(struct lane *lane)
{
	if (!lane->ready)
		DL_APPEND(lane->scheduler->ready, lane);
	lane->ready = true;
}

void task_wake(struct task *task, bool prompt)
{
	if (task->queue)
		return;
	task_enqueue(task, &task->lane->queues[prompt]);
	lane_ready(task->lane);
}

void task_cancel(struct task *task)
{
	if (task->queue)
		DL_DELETE(*task->queue, task); /* NOLINT(clang-analyzer-core.NullDereference): it is in that list */
	task->queue = nullptr;
}

static struct task *lane_next(struct lane *lane)
{
	bool prompt = lane->queues[lane->prompt_next] ? lane->prompt_next : !lane->prompt_next;

	lane->prompt_next = !prompt;
	return lane->queues[prompt];
}

static void task_run(struct scheduler *scheduler, struct task *task, uint64_t deadline)
{
	task_cancel(task);

	enum progress progress = task->run(task, deadline);

	scheduler->waits = progress == PROGRESS_WAIT ? scheduler->waits : 0;
	if (progress == PROGRESS_MORE)
		task_wake(task, false);
	else if (progress == PROGRESS_WAIT && !task->queue)
		task_enqueue(task, &scheduler->waiting);
}

/* Connections are edge-triggered, which libevent would silently drop if $EVENT_NOEPOLL chose another backend. */
struct event_base *event_loop_new(void)
{
	struct event_config *config = event_config_new();

	if (!config)
		return nullptr;
	event_config_set_flag(config, EVENT_BASE_FLAG_IGNORE_ENV);
	event_config_require_features(config, EV_FEATURE_ET);

	struct event_base *base = event_base_new_with_config(config);

	event_config_free(config);
	return base;
}

static void on_nap_over(evutil_socket_t, short, void *)
{
}

static void look_for_events(struct scheduler *scheduler, struct event_base *base)
{
	bool waiting = !scheduler->ready && scheduler->waiting;
	bool nap = waiting && ++scheduler->waits > WAITS_BEFORE_NAP;

	if (nap)
		event_base_once(base, -1, EV_TIMEOUT, on_nap_over, nullptr, &(struct timeval){ .tv_usec = 1000 });
	event_base_loop(base, EVLOOP_ONCE | (scheduler->ready || (waiting && !nap) ? EVLOOP_NONBLOCK : 0));
}

void scheduler_turn(struct scheduler *scheduler, struct event_base *base)
{
	look_for_events(scheduler, base);
	while (scheduler->waiting) {
		struct task *task = scheduler->waiting;

		task_cancel(task);
		task_wake(task, false);
	}

	struct lane *lane = scheduler->ready;
	uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + TURN;

	if (!lane)
		return;
	for (struct task *task; (task = lane_next(lane));) {
		task_run(scheduler, task, deadline);
		if (past(deadline))
			break;
	}
	DL_DELETE(scheduler->ready, lane);
	lane->ready = false;
	if (lane->queues[false] || lane->queues[true])
		lane_ready(lane);
}

void scheduler_free(struct scheduler *scheduler)
{
	struct lane *lane = scheduler->lanes;

	HASH_CLEAR(hh, scheduler->lanes);
	for (struct lane *next; lane; lane = next) {
		next = lane->hh.next;
		free(lane);
	}
}

void timer_set(struct event *timer, uint64_t ns)
{
	uint64_t us = least(ns / MICROSECOND + 1, 365ULL * 24 * 3600 * 1000000);
	struct timeval delay = { (time_t)(us / 1000000), (suseconds_t)(us % 1000000) };

	evtimer_add(timer, &delay);
}

void timer_ensure(struct event *timer, uint64_t ns)
{
	if (!evtimer_pending(timer, nullptr))
		timer_set(timer, ns);
}

void event_drop(struct event **event)
{
	if (*event)
		event_free(*event);
	*event = nullptr;
}
