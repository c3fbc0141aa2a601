#include "daemon/model/index.h"

#include <errno.h>

#define LOOK_AHEAD 16
#define HASHED_OFFSET 40 /* about where series and shares have what is hashed */

static uint64_t hash_at(const struct index *index, uint32_t reference)
{
	return index->hash_of(pool_at(index->pool, reference));
}

static void shard_place(struct shard *shard, uint64_t hash, uint32_t reference)
{
	uint32_t slot = shard_home(shard, hash);

	while (shard->slots[slot].reference)
		slot = shard_next(shard, slot);
	shard->slots[slot] = (struct slot){ reference, hash_tag(hash) };
	shard->count++;
}

/* Leaves the shard three fifths full. */
static int shard_resize(const struct index *index, struct shard *shard)
{
	struct shard resized = { .capacity = shard->count / 3 * 5 + 10 };

	resized.slots = calloc(resized.capacity, sizeof(*resized.slots));
	if (!resized.slots)
		return -ENOMEM;
	for (uint32_t slot = 0; slot < shard->capacity; slot++) {
		uint32_t reference = shard->slots[slot].reference;
		uint32_t later = shard->slots[least(slot + LOOK_AHEAD, shard->capacity - 1)].reference;

		if (later)
			__builtin_prefetch((const char *)pool_at(index->pool, later) + HASHED_OFFSET);
		if (reference)
			shard_place(&resized, hash_at(index, reference), reference);
	}
	free(shard->slots);
	*shard = resized;
	return 0;
}

int index_insert(struct index *index, uint32_t reference)
{
	uint64_t hash = hash_at(index, reference);
	struct shard *shard = &index->shards[hash % INDEX_SHARDS];
	int r = shard->count >= shard->capacity / 5 * 4 ? shard_resize(index, shard) : 0;

	if (r == 0)
		shard_place(shard, hash, reference);
	return r;
}

uint32_t index_remove(struct index *index, const void *object)
{
	uint64_t hash = index->hash_of(object);
	struct shard *shard = &index->shards[hash % INDEX_SHARDS];
	uint32_t slot = shard_home(shard, hash);

	while (pool_at(index->pool, shard->slots[slot].reference) != object)
		slot = shard_next(shard, slot);

	uint32_t removed = shard->slots[slot].reference;

	/* A search stops at a gap, so whatever follows the new one is placed again. */
	for (uint32_t reference = removed; reference; reference = shard->slots[slot].reference) {
		shard->slots[slot].reference = 0;
		shard->count--;
		if (reference != removed)
			shard_place(shard, hash_at(index, reference), reference);
		slot = shard_next(shard, slot);
	}
	if (shard->count + 10 < shard->capacity / 8)
		(void)shard_resize(index, shard);
	return removed;
}
