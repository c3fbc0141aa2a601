/* A family's lines must stand together, but the names that share one, such as a.b and a_b, need not be neighbours in
 * the model. So a scrape first shows its plan every name. The plan keeps 8 bytes of a family's first name, and keeps
 * whole only the names of shared families, which are then written last. */
#pragma once

#include "daemon/model/model.h"
#include "daemon/output/prometheus_name.h"

/* Counts against its user's buffers. */
struct alias {
	struct alias *next, *prev;
	struct user *user;
	enum kind kind;
	char name[];
};

struct shared_family {
	struct alias *aliases;
	UT_hash_handle hh;
	char name[];
};

/* Hashes. Two families that agree in theirs only cost the second an alias. */
struct plan_slot {
	uint32_t family, name;
};

struct plan {
	const struct order *order;
	uint64_t insertions; /* the order's, when the plan began */
	bool refused;        /* a name, for lack of buffers */
	uint64_t seed;
	struct plan_slot *slots;
	size_t slot_count, used;
	struct shared_family *shared;
};

/* Makes room for this many names and some more. Returns 0 or -ENOMEM. */
int plan_init(struct plan *plan, const struct model *model, size_t series);
void plan_free(struct plan *plan);

/* Once for each name and kind. Returns 0, -EDQUOT if `user` cannot pay for it, -ENOBUFS if the plan is full, or
 * -ENOMEM. */
int plan_note(struct plan *plan, const char *name, enum kind kind, struct user *user);

/* Afterwards, again once for each. Returns 1 if the name has its family to itself, or -ENOMEM. Otherwise it returns 0,
 * and the name either is among `shared`, or came after the plan and is left to the next scrape. */
int plan_admit(struct plan *plan, const struct family *family, const char *name, enum kind kind, struct user *user);

/* Drops the first alias of the first shared family. Returns true if that family has no more. */
bool plan_drop_alias(struct plan *plan);
