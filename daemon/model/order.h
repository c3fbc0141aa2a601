/* Every series, sorted by key, app and user: an array of pool references, cut in chunks. */
#pragma once

#include <sys/types.h>

#include "daemon/model/pool.h"
#include "proto/key.h"

struct order {
	const struct pool *pool;
	struct list chunks;
	uint64_t insertions;
};

/* What series are sorted by. */
struct rank {
	struct key key;
	const char *app;
	uid_t uid;
};

int rank_compare(struct rank a, struct rank b);
/* For qsort(), over pointers to series. */
int series_compare(const void *a, const void *b);

/* Good until the order changes. */
struct position {
	size_t chunk, slot;
};

/* Returns 0 or -ENOMEM. */
int order_insert(struct order *order, uint32_t reference);
void order_remove(struct order *order, uint32_t reference);

/* The position of the first series that does not come before `rank`. */
struct position order_seek(const struct order *order, struct rank rank);
/* The series there, or NULL at the end. */
struct series *order_at(const struct order *order, struct position position);
void order_advance(const struct order *order, struct position *position);
