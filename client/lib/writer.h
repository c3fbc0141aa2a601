/* The writing side of a segment: its file, and room for records. It needs the process's lock. */
#pragma once

#include <statd.h>

#include "client/lib/descriptor.h"
#include "proto/segment.h"

/* struct segment_orders without its rule. */
struct orders {
	uint64_t sequence, checks, rules;
	uint32_t profile;
};

struct segment {
	struct segment_map map;
	struct descriptor file, socket;
	struct statd_slots *records; /* by handle: a series_record or a heartbeat_record */
	uint32_t spans;              /* span names up to this number are published */
	struct ring *findings;
	size_t ring_count, ring_bytes; /* of span rings */
	bool welcomed;                 /* a daemon has answered its hello */
	struct orders done;
	struct thread *threads, *spare_threads;
	struct segment *older, *newer; /* a segment is replaced after the host has closed its file */
};

/* Each returns 0 or a negative errno. The second makes a segment with no file, which can neither grow nor be sent. */
int segment_new(const char *app, struct segment **ret_segment);
int segment_new_private(const char *app, struct segment **ret_segment);

/* Makes a file that holds what the segment holds now, marked SEGMENT_COPY. */
int segment_copy(const struct segment *segment, struct descriptor *ret_file);

/* Makes a zeroed record, for the caller to fill and then pass to segment_publish(). Returns NULL and sets errno on
 * failure: ESTALE if it needed the file, and that is gone. */
void *segment_append(struct segment *segment, enum record_type type, size_t size);
/* Returns the record's offset. */
uint32_t segment_publish(struct segment *segment, const struct record *record);
uint32_t segment_offset(const struct segment *segment, const void *record);

/* These three need no lock. */

static inline void segment_flag(struct segment *segment, enum segment_flag flag)
{
	__atomic_fetch_or(&segment_header(&segment->map)->flags, flag, __ATOMIC_RELEASE);
}

static inline bool segment_has(const struct segment *segment, enum segment_flag flag)
{
	return __atomic_load_n(&segment_header(&segment->map)->flags, __ATOMIC_ACQUIRE) & flag;
}

static inline void segment_step(struct segment *segment, uint64_t step)
{
	count_store(&segment_header(&segment->map)->step, step);
	if (!segment_has(segment, SEGMENT_STEPPED))
		segment_flag(segment, SEGMENT_STEPPED);
}
