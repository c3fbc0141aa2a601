/* The segment: a memfd in which a process keeps its figures, for the daemon to read during its life and after.
 *
 * After the header comes a log of records that only grows. A record is written whole and then published by raising
 * `used`; after that only its values change. Values are absolute, so reading twice is harmless. The file doubles as
 * it grows, and each doubling is an extent, mapped apart, so that nothing ever moves. No record crosses an extent.
 * An offset counts from the start of the file, and 0 means none. */
#pragma once

#include "proto/cell.h"
#include "proto/ring.h"
#include "proto/verdict.h"

#define SEGMENT_MAGIC UINT64_C(0x6765736474617473) /* "statdseg" */
#define SEGMENT_VERSION 1
#define SEGMENT_SIZE_MIN (64 * KIB)
#define SEGMENT_EXTENTS 15 /* 1 GiB in all */
#define SEGMENT_ALIGN 64   /* of every record: two threads never write to one cache line */
#define SEGMENT_HEADER_SIZE 4096
#define SEGMENT_CHAIN_MAX (1U << 18) /* cells of one series */

/* Sent with the segment's descriptor. The daemon answers with a line once the segment is safe with it, or hangs up.
 * From then on, a line in either direction only means "look at the segment". */
#define SEGMENT_HELLO \
	"{\"jsonrpc\":\"2.0\",\"id\":0,\"method\":\"hello\",\"params\":{\"version\":1,\"segment\":true}}\n"
#define SEGMENT_DOORBELL "{\"jsonrpc\":\"2.0\",\"method\":\"doorbell\"}\n"

enum segment_flag {
	/* The process maps the file through a description of its own that holds flock(LOCK_SH). The lock thus lasts
	 * until the program and all its forks have exited or called exec. */
	SEGMENT_LOCKED = 1 << 0,
	/* The process lost the descriptor and sent this copy. The original, if the daemon has it, is better. */
	SEGMENT_COPY = 1 << 1,
	SEGMENT_EXITED = 1 << 2,    /* the clean-exit mark; exit_status is set */
	SEGMENT_STEPPED = 1 << 3,   /* step is set */
	SEGMENT_RECORDING = 1 << 4, /* its threads write to their span rings */
	SEGMENT_CYCLES = 1 << 5, /* their times are cycles_now(), and not CLOCK_MONOTONIC; set before any is written */
};

struct segment_header {
	uint64_t magic;
	uint32_t version;
	uint32_t flags;
	uint64_t id;         /* random, never 0, never shown */
	uint64_t created_at; /* CLOCK_BOOTTIME */
	uint32_t used;       /* the end of the published records */
	int32_t pid, ppid;   /* as the process sees them */
	int32_t exit_status;
	uint64_t exit_rss, exit_rss_peak; /* bytes, at the clean exit; 0 if unknown */
	uint64_t lost;                    /* updates and gets that found no room */
	char app[NAME_BYTES_MAX + 1];
	alignas(SEGMENT_ALIGN) uint64_t step;
	uint64_t obeyed;     /* the sequence of the last orders carried out; a doorbell follows */
	uint64_t spans_lost; /* by threads that could get no ring */
};

/* The rest of the header's page is for the daemon's orders. */
#define SEGMENT_ORDERS_OFFSET 1024

enum profile_order {
	PROFILE_UNORDERED, /* $STATD_PROFILE decides */
	PROFILE_OFF,
	PROFILE_DRAINED,
	PROFILE_FLIGHT, /* the same as the one before, for the library */
};

/* Freezes the outputs of the op `from` until the op `to` ends. Both are globs. */
struct op_rule {
	int32_t output;                /* which one; -1 for all */
	char from[NAME_BYTES_MAX + 1]; /* empty for the next op that ends */
	char to[NAME_BYTES_MAX + 1];   /* empty for no rule at all */
	char full_content[2048];       /* an absolute folder, or empty */
};

/* Only the daemon writes these, and then rings the doorbell. A reader copies them between two equal, even readings
 * of `sequence`. */
struct segment_orders {
	uint64_t sequence;
	uint64_t checks; /* raised to ask for one statd_check() */
	uint64_t rules;  /* raised with each new `rule`; while it is 0, $STATD_WATCH_OPS decides */
	uint32_t profile;
	struct op_rule rule;
};

enum record_type {
	RECORD_PADDING = 1,
	RECORD_SERIES,
	RECORD_CELL,
	RECORD_OCTAVE,
	RECORD_THREAD,
	RECORD_SPAN_NAME,
	RECORD_HEARTBEAT,
	RECORD_FINDINGS,
	RECORD_WATCH,
	RECORD_SPAN_RING,
	RECORD_HELD,
	RECORD_FIRSTS,
	RECORD_TYPES, /* a reader passes over types that it does not know */
};

struct record {
	uint32_t type;
	uint32_t size; /* a multiple of SEGMENT_ALIGN */
};

enum series_record_flag {
	SERIES_UNPAIRED = 1 << 0,
};

/* One for each key. */
struct series_record {
	struct record record;
	uint32_t newest; /* the chain of its cells and octaves, newest first; stored with release, after `used` */
	uint16_t flags;
	uint16_t key_size;
	uint64_t inherited;  /* of a resource: how many were live in the parent at fork; COUNT_MAX if unknown */
	uint64_t bequeathed; /* of a resource: how many were live here at the last fork, while a child may hold them */
	char key[];
};

struct chain_link {
	struct record record;
	uint32_t series;
	uint32_t older; /* always a lower offset */
};

/* One thread's part of a series, or a gauge's only cell. A new thread carries on in a finished thread's cells. */
struct cell_record {
	struct chain_link link;
	union {
		uint64_t counter;
		double gauge;
		struct timer_head timer;
		struct resource_counts resource;
	};
};

/* One thread's buckets for one doubling of a timer. */
struct octave_record {
	struct chain_link link;
	uint64_t octave;
	uint64_t buckets[TIMER_OCTAVE_BUCKETS];
};

struct thread_record {
	struct record record;
	int32_t tid;         /* as the process sees it; 0 while no thread has this record */
	uint32_t unbalanced; /* span ends that matched no begin */
	char name[16];
	uint32_t depth;                /* may exceed SPAN_DEPTH_MAX */
	uint32_t open[SPAN_DEPTH_MAX]; /* span numbers, outermost first */
};

struct span_name_record {
	struct record record;
	uint32_t number; /* from 1 to SPAN_NAMES_MAX */
	uint32_t name_size;
	char name[];
};

#define HEARTBEAT_IDLE UINT64_C(1)
#define HEARTBEAT_BEAT UINT64_C(2)

/* A beat reads no clock: the daemon notes when `pulse` changes. */
struct heartbeat_record {
	struct record record;
	uint64_t pulse; /* HEARTBEAT_BEAT for each beat, and HEARTBEAT_IDLE until the next one */
	uint64_t timeout;
	uint32_t thread; /* the record of the last to beat */
	uint32_t name_size;
	char name[];
};

/* A record that holds a ring. */
struct ring_record {
	struct record record;
	uint64_t owner; /* what the ring belongs to, by the record's type */
	struct ring ring;
};

/* A slot in the ring of RECORD_FINDINGS. */
struct finding_slot {
	uint64_t at; /* CLOCK_REALTIME */
	char kind[FINDING_KIND_BYTES_MAX + 1];
	char name[NAME_BYTES_MAX + 1], op[NAME_BYTES_MAX + 1];
	char message[MESSAGE_BYTES_MAX + 1];
	char details[2653]; /* a JSON object with more members for the finding, or empty */
};

#define FIRSTS_SLOTS 64

/* The start of a burst is its cause. So before the ring overwrites the first findings of a kind, they are copied here.
 * The ring's `owner` is this record, once there is one. */
struct firsts_record {
	struct record record;
	uint64_t numbers[FIRSTS_SLOTS]; /* in the ring, plus 1; stored last */
	struct finding_slot slots[FIRSTS_SLOTS];
};

#define HELD_SLOTS 64

/* Findings that the program may yet take back. Those that are here when it ends are raised. */
struct held_record {
	struct record record;
	uint64_t left_out;                     /* how many more there are, which have no slot */
	struct finding_slot slots[HELD_SLOTS]; /* `at` is 0 in a free one, and is stored last */
};

enum watch_record_flag {
	WATCH_IN_USE = 1 << 0, /* if not, the record waits for the next watch */
	WATCH_FROZEN = 1 << 1,
	WATCH_ALLOW_INF = 1 << 2,
	WATCH_ORDERED = 1 << 3, /* by an op rule, and not by the program */
	WATCH_UNREADABLE = 1 << 4,
	WATCH_SUSPECT = 1 << 5, /* a change has VERDICT_SUSPECT */
};

/* A slot in a watch's history. */
struct sample_slot {
	struct tensor_sample sample;
	uint32_t op; /* a span number, or 0 */
	uint32_t unused[3];
};

/* Its ring has WATCH_HISTORY_SLOTS of struct sample_slot. */
struct watch_record {
	struct record record;
	uint64_t sequence; /* odd while the members from here to `name` change */
	uint64_t address, size;
	uint64_t first_sample; /* those in the ring before it are an earlier watch's */
	uint32_t flags, dtype;
	char name[NAME_BYTES_MAX + 8];
	struct ring ring;
};

enum span_kind {
	SPAN_COMPLETE = 1, /* written at its end; also one recorded after the fact */
	SPAN_EVENT,        /* `began` and `ended` are equal, here and for a step */
	SPAN_STEP,         /* `item` is the step */
	SPAN_THREAD,       /* `began` and `ended` hold the thread's name: at its first slot, and at its exit */
};

struct span_slot {
	uint64_t began, ended, item;
	uint32_t what; /* span_what() */
	int32_t tid;
};

/* `depth` is how many spans were open around it, up to SPAN_DEPTH_MAX. */
static inline uint32_t span_what(enum span_kind kind, uint32_t depth, uint32_t number)
{
	return (uint32_t)kind << 28 | depth << 20 | number;
}

/* A thread record that has recorded has one or more, each replacing the one before, and they pass on with it.
 * Its ring holds struct span_slot. */
struct span_ring_record {
	struct record record;
	uint64_t thread;
	struct {
		uint64_t began, item; /* `began` is 0 if the span began before the recording */
	} open[SPAN_DEPTH_MAX];
	struct ring ring;
};

static_assert(SEGMENT_ORDERS_OFFSET + sizeof(struct segment_orders) <= SEGMENT_HEADER_SIZE, "the orders do not fit");
static_assert(sizeof(struct sample_slot) == 128, "the layout is fixed by SEGMENT_VERSION");
static_assert(sizeof(struct span_slot) == 32, "the layout is fixed by SEGMENT_VERSION");
static_assert(sizeof(struct segment_header) <= SEGMENT_ORDERS_OFFSET, "the header runs into the orders");
static_assert(offsetof(struct segment_header, step) == 320, "the layout is fixed by SEGMENT_VERSION");
static_assert(offsetof(struct series_record, key) == 32, "the layout is fixed by SEGMENT_VERSION");
static_assert(sizeof(struct cell_record) == SEGMENT_ALIGN, "a cell is one cache line");
static_assert(sizeof(struct finding_slot) == 4096, "the layout is fixed by SEGMENT_VERSION");

/* Where a segment's extents lie in this process. */
struct segment_map {
	char *extents[SEGMENT_EXTENTS];
	size_t size; /* of the extents that are mapped */
};

static inline unsigned segment_extent(size_t offset)
{
	return offset < SEGMENT_SIZE_MIN ? 0 : 64 - (unsigned)__builtin_clzll(offset / SEGMENT_SIZE_MIN);
}

static inline size_t segment_extent_start(unsigned extent)
{
	return extent ? SEGMENT_SIZE_MIN << (extent - 1) : 0;
}

static inline size_t segment_extent_end(unsigned extent)
{
	return SEGMENT_SIZE_MIN << extent;
}

static inline struct segment_header *segment_header(const struct segment_map *map)
{
	return (struct segment_header *)(void *)map->extents[0];
}

/* Maps the next extent, which the file must already hold. Returns 0, -EFBIG past the last, or mmap()'s error. */
int segment_map_extend(struct segment_map *map, int fd, int protection);
void segment_unmap(struct segment_map *map);

/* The record at `offset`, or NULL unless `size` bytes from there lie within one mapped extent. */
void *segment_at(const struct segment_map *map, size_t offset, size_t size);

/* Merges the cells of the series at `offset` into the empty `cell`, which the caller clears in any case. The segment
 * may be changing, or hold anything at all. Returns 0, -ENOMEM, -EBADMSG, or -ERANGE if the chain starts past what
 * is mapped. */
int segment_read_series(const struct segment_map *map, uint32_t offset, enum kind kind, union cell *cell);
