/* What one thread writes to. When the thread ends, all of it passes to the next thread to start. */
#pragma once

#include "client/lib/writer.h"

struct thread {
	struct segment *segment;
	struct statd_slots *slots;
	struct thread_record *record;
	uint32_t record_offset;
	struct thread *next, *next_spare;
	struct statd_stack at_fork; /* the parent's record is no use to the child: it goes on changing */
};

/* NULL before the thread's first update. After a fork it is the parent's, until thread_join(). */
extern __thread struct thread *this_thread __attribute__((tls_model("initial-exec")));

/* The calls below need the process's lock. `segment` is the process's newest, or NULL if it has none. */

/* Makes `this_thread` one of the segment's. Returns 0 or a negative errno. */
int thread_join(struct segment *segment);
void thread_leave(const struct segment *segment);
void thread_prepare_fork(const struct segment *segment);

/* The place of a handle in this thread's table, or NULL if there is no memory. The thread has joined. */
void **thread_slot(uint32_t id);

/* Sends every thread of the segment through the slow path, to join its successor. */
void threads_evict(struct segment *segment);
/* Whether any running thread has joined. */
bool threads_present(const struct segment *segment);
