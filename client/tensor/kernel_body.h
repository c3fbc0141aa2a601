/* The kernel's logic, for any vector width. A kernel_*.c names it KERNEL and includes this file.
 *
 * Every element is widened to a double, so the sums are as good as NumPy's in f64. Most blocks hold only finite
 * values, so a block is first added up with no test at all. A bad value shows in the sum of squares, and the block,
 * by then in the cache, is gone over again with care. */
#pragma once

#include <math.h>

#define XXH_INLINE_ALL
#define XXH_NO_PREFETCH
#include <xxhash.h>

#include "client/tensor/decode.h"
#include "client/tensor/dtype.h"
#include "client/tensor/kernel.h"
#include "proto/base.h"

/* Elements in a turn of the loop: four vectors, to keep the multipliers busy. */
#define ROW (4 * LANES)
#ifndef PREFETCH_DISTANCE
#define PREFETCH_DISTANCE 4096
#endif

/* A block's totals, lane by lane. */
struct lanes {
	doubles min, max, sum, squares[4];
	longs finite, pos_inf, neg_inf;
};

struct totals {
	double min, max, sum, squares;
	uint64_t finite, pos_inf, neg_inf;
};

struct row {
	doubles at[4];
};

#define EACH_VECTOR(i) _Pragma("GCC unroll 4") for (size_t i = 0; (i) < 4; (i)++)

INLINE struct row row_decode(statd_dtype dtype, const uint8_t *from)
{
	struct pair first = decode(dtype, from), second = decode(dtype, from + ROW / 2 * dtype_size(dtype));

	return (struct row){ { first.low, first.high, second.low, second.high } };
}

INLINE struct row row_load(statd_dtype dtype, const uint8_t *from)
{
	/* The processor's own prefetcher stops at the end of each page. Asking past the tensor's end is harmless. */
	for (size_t line = 0; line < ROW * dtype_size(dtype); line += CACHE_LINE)
		__builtin_prefetch(from + line + PREFETCH_DISTANCE);
	return row_decode(dtype, from);
}

/* Fewer elements than a row, filled up with NaNs. Those are never counted: NaNs are what the other counts leave. */
INLINE struct row row_load_last(statd_dtype dtype, const uint8_t *from, size_t count)
{
	uint8_t copy[ROW * sizeof(double)] = { 0 };

	memcpy(copy, from, count * dtype_size(dtype));
	struct row row = row_decode(dtype, copy);

	for (size_t i = count; i < ROW; i++)
		row.at[i / LANES][i % LANES] = NAN;
	return row;
}

INLINE longs is_finite(doubles values)
{
	return (longs)((doubles)((longs)values & INT64_MAX) < INFINITY);
}

INLINE void lanes_add_sums(struct lanes *lanes, struct row row)
{
	lanes->sum += (row.at[0] + row.at[1]) + (row.at[2] + row.at[3]);
	EACH_VECTOR(i)
	lanes->squares[i] += row.at[i] * row.at[i];
}

INLINE void lanes_add_quickly(struct lanes *lanes, struct row row)
{
	lanes->min = lesser(lesser(lesser(row.at[0], row.at[1]), lesser(row.at[2], row.at[3])), lanes->min);
	lanes->max = greater(greater(greater(row.at[0], row.at[1]), greater(row.at[2], row.at[3])), lanes->max);
	lanes_add_sums(lanes, row);
}

/* A comparison gives -1 in each lane where it holds. Bad values become NaN for the extremes, and 0 for the sums. */
INLINE void lanes_add_carefully(struct lanes *lanes, struct row row, double scale)
{
	EACH_VECTOR(i)
	{
		longs bits = (longs)row.at[i], finite = is_finite(row.at[i]);

		lanes->finite -= finite;
		lanes->pos_inf -= (longs)(row.at[i] == INFINITY);
		lanes->neg_inf -= (longs)(row.at[i] == -INFINITY);
		lanes->min = lesser((doubles)(bits | ~finite), lanes->min);
		lanes->max = greater((doubles)(bits | ~finite), lanes->max);
		row.at[i] = (doubles)(bits & finite) * scale;
	}
	lanes_add_sums(lanes, row);
}

INLINE struct lanes lanes_empty(void)
{
	return (struct lanes){ .min = (doubles){ 0 } + INFINITY, .max = (doubles){ 0 } - INFINITY };
}

INLINE struct totals lanes_total(const struct lanes *lanes)
{
	doubles squares = (lanes->squares[0] + lanes->squares[1]) + (lanes->squares[2] + lanes->squares[3]);
	struct totals totals = { .min = INFINITY, .max = -INFINITY };

#pragma GCC unroll 8
	for (size_t i = 0; i < LANES; i++) {
		totals.min = lanes->min[i] < totals.min ? lanes->min[i] : totals.min;
		totals.max = lanes->max[i] > totals.max ? lanes->max[i] : totals.max;
		totals.sum += lanes->sum[i];
		totals.squares += squares[i];
		totals.finite += (uint64_t)lanes->finite[i];
		totals.pos_inf += (uint64_t)lanes->pos_inf[i];
		totals.neg_inf += (uint64_t)lanes->neg_inf[i];
	}
	return totals;
}

/* Takes whole rows, and is right only if the squares come out finite. */
INLINE struct totals total_quickly(statd_dtype dtype, const uint8_t *block, size_t count)
{
	struct lanes lanes = lanes_empty();

	for (size_t i = 0; i < count; i += ROW)
		lanes_add_quickly(&lanes, row_load(dtype, block + i * dtype_size(dtype)));

	struct totals totals = lanes_total(&lanes);

	totals.finite = count;
	return totals;
}

INLINE struct totals total_carefully(statd_dtype dtype, const uint8_t *block, size_t count, double scale)
{
	struct lanes lanes = lanes_empty();
	size_t whole = count - count % ROW;

	for (size_t i = 0; i < whole; i += ROW)
		lanes_add_carefully(&lanes, row_load(dtype, block + i * dtype_size(dtype)), scale);
	if (whole < count)
		lanes_add_carefully(&lanes, row_load_last(dtype, block + whole * dtype_size(dtype), count - whole), scale);
	return lanes_total(&lanes);
}

/* The block holds one. Runs once for a tensor. */
static size_t find_bad(statd_dtype dtype, const uint8_t *block, size_t count)
{
	for (size_t i = 0; i < count; i += ROW) {
		struct row row = row_load_last(dtype, block + i * dtype_size(dtype), least(count - i, ROW));

		for (size_t j = 0; j < ROW; j++)
			if (!is_finite(row.at[j / LANES])[j % LANES])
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

INLINE void add_block(struct tally *tally, statd_dtype dtype, const uint8_t *block, size_t size)
{
	size_t count = size / dtype_size(dtype);
	struct totals totals = { .squares = NAN };

	if (!tally->wary && count % ROW == 0)
		totals = total_quickly(dtype, block, count);
	if (!(totals.squares < INFINITY))
		totals = total_carefully(dtype, block, count, 1);

	enum range range = dtype == STATD_F64 ? range_of(&totals) : RANGE_MIDDLE;

	if (range != RANGE_MIDDLE)
		totals = total_carefully(dtype, block, count, range_scale(range));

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
	tally->count += count;
}

static void add_bytes(struct tally *tally, const uint8_t *block, size_t size)
{
	(void)block;
	tally->count += size;
}

#define NUMERIC_DTYPES(X) \
	X(F64) X(F32) X(F16) X(BF16) X(F8_E4M3) X(F8_E5M2) X(I8) X(U8) X(I16) X(U16) X(I32) X(U32) X(I64) X(U64)

#define DEFINE_ADDER(type)                                                             \
	static void add_##type(struct tally *tally, const uint8_t *block, size_t size) \
	{                                                                              \
		add_block(tally, STATD_##type, block, size);                           \
	}
#define LIST_ADDER(type) [STATD_##type] = add_##type,

NUMERIC_DTYPES(DEFINE_ADDER)

static void (*const adders[])(struct tally *tally, const uint8_t *block, size_t size) = {
	[STATD_BYTES] = add_bytes,
	NUMERIC_DTYPES(LIST_ADDER)
};

void KERNEL(struct tally *tally, statd_dtype dtype, const uint8_t *data, size_t size, uint64_t *hashes)
{
	for (size_t offset = 0; offset < size; offset += TENSOR_BLOCK_SIZE) {
		size_t length = least(size - offset, TENSOR_BLOCK_SIZE);

		adders[dtype](tally, data + offset, length);
		if (hashes)
			*hashes++ = XXH3_64bits(data + offset, length);
	}
}
