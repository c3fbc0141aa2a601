/* What one thread writes to. When the thread ends, all of it passes to the next thread to start. */
#pragma once

#include "client/lib/writer.h"

#define RING_SIZES 5

/* What a thread needs to record its spans. */
struct recorder {
	uint32_t bound; /* spans with lower numbers are recorded without the lock */
	bool cycles;
	bool named;                      /* this recording has the thread's name */
	struct span_ring_record *record; /* NULL if it has no ring */
	uint64_t checkpoint, checked_at; /* the number of the slot that ends this quarter, and when the last did */
	unsigned ring_count;
	struct ring *rings[RING_SIZES]; /* all that it has had */
};

struct thread {
	struct segment *segment;
	struct statd_slots *slots;
	struct thread_record *record;
	uint32_t record_offset;
	struct recorder recorder;
	struct thread *next, *next_spare;
	struct statd_stack at_fork; /* the parent's record is no use to the child: it goes on changing */
};

/* NULL before the thread's first update. After a fork it is the parent's, until thread_join(). */
[[gnu::tls_model("initial-exec")]] extern thread_local struct thread *this_thread;

/* The calls below need the process's lock. `segment` is the process's newest, or NULL if it has none. */

/* Makes `this_thread` one of the segment's. Returns 0 or a negative errno. */
int thread_join(struct segment *segment);
void thread_leave(const struct segment *segment);
void thread_prepare_fork(const struct segment *segment);

/* The place of a handle in this thread's table, or NULL if there is no memory. The thread has joined. */
void **thread_slot(uint32_t id);

/* Sends the thread's next span through the slow path. */
void thread_unadmit(struct thread *thread);
/* Marks its open spans as begun before the recording, with items that are not known. */
void thread_forget_times(struct thread *thread);

/* Sends every thread of the segment through the slow path, to join its successor. */
void threads_evict(struct segment *segment);
/* Whether any running thread has joined. */
bool threads_present(const struct segment *segment);
