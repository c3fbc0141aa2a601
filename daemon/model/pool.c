#include "daemon/model/pool.h"

#include <errno.h>
#include <string.h>
#include <utlist.h>

#include "daemon/model/user.h"

#define FINE_CLASSES 32 /* a grain apart; after these, four to each doubling */

struct slab {
	struct slab *next, *prev;
	struct user *user;
	uint32_t number;
	uint16_t class, used;
	uint16_t fresh, freed; /* in grains: the first that was never given out, and a chain of those given back */
};

static size_t class_grains(unsigned class)
{
	return class < FINE_CLASSES ? class + 1 : (size_t)(5 + class % 4) << (3 + (class - FINE_CLASSES) / 4);
}

static unsigned class_of(size_t size)
{
	size_t grains = (size + POOL_GRAIN - 1) / POOL_GRAIN;
	unsigned class = (unsigned)least(grains - 1, FINE_CLASSES);

	while (class_grains(class) < grains)
		class += 1;
	return class;
}

static bool slab_full(const struct slab *slab)
{
	return !slab->freed && slab->fresh + class_grains(slab->class) > POOL_GRAINS;
}

static int slab_new(struct pool *pool, struct user *user, unsigned class)
{
	while (pool->vacancy < pool->slabs.count && pool->slabs.items[pool->vacancy])
		pool->vacancy++;
	if (pool->vacancy > UINT32_MAX / POOL_GRAINS ||
	    (pool->vacancy == pool->slabs.count && list_append(&pool->slabs, nullptr) < 0))
		return -ENOMEM;

	struct slab *slab;
	int r = user_allocate(user, POOL_SLAB_SIZE, &slab);

	if (r < 0)
		return r;
	slab->user = user;
	slab->number = (uint32_t)pool->vacancy;
	slab->class = (uint16_t)class;
	slab->fresh = sizeof(*slab) / POOL_GRAIN;
	pool->slabs.items[slab->number] = slab;
	DL_PREPEND(user->shelves.open[class], slab);
	return 0;
}

int pool_allocate(struct pool *pool, struct user *user, size_t size, uint32_t *ret_reference)
{
	unsigned class = class_of(size);
	int r = user->shelves.open[class] ? 0 : slab_new(pool, user, class);

	if (r < 0)
		return r;

	struct slab *slab = user->shelves.open[class];
	uint32_t reference = slab->number * (uint32_t)POOL_GRAINS + (slab->freed ? slab->freed : slab->fresh);

	if (slab->freed)
		memcpy(&slab->freed, pool_at(pool, reference), sizeof(slab->freed));
	else
		slab->fresh += class_grains(class);
	slab->used++;
	if (slab_full(slab))
		DL_DELETE(user->shelves.open[class], slab);
	memset(pool_at(pool, reference), 0, size);
	*ret_reference = reference;
	return 0;
}

void pool_release(struct pool *pool, uint32_t reference)
{
	struct slab *slab = pool->slabs.items[reference / POOL_GRAINS];
	struct slab **open = &slab->user->shelves.open[slab->class];

	if (slab_full(slab))
		DL_PREPEND(*open, slab);
	memcpy(pool_at(pool, reference), &slab->freed, sizeof(slab->freed));
	slab->freed = reference % POOL_GRAINS;
	if (--slab->used)
		return;
	DL_DELETE(*open, slab);
	pool->slabs.items[slab->number] = nullptr;
	pool->vacancy = least(pool->vacancy, slab->number);
	user_free(slab->user, slab, POOL_SLAB_SIZE);
}
