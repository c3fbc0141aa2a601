/* Tells a leak from a warm-up, a sawtooth or a cache: only under a leak does the floor keep rising. */
#pragma once

#include "proto/base.h"

#define GROWTH_WINDOW 30     /* samples; the lowest of them is the window's floor */
#define GROWTH_WARM_UP 2     /* windows that are ignored at the start */
#define GROWTH_FLOORS 12     /* windows that are judged */
#define GROWTH_FALLS 3       /* pairs of them may be out of order: malloc() makes a floor dip now and then */
#define GROWTH_RISES 9       /* of the steps between neighbours must rise */
#define GROWTH_STEP_SHARE 32 /* each by more than one part in this many of the rule's amount */
#define GROWTH_LATE_STEPS 3  /* the last steps must together make at least... */
#define GROWTH_LATE_SHARE 6  /* ...one part in this many of the whole rise */

/* How far the floor must rise in all. Both must hold. */
struct growth_rule {
	uint64_t amount;
	unsigned percent;
};

#define GROWTH_OF_RSS ((struct growth_rule){ .amount = 8 * MIB, .percent = 5 })
#define GROWTH_OF_RESOURCE ((struct growth_rule){ .amount = 10 })

/* Starts zeroed. */
struct growth {
	uint64_t floors[GROWTH_FLOORS]; /* oldest first */
	uint64_t lowest;                /* of the window being filled */
	uint8_t samples, windows;
	bool reported;
};

struct growth_verdict {
	uint64_t from, to; /* floors */
	unsigned samples;  /* between them */
};

/* Takes the next sample. True once for each spell of growth, however long that lasts. */
bool growth_add(struct growth *growth, uint64_t value, struct growth_rule rule, struct growth_verdict *ret_verdict);

#define GROWTH_SLOWNESS 5

/* The rule at two paces. The slow one sees a leak that is gentle, or that noise hides for a while. Starts zeroed. */
struct growth_pair {
	struct growth quick, slow;
	uint8_t turn;
};

bool growth_pair_add(struct growth_pair *both, uint64_t value, struct growth_rule rule,
                     struct growth_verdict *ret_verdict);
