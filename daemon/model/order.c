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

static struct series *series_at(const struct order *order, const struct chunk *chunk, size_t slot)
{
	return pool_at(order->pool, chunk->slots[slot]);
}

/* The keys mostly decide, so the app and the user are not fetched before they are needed. */
static bool comes_before(const struct series *series, const struct rank *rank)
{
	int sign = key_compare(series_key(series), rank->key);

	return (sign ? sign : rank_compare(series_rank(series), *rank)) < 0;
}

/* In a large model, each step of a search waits for memory. So both of the next steps are fetched meanwhile. */
static size_t slots_before(const struct order *order, const struct chunk *chunk, const struct rank *rank)
{
	size_t low = 1, high = chunk->count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		__builtin_prefetch(series_at(order, chunk, (low + middle) / 2)->key);
		__builtin_prefetch(series_at(order, chunk, least((middle + 1 + high) / 2, high - 1))->key);
		if (comes_before(series_at(order, chunk, middle), rank))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* How many chunks start before the rank. */
static size_t chunks_before(const struct order *order, const struct rank *rank)
{
	void *const *chunks = order->chunks.items;
	size_t low = 0, high = order->chunks.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		__builtin_prefetch(chunks[(low + middle) / 2]);
		__builtin_prefetch(chunks[least((middle + 1 + high) / 2, high - 1)]);
		if (comes_before(series_at(order, chunks[middle], 0), rank))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct position order_seek(const struct order *order, struct rank rank)
{
	size_t next = chunks_before(order, &rank);
	const struct chunk *chunk = next ? order->chunks.items[next - 1] : nullptr;
	size_t slot = chunk ? slots_before(order, chunk, &rank) : 0;

	return chunk && slot < chunk->count ? (struct position){ next - 1, slot } : (struct position){ next, 0 };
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
	struct chunk *before = position.chunk && !position.slot ? order->chunks.items[position.chunk - 1] : nullptr;

	/* Series that arrive in order, as they do from the store, fill their chunks. */
	if (before && before->count < CHUNK_SLOTS)
		position = (struct position){ position.chunk - 1, before->count };
	else if (position.chunk == order->chunks.count && chunk_add(order, position.chunk, nullptr) < 0)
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
	order->insertions++;
	return 0;
}

void order_remove(struct order *order, uint32_t reference)
{
	struct position position = order_seek(order, series_rank(pool_at(order->pool, reference)));
	struct chunk *chunk = order->chunks.items[position.chunk];
	struct chunk *before = position.chunk ? order->chunks.items[position.chunk - 1] : nullptr;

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
		return nullptr;
	return series_at(order, order->chunks.items[position.chunk], position.slot);
}

void order_advance(const struct order *order, struct position *position)
{
	const struct chunk *chunk = order->chunks.items[position->chunk];

	if (++position->slot == chunk->count)
		*position = (struct position){ position->chunk + 1, 0 };
}
