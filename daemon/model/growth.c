#include "daemon/model/growth.h"

#include <string.h>

static void close_window(struct growth *growth)
{
	memmove(growth->floors, growth->floors + 1, sizeof(growth->floors) - sizeof(growth->floors[0]));
	growth->floors[GROWTH_FLOORS - 1] = growth->lowest;
	growth->samples = 0;
	if (growth->windows < GROWTH_WARM_UP + GROWTH_FLOORS)
		growth->windows++;
}

static bool keeps_rising(const uint64_t floors[GROWTH_FLOORS], struct growth_rule rule)
{
	unsigned rises = 0, falls = 0;

	for (size_t i = 1; i < GROWTH_FLOORS; i++) {
		for (size_t earlier = 0; earlier < i; earlier++)
			falls += floors[i] < floors[earlier];
		/* Tiny steps do not count, or a creep and one jump would pass for a leak. */
		rises += floors[i] > floors[i - 1] + rule.amount / GROWTH_STEP_SHARE;
	}
	if (falls > GROWTH_FALLS || floors[GROWTH_FLOORS - 1] < floors[GROWTH_FLOORS - 1 - GROWTH_LATE_STEPS])
		return false;

	uint64_t rise = floors[GROWTH_FLOORS - 1] - floors[0];
	uint64_t late_rise = floors[GROWTH_FLOORS - 1] - floors[GROWTH_FLOORS - 1 - GROWTH_LATE_STEPS];

	/* A cache that is nearly full still creeps upwards, but ever more slowly. */
	return rises >= GROWTH_RISES && late_rise >= rise / GROWTH_LATE_SHARE && rise >= rule.amount &&
	       rise >= floors[0] / 100 * rule.percent;
}

bool growth_add(struct growth *growth, uint64_t value, struct growth_rule rule, struct growth_verdict *ret_verdict)
{
	growth->lowest = growth->samples ? least(growth->lowest, value) : value;
	if (++growth->samples < GROWTH_WINDOW)
		return false;
	close_window(growth);
	if (growth->windows < GROWTH_WARM_UP + GROWTH_FLOORS)
		return false;

	uint64_t from = growth->floors[0], to = growth->floors[GROWTH_FLOORS - 1];

	/* A spell is over only when the floor has stayed level for all the windows, not at each pause or dip. */
	if (to <= from)
		growth->reported = false;
	if (growth->reported || !keeps_rising(growth->floors, rule))
		return false;
	growth->reported = true;
	*ret_verdict = (struct growth_verdict){ from, to, (GROWTH_FLOORS - 1) * GROWTH_WINDOW };
	return true;
}

bool growth_pair_add(struct growth_pair *both, uint64_t value, struct growth_rule rule,
                     struct growth_verdict *ret_verdict)
{
	bool found = growth_add(&both->quick, value, rule, ret_verdict);
	struct growth_verdict slow;

	both->turn = (both->turn + 1) % GROWTH_SLOWNESS;
	if (!both->turn && growth_add(&both->slow, value, rule, &slow) && !both->quick.reported) {
		*ret_verdict = (struct growth_verdict){ slow.from, slow.to, slow.samples * GROWTH_SLOWNESS };
		found = true;
	}
	both->quick.reported |= found;
	both->slow.reported |= found;
	return found;
}
