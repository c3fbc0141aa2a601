/* Asks the daemon on a thread of its own, so that no reply, however large or late, holds up a key. */
#pragma once

#include "client/statctl/ctl.h"

#define FILTER_SIZE 128
#define TROUBLE_SIZE 512
#define RECENT_POINTS 60

/* What the feed is to fetch. */
struct wishes {
	char filter[FILTER_SIZE]; /* for the series, which are too many to keep */
	json_int_t process;       /* the id of one to report on, in place of the series; else 0 */
};

/* The latest of each. What it points at belongs to one thread at a time. */
struct snapshot {
	/* Each process also has `recent` (its RSS at the last refreshes, or null), `live`, `live_bytes` and
	 * `heartbeat`. */
	json_t *processes, *findings;
	json_t *series; /* the busiest first; a timer has a `rate` too */
	size_t series_count;
	json_t *report; /* a string, with styles marked */
	json_int_t reported;
	char trouble[TROUBLE_SIZE]; /* printable; empty unless the daemon fails us */
	uint64_t waiting_since;     /* for a reply; 0 if none is due */
};

struct feed;

/* Takes over the connection, and `selection`, which holds parameters of a dump. */
struct feed *feed_new(struct ctl *ctl, json_t *selection, uint64_t interval, const struct wishes *wishes);
/* Fetches once on the caller's thread, and frees the feed. */
int feed_once(struct feed *feed, struct snapshot *ret_snapshot);
/* Fetches from now on, for as long as the program runs. The descriptor turns readable when there is news. */
int feed_start(struct feed *feed, int *ret_news_fd);

void feed_wish(struct feed *feed, const struct wishes *wishes);
/* Moves the news into the snapshot. Returns whether the processes are among it. */
bool feed_take(struct feed *feed, struct snapshot *snapshot);
void snapshot_clear(struct snapshot *snapshot);
