/* What one source has put into one series: in all, in this period and in the last. */
#pragma once

#include "proto/cell.h"

enum tally_flag {
	TALLY_PRESENT = 1 << 0, /* it holds something; if not, dumps pass over it */
	TALLY_RESET = 1 << 1,   /* dumps show its owner's `since` cell instead of the total */
	TALLY_UNPAIRED = 1 << 2,
	TALLY_OVER_RELEASED = 1 << 3, /* and reported as such */
	TALLY_DIRTY = 1 << 4,         /* the store lacks its latest value */
};

#define TALLY_STORED_FLAGS (TALLY_DIRTY - 1)

/* Periods turn over when a tally is next touched, so idle series cost no time. */
struct tally {
	union cell total, current, last;
	uint32_t period; /* the number of the current one */
	uint8_t kind, flags;
	uint16_t key_size; /* the series', in what would be padding */
};

/* Gauges and resources are levels: they have no periods, and no reset. */
static inline bool kind_accumulates(enum kind kind)
{
	return kind == KIND_COUNTER || kind == KIND_TIMER;
}

/* In all of these, `since` is the cell that counts from the last reset. It is not read without TALLY_RESET. */

void tally_turn(struct tally *tally, uint32_t period);

/* Makes room, so that adding `more` in this period cannot fail. Returns 0 or -ENOMEM. */
int tally_reserve(struct tally *tally, union cell *since, uint32_t period, union cell more);
void tally_add(struct tally *tally, union cell *since, union cell more);

/* What a dump shows. */
static inline union cell tally_shown(const struct tally *tally, const union cell *since)
{
	return tally->flags & TALLY_RESET ? *since : tally->total;
}

/* Merges a whole tally into another, or returns -ENOMEM and changes no figure. */
int tally_merge(struct tally *into, union cell *into_since, struct tally *from, const union cell *from_since,
                uint32_t period);
/* Makes a deep copy in empty cells. Returns 0 or -ENOMEM; the caller clears the copy in any case. */
int tally_copy(struct tally *copy, union cell *copy_since, const struct tally *tally, const union cell *since);
/* Leaves it empty and absent. `since` may be NULL. */
void tally_clear(struct tally *tally, union cell *since);

/* The memory that a tally with this total may come to hold. */
size_t tally_weight(enum kind kind, union cell total);
