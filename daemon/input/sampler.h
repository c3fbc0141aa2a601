/* The clock of all trackers: samples, periods and summaries. With nothing tracked, no timer is set. */
#pragma once

#include "daemon/input/devices.h"
#include "daemon/input/tracker.h"

struct catch_up {
	struct barrier barrier;
	uint64_t ticket;
	uint64_t done, last; /* ids of processes */
};

struct sampler {
	struct manager *manager;
	struct profiler *profiler;
	struct tracker *buckets[1024];  /* by pid */
	struct procfs_scanner *scanner; /* while a tree is tracked */
	bool xsmem;                     /* the driver is there */
	struct device_feed feeds[DEVICE_ORIGINS];

	struct event *tick, *period, *summary;
	uint64_t tick_at;            /* of the next; CLOCK_MONOTONIC, like the two below */
	uint64_t resumed_at, paused; /* when the daemon last stood still, and for how long */
	uint64_t hold_until;

	struct task period_task;
	struct catch_up period_catch_up;
	bool timing_period;
};

/* Sets the manager's sampler. Returns 0 or -ENOMEM. */
int sampler_new(struct manager *manager);
/* Reads every segment a last time, and frees the trackers. */
void sampler_free(struct sampler *sampler);

/* Starts sampling, if it is not going on. */
void sampler_start(struct sampler *sampler);
/* Where a history that starts now puts its first interval, so that samples fall in the middle of each. */
uint64_t sampler_history_start(const struct sampler *sampler, uint64_t now);

/* While anything is tracked, and after the daemon was stopped, a period ends when all input has been read, however
 * late that is. Otherwise periods just follow the clock, which needs no timer. */
void sampler_time_period(struct sampler *sampler);
void sampler_follow_period(struct sampler *sampler);

/* Brings the model up to date with all that happened before, as far as the filter selects it. Start with a zeroed
 * `catch_up`, and ask again after each look for events until it is true. */
bool sampler_caught_up(struct sampler *sampler, struct catch_up *catch_up, const struct filter *filter, bool series);

/* tree.c */

/* Tracks the process's descendants, now and later. Returns 0 or negative errno. */
int tree_track(struct tracker *root);
/* Untracks those of them that report nothing themselves. */
void tree_untrack(struct tracker *root);
/* Looks for new children. */
void tree_scan(struct sampler *sampler);
/* A tracked process belongs to its effective user, or to the one who started a set-user-id program. */
bool identity_belongs_to(const struct procfs_identity *identity, uid_t uid);
