/* Reads a process's segment into the model. It copies before it checks, and trusts nothing. After the first sign of
 * garbage the segment is `broken`: it is reported once and read no more, and its figures stay as they were. */
#pragma once

#include "daemon/model/process.h"
#include "daemon/model/watch.h"
#include "daemon/scheduler.h"
#include "proto/segment.h"

/* Offsets of records, by a number. */
struct offsets {
	uint32_t *items;
	uint32_t count, capacity;
};

struct ring_reader {
	uint32_t offset, slots, thread;
	pid_t tid; /* of the last slot read */
	uint64_t next, goal;
};

/* The connection that a segment came by. Whichever of the two goes first unties them. */
struct bell {
	int fd;
	struct segment *segment;
};

struct segment {
	int fd;
	struct segment_map map;
	uint64_t id, created_at;
	pid_t ppid;
	char app[NAME_BYTES_MAX + 1];
	bool copy;

	struct source *source;
	bool broken;
	bool recent; /* what it has gained since the last reading, it gained lately */
	bool kept;   /* systemd holds it too */
	uint32_t scanned, findings, held;
	struct offsets threads, span_names, watches;
	struct offsets recorded_names; /* not offsets: each span's number in the recording, plus 1 */
	struct list rings;
	uint64_t spans_lost;
	struct bell *bell;
};

/* Whether a descriptor is a memfd that cannot shrink, and so is safe to map and to close. */
bool segment_fd_safe(int fd);

/* Takes the descriptor, which is safe. Returns 0, -EBADMSG, -EPROTO for another version, or -ENOMEM. */
int segment_open(int *fd, struct segment **ret_segment);
void drop_segment(struct segment **pointer);
/* Goes on in a later file of the same segment, and leaves `later` the earlier one. What was read is not read again. */
void segment_renew(struct segment *segment, struct segment *later);
/* Gives it to a source that has none. The source's user pays for it. */
void segment_bind(struct segment *segment, struct source *source);

/* Takes in the records that are new. False if it ran out of time. */
bool segment_scan(struct segment *segment, uint64_t deadline);
void segment_read_share(struct segment *segment, struct share *share);
/* The step, losses and findings. */
void segment_read_news(struct segment *segment);
/* Raises the findings that it held back. Call it once, when its program has ended. */
void segment_raise_held(struct segment *segment);
void segment_read_heartbeat(struct heartbeat *heartbeat, uint64_t now);
/* Adds its threads to a snapshot. */
void segment_read_threads(struct segment *segment, struct thread **snapshot);

/* False if the record with this number holds no watch. */
bool segment_read_watch(struct segment *segment, size_t number, struct watch_view *ret_view);
void segment_read_history(struct segment *segment, size_t number, struct watch_history *ret_history);

void bell_tie(struct bell *bell, struct segment *segment);
void bell_untie(struct bell *bell);
/* The orders as they stand. */
struct segment_orders segment_orders(const struct segment *segment);
/* Replaces them, and rings the bell. False if the segment cannot be written. */
bool segment_order(struct segment *segment, const struct segment_orders *orders);
bool segment_obeyed(const struct segment *segment);

struct exit_mark {
	int status;
	uint64_t rss, rss_peak;
};

/* False if its program did not exit cleanly. */
bool segment_exit_mark(const struct segment *segment, struct exit_mark *ret_mark);

enum segment_users {
	SEGMENT_USERS_UNKNOWN,
	SEGMENT_USERS_NONE, /* its program and all forks of it are gone */
	SEGMENT_USERS_SOME,
};

enum segment_users segment_users(const struct segment *segment);

/* For the files that read records. */

/* The record at `offset` if it has this type and `size` bytes there; else the segment is broken, and NULL. */
const void *segment_record(struct segment *segment, uint32_t offset, enum record_type type, size_t size);
/* "?" if the segment does not name it. */
const char *segment_span_name(struct segment *segment, uint32_t number, char name[NAME_BYTES_MAX + 1]);
/* Returns 0, -EDQUOT or -ENOMEM. */
int offsets_set(struct offsets *offsets, struct user *user, uint32_t number, uint32_t offset);
void segment_break(struct segment *segment, const char *why);
/* Maps what the file has grown by. */
int segment_remap(struct segment *segment);

#define SHARED(field) __atomic_load_n(&(field), __ATOMIC_RELAXED)
