/* Processes, watches or findings: numbered in the order they came, with a list of those that the store lacks. */
#pragma once

#include "daemon/model/list.h"

/* The first member of whatever a roster holds. */
struct entry {
	uint64_t id;
	struct user *user;
	struct entry *next_dirty, *prev_dirty;
	bool removed; /* no longer listed; freed once the store knows */
};

struct roster {
	struct list entries;
	struct entry *dirty;
	uint64_t last_id;
};

/* Numbers the entry, unless it has an id. Returns 0 or -ENOMEM. */
int roster_add(struct roster *roster, struct entry *entry);
void roster_touch(struct roster *roster, struct entry *entry);
void roster_remove(struct roster *roster, struct entry *entry);

/* The entry with this id, and the one with the next higher id. NULL if there is none. */
void *roster_find(const struct roster *roster, uint64_t id);
void *roster_after(const struct roster *roster, uint64_t id);

/* Takes the oldest entry off the dirty list, or returns NULL. */
void *roster_pop_dirty(struct roster *roster);
