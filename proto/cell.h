/* A cell holds the figures of one series in private memory. Every sum in statd is a merge of cells. */
#pragma once

#include "proto/key.h"
#include "proto/update.h"

/* Holds only the buckets from `first` up to `end`. */
struct timer_cell {
	struct timer_head head;
	unsigned first, end;
	uint64_t buckets[];
};

struct balance {
	int64_t count, bytes;
};

struct resource_cell {
	struct resource_counts counts;
	struct balance settled; /* the part of acquired less released that ended processes took with them */
};

/* All zero is an empty cell of any kind. The key says which member is in use. */
union cell {
	uint64_t counter;
	double gauge;
	struct timer_cell *timer;
	struct resource_cell *resource;
};

struct timer_summary {
	uint64_t count, sum, min, max, second_max, p50, p90, p99;
};

void cell_clear(enum kind kind, union cell *cell);

/* The heap bytes behind a cell. */
size_t cell_size(enum kind kind, union cell cell);

/* These three return 0, or -ENOMEM and leave `into` as it was. */
int cell_merge(enum kind kind, union cell *into, union cell from);
int cell_copy(enum kind kind, union cell *into, union cell from);
/* Makes room for whatever `from` holds, so that merging it cannot fail. */
int cell_reserve(enum kind kind, union cell *into, union cell from);

/* Leaves what came after `earlier`, a past value of the same cell. A timer's extremes are then exact where they
 * can be known, and otherwise come from its buckets. */
void cell_subtract(enum kind kind, union cell *cell, union cell earlier);

/* Makes room for the buckets from `first` up to `end`, which may be none. Returns 0 or -ENOMEM. */
int timer_cover(struct timer_cell **timer, unsigned first, unsigned end);
void timer_head_merge(struct timer_head *into, const struct timer_head *from);
uint64_t timer_bucket_low(unsigned bucket);
/* `timer` may be NULL. Without observations, every figure is 0. */
struct timer_summary timer_summarize(const struct timer_cell *timer);

/* Allocates an empty resource if there is none. Returns 0 or -ENOMEM. */
int resource_cover(struct resource_cell **resource);
/* Acquired less released less settled. `resource` may be NULL. */
struct balance resource_balance(const struct resource_cell *resource);
void balance_add(struct balance *balance, struct balance more);
