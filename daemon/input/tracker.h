/* A tracker follows one process: it holds the descriptors, and is the task that reads and finally ends it. */
#pragma once

#include "daemon/input/procfs.h"
#include "daemon/input/segment.h"
#include "daemon/manager.h"

enum want {
	WANT_LOOK = 1 << 0,   /* news, heartbeats and resources; every pass does this much */
	WANT_SERIES = 1 << 1, /* all other series too */
	WANT_SAMPLE = 1 << 2, /* memory, and growth */
};

/* One reading of a process, which may take several turns. */
struct pass {
	unsigned wants; /* 0 between passes */
	uint64_t ticket;
	struct source *source;
	bool scanned, replaced;
	size_t share, ring;
	struct barrier barrier;
};

struct tracker {
	struct manager *manager;
	struct process *process;
	struct tracker *same_bucket;
	struct task task;
	int pidfd;
	bool kept; /* systemd holds descriptors of it */
	struct event *exit_event, *alarm;
	uint64_t alarm_at;

	struct rss_probe rss;
	struct oom_watch oom;
	uint64_t samples, checkpoint_at;
	bool active;             /* it has run since the last checkpoint */
	unsigned device_origins; /* a bit for each driver that lists it */
	uint64_t devices_ticket; /* of the last update that did */

	struct recording *recording; /* while it records */
	bool records_tree;           /* it and its descendants record from when they are found */

	unsigned wants;
	struct pass pass;
	uint64_t looked, synced; /* the tickets of the last passes that had WANT_LOOK and WANT_SERIES */

	bool exited;
	uint64_t exited_at;
	struct barrier exit_barrier;
	int wait_status; /* -1 until known */
	bool awaited;    /* its parent will say how it ended */
};

/* A process as a connection or a scan presents it. */
struct candidate {
	struct user *user;
	pid_t pid;
	int pidfd;                       /* -1 if it is gone; a new tracker takes it */
	struct procfs_identity identity; /* zeroed if /proc does not tell */
};

/* Fills in the identity, and the pidfd if that is -1. A process that started after `seen_at` (CLOCK_BOOTTIME) has
 * only been given the pid of one that is gone. Returns 0, or why there is no descriptor for it. */
int candidate_identify(struct candidate *candidate, uint64_t seen_at);
void drop_candidate(struct candidate *candidate);

/* Finds or starts the tracker of a process that has not ended. Returns 0, -EDQUOT or -ENOMEM. */
int tracker_get(struct manager *manager, struct candidate *candidate, const char *app, struct tracker **ret_tracker);
/* Starts one for a process from the store. It takes `pidfd`, which may be -1. */
int tracker_restore(struct manager *manager, struct process *process, int pidfd);
void tracker_free(struct tracker *tracker);

/* Steps through the trackers with this pid. Start with NULL. */
struct tracker *tracker_next(const struct manager *manager, pid_t pid, struct tracker *after);

/* The newest that has not ended, or NULL. */
struct tracker *tracker_find(const struct manager *manager, pid_t pid, struct reach reach);

/* Gives the segment to the process, unless it has a better one. Takes it in any case. */
int tracker_attach(struct tracker *tracker, struct segment **pointer);

/* Amends the orders of each segment that is in use. False if there is none. */
bool tracker_order(struct tracker *tracker, void (*amend)(struct segment_orders *orders, const void *context),
                   const void *context);
/* By its newest segment: an older one may have been abandoned. */
bool tracker_obeyed(const struct tracker *tracker);

void tracker_poke(struct tracker *tracker, unsigned wants);
/* Makes sure of a look at this time of CLOCK_MONOTONIC. */
void tracker_alarm(struct tracker *tracker, uint64_t at);
bool tracker_has_segments(const struct tracker *tracker);
/* Whether it runs on with a segment that the daemon knew before it restarted, and does not have back yet. */
bool tracker_lacks_segment(const struct tracker *tracker);
/* Whether it has exited, without waiting to hear so from the loop. If it has, it is woken. */
bool tracker_poll_exit(struct tracker *tracker);

/* tracker_pass.c */
enum progress tracker_pass(struct tracker *tracker, uint64_t deadline);
/* A snapshot of its threads, which the caller drops. */
struct thread *tracker_threads(struct tracker *tracker);

/* tracker_sample.c */
void tracker_sample(struct tracker *tracker);
/* The time between the samples that the growth rule takes, or 0 if the latest is not one of them. */
uint64_t tracker_growth_interval(const struct tracker *tracker);
void tracker_read_peak(struct tracker *tracker);
void tracker_follow_cgroup(struct tracker *tracker);
/* Takes what has changed of its name. False if /proc does not show this very process. */
bool tracker_identify(struct tracker *tracker, struct procfs_identity *ret_identity);

/* tracker_end.c */
/* For one that has exited and has been read. It ends now, or later if its status may yet be learned. */
void tracker_try_end(struct tracker *tracker);
/* Writes its report and retires it. */
void tracker_end(struct tracker *tracker, enum process_state state);
enum progress tracker_fold(struct tracker *tracker, uint64_t deadline);
