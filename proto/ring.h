/* A ring of numbered slots in shared memory, with one writer that never waits and readers that it never hears of.
 * A reader copies slots, then asks ring_oldest() which of its copies were not overwritten meanwhile. */
#pragma once

#include "proto/base.h"

struct ring {
	uint64_t written; /* slots ever filled; number n lies at n % slots */
	uint32_t slots;   /* a power of two */
	uint32_t slot_size;
	unsigned char bytes[];
};

static inline size_t ring_offset(uint64_t number, uint32_t slots, uint32_t slot_size)
{
	return offsetof(struct ring, bytes) + (size_t)(number & (slots - 1)) * slot_size;
}

/* The slot to fill next. ring_publish() makes it count. */
static inline void *ring_next(struct ring *ring)
{
	return (char *)ring + ring_offset(ring->written, ring->slots, ring->slot_size);
}

static inline void ring_publish(struct ring *ring)
{
	__atomic_store_n(&ring->written, ring->written + 1, __ATOMIC_RELEASE);
	/* The next slot's bytes must not be seen before this number, which disowns the slot that they replace. */
	__atomic_thread_fence(__ATOMIC_RELEASE);
}

static inline uint64_t ring_written(const struct ring *ring)
{
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	return __atomic_load_n(&ring->written, __ATOMIC_ACQUIRE);
}

/* The lowest number that is still whole. One slot is always the writer's. */
static inline uint64_t ring_oldest(uint64_t written, uint32_t slots)
{
	return written >= slots ? written - slots + 1 : 0;
}
