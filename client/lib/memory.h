/* The library's private memory. None comes from malloc(), which the host may have instrumented with this library, and
 * whose locks a raw fork leaves held. Whatever changes here does so in one store, so a fork finds it whole. */
#pragma once

#include <statd.h>

#include "proto/base.h"

enum at_fork {
	FORK_KEEPS,
	FORK_WIPES,
};

/* Zeroed pages, or NULL. */
void *pages_new(size_t size, enum at_fork at_fork);

/* The calls below need the process's lock. */

/* Zeroed memory that is never freed, or NULL. `size` is at most a key and a little more. */
void *arena_take(size_t size);

/* A table is a sparse array of pointers, indexed by handle. Only the pages in use are real. */
extern struct statd_slots table_empty;

/* Makes room for `index`. Returns 0 or -ENOMEM. */
int table_reserve(struct statd_slots **table, uint32_t index, enum at_fork at_fork);

static inline void *table_get(const struct statd_slots *table, uint32_t index)
{
	return index < __atomic_load_n(&table->count, __ATOMIC_RELAXED) ? table->slots[index] : nullptr;
}
