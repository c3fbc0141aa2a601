/* Whether this process records its spans, and the rings that its threads record them in. */
#pragma once

#include "client/lib/process.h"
#include "client/lib/thread.h"
#include "proto/cycles.h"

/* The calls below need the process's lock, and a segment. */

/* Also call it, with the state as it is, when the process has a new segment. */
void profile_switch(enum profiling profiling);

/* Readies this thread, which has joined, to record. If it can get no ring, its spans count as lost. */
void profile_admit(struct segment *segment);

/* Records this thread's name again. With `ending`, it first ends the spans that are open. */
void profile_farewell(bool ending);

/* The calls below take no lock, unless they say so. */

/* Whether times are cycles. Its first call takes the lock. */
bool profile_uses_cycles(void);

static inline uint64_t profile_time(bool cycles)
{
	return __builtin_expect(cycles, true) ? cycles_now() : clock_ns(CLOCK_MONOTONIC);
}

/* This thread, if it is ready to record the span of this number; or NULL. Number 0 is any thread's. */
static inline struct thread *profile_thread(uint32_t number)
{
	struct thread *thread = this_thread;

	if (!thread || number >= __atomic_load_n(&thread->recorder.bound, __ATOMIC_RELAXED))
		return nullptr;
	/* After a fork it is still the parent's. */
	return thread->segment == __atomic_load_n(&process->segment, __ATOMIC_RELAXED) ? thread : nullptr;
}

static inline void profile_lose(const struct thread *thread)
{
	__atomic_fetch_add(&segment_header(&thread->segment->map)->spans_lost, 1, __ATOMIC_RELAXED);
}

/* Returns whether profile_checkpoint() is due. */
static inline bool profile_write(struct thread *thread, uint32_t what, uint64_t began, uint64_t ended, uint64_t item)
{
	struct span_ring_record *record = thread->recorder.record;

	if (__builtin_expect(!record, false)) {
		profile_lose(thread);
		return false;
	}

	struct ring *ring = &record->ring;
	uint64_t number = ring->written;
	struct span_slot *slot = (void *)((char *)ring + ring_offset(number, ring->slots, sizeof(*slot)));

	*slot = (struct span_slot){ began, ended, item, what, thread->record->tid };
	ring_publish(ring);
	return number >= thread->recorder.checkpoint;
}

/* After each quarter of a ring: calls the daemon, and moves to a larger ring if need be. Takes the lock. */
void profile_checkpoint(void);
