#include "daemon/model/order.h"

#include <errno.h>

#include "daemon/model/series.h"

#define CHUNK_SLOTS 253

/* Never empty. */
struct chunk {
	uint32_t count;
	uint32_t slots[CHUNK_SLOTS];
};

int rank_compare(struct rank a, struct rank b)
{
	int sign = key_compare(a.key, b.key);

	if (!sign)
		sign = strcmp(a.app, b.app);
	return sign ? sign : (a.uid > b.uid) - (a.uid < b.uid);
}

int series_compare(const void *a, const void *b)
{
	return rank_compare(series_rank(*(struct series *const *)a), series_rank(*(struct series *const *)b));
}

/* The keys mostly decide, so the app and the user are not fetched before they are needed. */
static bool comes_before(const struct order *order, uint32_t reference, const struct rank *rank)
{
	const struct series *series = pool_at(order->pool, reference);
	int sign = key_compare(series_key(series), rank->key);

	return (sign ? sign : rank_compare(series_rank(series), *rank)) < 0;
}

struct position order_seek(const struct order *order, struct rank rank)
{
	struct position position = { 0 };

	for (size_t high = order->chunks.count; position.chunk < high;) {
		size_t middle = position.chunk + (high - position.chunk) / 2;
		const struct chunk *chunk = order->chunks.items[middle];

		if (comes_before(order, chunk->slots[chunk->count - 1], &rank))
			position.chunk = middle + 1;
		else
			high = middle;
	}
	if (position.chunk == order->chunks.count)
		return position;

	const struct chunk *chunk = order->chunks.items[position.chunk];

	for (size_t high = chunk->count; position.slot < high;) {
		size_t middle = position.slot + (high - position.slot) / 2;

		if (comes_before(order, chunk->slots[middle], &rank))
			position.slot = middle + 1;
		else
			high = middle;
	}
	return position;
}

/* Puts a new chunk at `number`, with the upper half of `full` in it, if that is not NULL. */
static int chunk_add(struct order *order, size_t number, struct chunk *full)
{
	struct chunk *chunk = calloc(1, sizeof(*chunk));

	if (!chunk || list_insert(&order->chunks, number, chunk) < 0) {
		free(chunk);
		return -ENOMEM;
	}
	if (full) {
		chunk->count = full->count / 2;
		full->count -= chunk->count;
		memcpy(chunk->slots, full->slots + full->count, chunk->count * sizeof(uint32_t));
	}
	return 0;
}

int order_insert(struct order *order, uint32_t reference)
{
	struct position position = order_seek(order, series_rank(pool_at(order->pool, reference)));
	struct chunk *before = position.chunk && !position.slot ? order->chunks.items[position.chunk - 1] : NULL;

	/* Series that arrive in order, as they do from the store, fill their chunks. */
	if (before && before->count < CHUNK_SLOTS)
		position = (struct position){ position.chunk - 1, before->count };
	else if (position.chunk == order->chunks.count && chunk_add(order, position.chunk, NULL) < 0)
		return -ENOMEM;

	struct chunk *chunk = order->chunks.items[position.chunk];

	if (chunk->count == CHUNK_SLOTS && chunk_add(order, position.chunk + 1, chunk) < 0)
		return -ENOMEM;
	if (position.slot > chunk->count) {
		position.slot -= chunk->count;
		chunk = order->chunks.items[position.chunk + 1];
	}
	memmove(chunk->slots + position.slot + 1, chunk->slots + position.slot,
	        (chunk->count++ - position.slot) * sizeof(uint32_t));
	chunk->slots[position.slot] = reference;
	return 0;
}

void order_remove(struct order *order, uint32_t reference)
{
	struct position position = order_seek(order, series_rank(pool_at(order->pool, reference)));
	struct chunk *chunk = order->chunks.items[position.chunk];
	struct chunk *before = position.chunk ? order->chunks.items[position.chunk - 1] : NULL;

	memmove(chunk->slots + position.slot, chunk->slots + position.slot + 1,
	        (--chunk->count - position.slot) * sizeof(uint32_t));
	if (before && before->count + chunk->count <= CHUNK_SLOTS / 2) {
		memcpy(before->slots + before->count, chunk->slots, chunk->count * sizeof(uint32_t));
		before->count += chunk->count;
		chunk->count = 0;
	}
	if (!chunk->count) {
		list_remove(&order->chunks, position.chunk);
		free(chunk);
	}
}

struct series *order_at(const struct order *order, struct position position)
{
	if (position.chunk == order->chunks.count)
		return NULL;

	const struct chunk *chunk = order->chunks.items[position.chunk];

	return pool_at(order->pool, chunk->slots[position.slot]);
}

void order_advance(const struct order *order, struct position *position)
{
	const struct chunk *chunk = order->chunks.items[position->chunk];

	if (++position->slot == chunk->count)
		*position = (struct position){ position->chunk + 1, 0 };
}
