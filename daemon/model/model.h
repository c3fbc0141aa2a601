/* All that the daemon knows. Nothing under daemon/model does I/O. */
#pragma once

#include "daemon/model/index.h"
#include "daemon/model/order.h"
#include "daemon/model/roster.h"
#include "daemon/model/user.h"

/* Times are CLOCK_BOOTTIME. */
struct period {
	uint32_t number;
	uint64_t length, began;
	uint64_t last_length; /* what the last whole period really took */
};

struct model {
	struct quota quota;
	bool restoring; /* what was accepted once is taken back in whatever the limits are now */
	uint64_t seed;
	uint64_t boot; /* differs after each start of the host */
	void (*name_user)(struct user *user);
	struct user *users;

	struct pool pool;
	struct index series, shares;
	struct order order;
	struct list dirty_series, dirty_shares;
	struct period period;

	struct roster processes, watches, findings, recordings;
	struct roster heartbeats; /* only its numbers and its dirty list: each process lists its own */
	uint64_t last_source, last_chunk, revision;
};

/* Completes a model whose quota, seed, boot, name_user and period length are set. */
void model_init(struct model *model, uint64_t now);
void model_free(struct model *model);

/* Passes over the periods that have ended by now. For when every update comes with its own time, as a push does. */
void period_follow(struct period *period, uint64_t now);
/* Ends the period at this very moment. For when segments have just been read. */
void period_end(struct period *period, uint64_t now);

/* Makes room to touch this many parts. Returns 0 or -ENOMEM. */
int model_reserve_dirty(struct model *model, size_t more);
size_t model_dirty_parts(const struct model *model);
bool model_dirty_entries(const struct model *model);
/* Once the store has everything: marks it clean, and frees what was only waiting for that. */
void model_settle(struct model *model);
