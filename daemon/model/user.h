/* A user, and the limits on what users make the daemon hold. */
#pragma once

#include <sys/types.h>
#include <uthash.h>

#include "daemon/model/pool.h"

enum limit {
	LIMIT_SERIES,
	LIMIT_PROCESSES,
	LIMIT_CONNECTIONS,
	LIMIT_SEGMENTS,
	LIMIT_WATCHES,
	LIMIT_MEMORY, /* from here on, in bytes */
	LIMIT_BUFFERS,
	LIMIT_RECORDINGS,
	LIMITS,
};

/* What else can be lost, numbered on from the limits. */
enum loss {
	LOSS_NOTIFICATION = LIMITS,
	LOSS_SEGMENT,
	LOSS_UPDATES,
	LOSS_FINDINGS,
	LOSS_SPANS,
	LOSSES,
};

struct quota {
	uint64_t each[LIMITS], host[LIMITS], host_used[LIMITS];
};

struct shelf_use {
	uint64_t count, bytes;
};

struct user {
	uid_t uid;
	char name[64];
	struct model *model;
	uint64_t used[LIMITS], refused[LIMITS], bad_notifications;
	enum limit last_refused;
	bool last_refused_by_host;

	struct app *apps;
	struct watch *watches;
	struct finding *findings; /* oldest first */
	size_t finding_count;
	uint64_t dropped[LOSSES];    /* the latest finding about each that has no process */
	struct shelf_use reports[2]; /* ordinary and notable */
	uint64_t log_window, logged; /* how many of its findings went to the log lately */
	struct pool_shelves shelves;
	UT_hash_handle hh;
};

/* Which users a caller reaches. */
struct reach {
	uid_t uid;
	bool everyone;
};

static inline bool reaches(struct reach reach, const struct user *user)
{
	return reach.everyone || reach.uid == user->uid;
}

void quota_default(struct quota *quota);
void quota_set(struct quota *quota, enum limit limit, uint64_t each);
/* The name of a limit or of another loss. */
const char *limit_name(unsigned limit);

/* Finds or makes the user. NULL without memory. */
struct user *user_get(struct model *model, uid_t uid);

/* Whether a limit has room. If not, the refusal is counted. Returns 0 or -EDQUOT. */
int user_check(struct user *user, enum limit limit, uint64_t amount);
/* Takes the room, past the limit if need be. */
void user_charge(struct user *user, enum limit limit, uint64_t amount);
void user_give(struct user *user, enum limit limit, uint64_t amount);

/* Zeroed memory that counts against the user. `ret_pointer` is the address of a pointer. Returns 0, -EDQUOT or
 * -ENOMEM. */
int user_allocate(struct user *user, size_t size, void *ret_pointer);
/* The same past the limit, for what is small and bounded by something else. */
int user_allocate_anyway(struct user *user, size_t size, void *ret_pointer);
void user_free(struct user *user, void *memory, size_t size);

/* Says which limit refused the user last. Returns `to`. */
char *user_refusal(const struct user *user, char *to, size_t capacity);
