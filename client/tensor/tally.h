/* The running totals of a pass over a tensor, and the summary that they come to. */
#pragma once

#include <statd/tensor.h>

/* The square of an f64 can overflow or vanish. As in Blue's norm, blocks of very large or very small values are scaled
 * by a power of two and added up apart. No other type leaves the middle range. */
enum range {
	RANGE_TINY,
	RANGE_MIDDLE,
	RANGE_HUGE,
	RANGE_COUNT,
};

#define RANGE_STEP 0x1p600
#define RANGE_MIDDLE_MIN 0x1p-450
#define RANGE_MIDDLE_MAX 0x1p450

static inline double range_scale(enum range range)
{
	return range == RANGE_TINY ? RANGE_STEP : range == RANGE_HUGE ? 1 / RANGE_STEP : 1;
}

struct tally {
	uint64_t count;
	uint64_t bad, pos_inf, neg_inf; /* bad: not finite */
	int64_t first_bad;
	double min, max;
	double sum[RANGE_COUNT], squares[RANGE_COUNT];
	bool wary; /* the last block held bad values, so the next probably does */
};

#define TALLY_EMPTY ((struct tally){ .first_bad = -1, .min = __builtin_inf(), .max = -__builtin_inf() })

void tally_summarize(const struct tally *tally, statd_tensor_summary *ret_summary);
