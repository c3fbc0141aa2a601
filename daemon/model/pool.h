/* Memory for series and shares. An object has no header and is named by 32 bits, which is what keeps a counter small.
 * Each slab holds one size for one user, who pays for all of it. */
#pragma once

#include "daemon/model/list.h"

#define POOL_SLAB_SIZE (16 * KIB)
#define POOL_GRAIN 8
#define POOL_GRAINS (POOL_SLAB_SIZE / POOL_GRAIN)
#define POOL_CLASSES 56

struct user;

struct pool {
	struct list slabs; /* by number; NULL where one was freed */
	size_t vacancy;    /* no lower number is free */
};

/* A user's slabs that have room, by size. */
struct pool_shelves {
	struct slab *open[POOL_CLASSES];
};

/* Gives zeroed memory of up to 12 KiB. A reference is never 0. Returns 0, -EDQUOT or -ENOMEM. */
int pool_allocate(struct pool *pool, struct user *user, size_t size, uint32_t *ret_reference);
void pool_release(struct pool *pool, uint32_t reference);

static inline void *pool_at(const struct pool *pool, uint32_t reference)
{
	return (char *)pool->slabs.items[reference / POOL_GRAINS] + reference % POOL_GRAINS * POOL_GRAIN;
}
