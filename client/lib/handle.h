/* From a name to a handle, and from a handle to where this thread writes. */
#pragma once

#include "client/lib/memory.h"
#include "client/lib/names.h"
#include "proto/cell.h"

/* Returns the handle, or 0 and sets errno. */
uint32_t handle_get(const struct request *request);

/* A thread's part of a timer. It has buckets only for the doublings that it has seen. */
struct timer_slot {
	struct timer_head *head;
	uint64_t *octaves[TIMER_OCTAVES];
};

void *handle_slot_slowly(enum kind kind, uint32_t id);

/* By kind: a total, a gauge, a timer_slot, resource_counts or a heartbeat_record. NULL for an inert handle, or if there
 * is no room. */
static inline void *handle_slot(enum kind kind, uint32_t id)
{
	void *slot = table_get(statd_thread_slots, id);

	return __builtin_expect(slot != nullptr, 1) ? slot : handle_slot_slowly(kind, id);
}

/* This thread's slot of a timer, with buckets for `octave`; or NULL. */
struct timer_slot *handle_timer_slot(uint32_t id, unsigned octave);

/* Merges this process's figures into `cell`, which has room for any. Returns 0, or -EINVAL for an inert handle. */
int handle_read(enum kind kind, uint32_t id, union cell *cell);
