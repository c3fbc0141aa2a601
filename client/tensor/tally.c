#include "client/tensor/tally.h"

#include <math.h>

#include "client/tensor/fpu.h"

static double mean_of(const struct tally *tally)
{
	double finite = (double)(tally->count - tally->bad);
	double mean = tally->sum[RANGE_TINY] / finite / RANGE_STEP + tally->sum[RANGE_MIDDLE] / finite +
	              tally->sum[RANGE_HUGE] / finite * RANGE_STEP;

	/* Rounding must not carry it past the extremes: the mean of a constant is that constant. */
	return mean < tally->min ? tally->min : mean > tally->max ? tally->max : mean;
}

static double norm_of(const struct tally *tally)
{
	enum range top = RANGE_HUGE;

	while (top > RANGE_TINY && tally->squares[top] == 0)
		top--;

	double below = top > RANGE_TINY ? tally->squares[top - 1] / RANGE_STEP / RANGE_STEP : 0;

	return fpu_sqrt(tally->squares[top] + below) / range_scale(top);
}

[[gnu::noinline]] void tally_summarize(const struct tally *tally, statd_tensor_summary *ret_summary)
{
	bool any_finite = tally->min <= tally->max;

	*ret_summary = (statd_tensor_summary){
		.count = tally->count,
		.nan = tally->bad - tally->pos_inf - tally->neg_inf,
		.pos_inf = tally->pos_inf,
		.neg_inf = tally->neg_inf,
		.first_bad = tally->first_bad,
		.min = any_finite ? tally->min : NAN,
		.max = any_finite ? tally->max : NAN,
		.mean = any_finite ? mean_of(tally) : NAN,
		.norm = norm_of(tally),
	};
}
