/* A hash table of pool references, five bytes a slot. It is cut in shards, so that growing never takes long. */
#pragma once

#include "daemon/model/pool.h"

#define INDEX_SHARDS 256

/* `tag` is a byte of the hash, so that a search rarely waits for an object that it does not want. */
struct [[gnu::packed]] slot {
	uint32_t reference; /* 0 in a gap */
	uint8_t tag;
};

struct shard {
	struct slot *slots;
	uint32_t count, capacity;
};

struct index {
	const struct pool *pool;
	uint64_t (*hash_of)(const void *object);
	struct shard shards[INDEX_SHARDS];
};

static inline uint32_t shard_home(const struct shard *shard, uint64_t hash)
{
	return (uint32_t)(((hash >> 32) * shard->capacity) >> 32);
}

static inline uint8_t hash_tag(uint64_t hash)
{
	return (uint8_t)(hash / INDEX_SHARDS);
}

static inline uint32_t shard_next(const struct shard *shard, uint32_t slot)
{
	return slot + 1 == shard->capacity ? 0 : slot + 1;
}

/* The reference of the object that `matches` accepts, or 0. */
static inline uint32_t index_find(const struct index *index, uint64_t hash,
                                  bool (*matches)(const void *object, const void *wanted), const void *wanted)
{
	const struct shard *shard = &index->shards[hash % INDEX_SHARDS];

	if (!shard->count)
		return 0;
	for (uint32_t at = shard_home(shard, hash); shard->slots[at].reference; at = shard_next(shard, at)) {
		struct slot slot = shard->slots[at];

		if (slot.tag == hash_tag(hash) && matches(pool_at(index->pool, slot.reference), wanted))
			return slot.reference;
	}
	return 0;
}

/* Returns 0 or -ENOMEM. */
int index_insert(struct index *index, uint32_t reference);
/* Returns the reference of the object, which must be in the index. */
uint32_t index_remove(struct index *index, const void *object);
