/* The kernel's logic, for any vector width. A kernel_*.c names it KERNEL and includes this file.
 *
 * The sums are kept in doubles, so they are as good as NumPy's in f64. Most blocks hold only finite values, so a
 * block is first added up with no test at all. A bad value shows in the sum of squares, and the block, by then in
 * the cache, is gone over again with care. */
#pragma once

#include <math.h>

/* The processor's own prefetcher stops at the end of each page. Asking past the tensor's end is harmless. */
#define PREFETCH_DISTANCE 8192

#define XXH_PREFETCH_DIST PREFETCH_DISTANCE
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "client/tensor/decode.h"
#include "client/tensor/kernel.h"
#include "proto/base.h"

/* A block's totals, lane by lane. NaNs need no count: they are what the others leave. */
struct lanes {
	reals min, max;
	doubles sum[4], squares[4];
	ints finite, pos_inf, neg_inf; /* a double counts twice */
};

struct totals {
	double min, max, sum, squares;
	uint64_t finite, pos_inf, neg_inf;
};

INLINE struct row row_load(statd_dtype dtype, const uint8_t *from)
{
	for (size_t line = 0; line < ROW * dtype_size(dtype); line += CACHE_LINE)
		__builtin_prefetch(from + line + PREFETCH_DISTANCE);
	return row_decode(dtype, from);
}

INLINE struct lanes lanes_empty(bool narrow)
{
	return (struct lanes){ .min = reals_of(narrow, INFINITY), .max = reals_of(narrow, -INFINITY) };
}

INLINE void lanes_add_sums(struct lanes *lanes, struct row wide, double scale)
{
	UNROLLED
	for (size_t i = 0; i < 4; i++) {
		doubles values = (doubles)wide.at[i] * scale;

		lanes->sum[i] = add_by_multiplier(values, lanes->sum[i]);
		lanes->squares[i] += values * values;
	}
}

INLINE void lanes_add_quickly(struct lanes *lanes, statd_dtype dtype, const uint8_t *from)
{
	struct row row = row_load(dtype, from);
	reals min = row.at[0], max = row.at[0];

	UNROLLED
	for (size_t i = 1; i < row_length(row); i++) {
		min = lesser(row.narrow, row.at[i], min);
		max = greater(row.narrow, row.at[i], max);
	}
	lanes->min = lesser(row.narrow, min, lanes->min);
	lanes->max = greater(row.narrow, max, lanes->max);
	lanes_add_sums(lanes, dtype == STATD_F32 ? row_widen_f32(from) : row_widen(row), 1);
}

/* A comparison gives -1 where it holds. Bad values become NaN for the extremes, and 0 for the sums. */
INLINE void lanes_add_carefully(struct lanes *lanes, struct row row, double scale)
{
	UNROLLED
	for (size_t i = 0; i < row_length(row); i++) {
		ints bits = (ints)row.at[i], finite = is_finite(row.narrow, row.at[i]);

		lanes->finite -= finite;
		lanes->pos_inf -= is_equal(row.narrow, row.at[i], INFINITY);
		lanes->neg_inf -= is_equal(row.narrow, row.at[i], -INFINITY);
		lanes->min = lesser(row.narrow, (reals)(bits | ~finite), lanes->min);
		lanes->max = greater(row.narrow, (reals)(bits | ~finite), lanes->max);
		row.at[i] = (reals)(bits & finite);
	}
	lanes_add_sums(lanes, row_widen(row), scale);
}

INLINE uint64_t count_total(bool narrow, ints counts)
{
	int32_t total = 0;

	UNROLLED
	for (size_t i = 0; i < 2 * LANES; i++)
		total += counts[i];
	return (uint64_t)total / (narrow ? 1 : 2);
}

INLINE doubles extremes_widen(bool narrow, reals extremes, bool highest)
{
	if (!narrow)
		return (doubles)extremes;

	struct pair pair = widen_floats(extremes);

	return (doubles)(highest ? greater(false, (reals)pair.low, (reals)pair.high)
	                         : lesser(false, (reals)pair.low, (reals)pair.high));
}

INLINE struct totals lanes_total(const struct lanes *lanes, bool narrow)
{
	doubles min = extremes_widen(narrow, lanes->min, false), max = extremes_widen(narrow, lanes->max, true);
	doubles sum = (lanes->sum[0] + lanes->sum[1]) + (lanes->sum[2] + lanes->sum[3]);
	doubles squares = (lanes->squares[0] + lanes->squares[1]) + (lanes->squares[2] + lanes->squares[3]);
	struct totals totals = {
		.min = INFINITY,
		.max = -INFINITY,
		.finite = count_total(narrow, lanes->finite),
		.pos_inf = count_total(narrow, lanes->pos_inf),
		.neg_inf = count_total(narrow, lanes->neg_inf),
	};

	UNROLLED
	for (size_t i = 0; i < LANES; i++) {
		totals.min = min[i] < totals.min ? min[i] : totals.min;
		totals.max = max[i] > totals.max ? max[i] : totals.max;
		totals.sum += sum[i];
		totals.squares += squares[i];
	}
	return totals;
}

/* Takes whole rows, and is right only if the squares come out finite. */
INLINE struct totals total_quickly(statd_dtype dtype, const uint8_t *block, size_t count)
{
	struct lanes lanes = lanes_empty(is_narrow(dtype));

	for (size_t i = 0; i < count; i += ROW)
		lanes_add_quickly(&lanes, dtype, block + i * dtype_size(dtype));

	struct totals totals = lanes_total(&lanes, is_narrow(dtype));

	totals.finite = count;
	return totals;
}

INLINE struct totals total_carefully(statd_dtype dtype, const uint8_t *block, size_t count, double scale)
{
	struct lanes lanes = lanes_empty(is_narrow(dtype));
	size_t rest = count % ROW, whole = count - rest;

	for (size_t i = 0; i < whole; i += ROW)
		lanes_add_carefully(&lanes, row_load(dtype, block + i * dtype_size(dtype)), scale);
	if (rest > 0)
		lanes_add_carefully(&lanes, row_decode_last(dtype, block + whole * dtype_size(dtype), rest), scale);
	return lanes_total(&lanes, is_narrow(dtype));
}

/* Runs at most once for a tensor, on a block that holds a bad value. */
static size_t find_bad(statd_dtype dtype, const uint8_t *block, size_t count)
{
	for (size_t i = 0; i < count; i += ROW) {
		size_t length = least(count - i, ROW);
		struct row row = row_widen(row_decode_last(dtype, block + i * dtype_size(dtype), length));

		for (size_t j = 0; j < length; j++)
			if (!isfinite(((doubles)row.at[j / LANES])[j % LANES]))
				return i + j;
	}
	return 0; /* another thread has just overwritten it */
}

INLINE enum range range_of(const struct totals *totals)
{
	double peak = totals->max > -totals->min ? totals->max : -totals->min;

	if (peak > RANGE_MIDDLE_MAX)
		return RANGE_HUGE;
	return peak > 0 && peak < RANGE_MIDDLE_MIN ? RANGE_TINY : RANGE_MIDDLE;
}

#define NUMERIC_DTYPES(X) \
	X(F64) X(F32) X(F16) X(BF16) X(F8_E4M3) X(F8_E5M2) X(I8) X(U8) X(I16) X(U16) X(I32) X(U32) X(I64) X(U64)

/* Each loop is a function of its own: together they would not fit the registers. Only f64 is ever scaled. */
#define DEFINE_LOOPS(type)                                                                                 \
	static struct totals quickly_##type(const uint8_t *block, size_t count)                            \
	{                                                                                                  \
		return total_quickly(STATD_##type, block, count);                                          \
	}                                                                                                  \
	static struct totals carefully_##type(const uint8_t *block, size_t count, double scale)            \
	{                                                                                                  \
		return total_carefully(STATD_##type, block, count, STATD_##type == STATD_F64 ? scale : 1); \
	}
#define LIST_LOOPS(type) [STATD_##type] = { quickly_##type, carefully_##type },

NUMERIC_DTYPES(DEFINE_LOOPS)

static const struct {
	struct totals (*quickly)(const uint8_t *block, size_t count);
	struct totals (*carefully)(const uint8_t *block, size_t count, double scale);
} loops[] = { NUMERIC_DTYPES(LIST_LOOPS) };

static void add_block(struct tally *tally, statd_dtype dtype, const uint8_t *block, size_t count)
{
	struct totals totals = { .squares = NAN };

	if (!tally->wary && count % ROW == 0)
		totals = loops[dtype].quickly(block, count);
	if (!isfinite(totals.squares))
		totals = loops[dtype].carefully(block, count, 1);

	enum range range = range_of(&totals);

	if (range != RANGE_MIDDLE)
		totals = loops[dtype].carefully(block, count, range_scale(range));

	tally->min = totals.min < tally->min ? totals.min : tally->min;
	tally->max = totals.max > tally->max ? totals.max : tally->max;
	tally->sum[range] += totals.sum;
	tally->squares[range] += totals.squares;
	tally->bad += count - totals.finite;
	tally->pos_inf += totals.pos_inf;
	tally->neg_inf += totals.neg_inf;
	tally->wary = totals.finite < count;
	if (tally->wary && tally->first_bad < 0)
		tally->first_bad = (int64_t)(tally->count + find_bad(dtype, block, count));
}

void KERNEL(struct tally *tally, statd_dtype dtype, const uint8_t *data, size_t size, uint64_t *hashes)
{
	int shift = __builtin_ctzl(dtype_size(dtype));

	for (size_t offset = 0; offset < size; offset += TENSOR_BLOCK_SIZE) {
		size_t length = least(size - offset, TENSOR_BLOCK_SIZE);

		if (dtype != STATD_BYTES)
			add_block(tally, dtype, data + offset, length >> shift);
		tally->count += length >> shift;
		if (hashes)
			*hashes++ = XXH3_64bits(data + offset, length);
	}
#if VECTOR_SIZE == 32
	/* GCC leaves this out below -O2, and the host's SSE code then runs several times slower. */
	_mm256_zeroupper();
#endif
}
