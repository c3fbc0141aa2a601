#include "daemon/model/user.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "daemon/model/model.h"
#include "proto/units.h"

#define HOST_SHARES 4 /* the host holds this many users at their limit */
#define MALLOC_OVERHEAD 16

static const struct {
	const char *name;
	uint64_t each;
} limits[LOSSES] = {
	[LIMIT_SERIES] = { "series", 1000000 },
	[LIMIT_PROCESSES] = { "processes", 4096 },
	[LIMIT_CONNECTIONS] = { "connections", 8192 },
	[LIMIT_SEGMENTS] = { "segments", 8192 },
	[LIMIT_WATCHES] = { "watches", 10000 },
	[LIMIT_MEMORY] = { "memory", 448 * MIB },
	[LIMIT_BUFFERS] = { "buffers", 64 * MIB },
	[LIMIT_RECORDINGS] = { "recordings", 256 * MIB },
	[LOSS_SPANS] = { "spans", 0 },
	[LOSS_NOTIFICATION] = { "notification", 0 },
	[LOSS_SEGMENT] = { "segment", 0 },
	[LOSS_UPDATES] = { "updates", 0 },
	[LOSS_FINDINGS] = { "findings", 0 },
};

void quota_set(struct quota *quota, enum limit limit, uint64_t each)
{
	quota->each[limit] = least(each, INT64_MAX / HOST_SHARES);
	quota->host[limit] = quota->each[limit] * HOST_SHARES;
}

void quota_default(struct quota *quota)
{
	for (enum limit limit = 0; limit < LIMITS; limit++)
		quota_set(quota, limit, limits[limit].each);
}

const char *limit_name(unsigned limit)
{
	return limits[limit].name;
}

struct user *user_get(struct model *model, uid_t uid)
{
	struct user *user;

	HASH_FIND(hh, model->users, &uid, sizeof(uid), user);
	if (user)
		return user;
	user = calloc(1, sizeof(*user));
	if (!user)
		return nullptr;
	user->uid = uid;
	user->model = model;
	model->name_user(user);
	HASH_ADD(hh, model->users, uid, sizeof(uid), user);
	return user;
}

int user_check(struct user *user, enum limit limit, uint64_t amount)
{
	const struct quota *quota = &user->model->quota;
	uint64_t wanted = user->used[limit] + amount, host = quota->host[limit];

	/* The host's last tenth is kept for those who ask for little. */
	if (wanted > quota->each[limit] / 32 + 1)
		host -= host / 10;
	else if (limit == LIMIT_BUFFERS)
		host = UINT64_MAX; /* others are charged for these after the fact, and may be past it for a moment */
	if (user->model->restoring || (wanted <= quota->each[limit] && quota->host_used[limit] + amount <= host))
		return 0;
	user->refused[limit]++;
	user->last_refused = limit;
	user->last_refused_by_host = wanted <= quota->each[limit];
	return -EDQUOT;
}

void user_charge(struct user *user, enum limit limit, uint64_t amount)
{
	user->used[limit] += amount;
	user->model->quota.host_used[limit] += amount;
}

void user_give(struct user *user, enum limit limit, uint64_t amount)
{
	user->used[limit] -= amount;
	user->model->quota.host_used[limit] -= amount;
}

int user_allocate(struct user *user, size_t size, void *ret_pointer)
{
	int r = user_check(user, LIMIT_MEMORY, size + MALLOC_OVERHEAD);

	return r < 0 ? r : user_allocate_anyway(user, size, ret_pointer);
}

int user_allocate_anyway(struct user *user, size_t size, void *ret_pointer)
{
	void *memory = calloc(1, size);

	if (!memory)
		return -ENOMEM;
	user_charge(user, LIMIT_MEMORY, size + MALLOC_OVERHEAD);
	*(void **)ret_pointer = memory;
	return 0;
}

void user_free(struct user *user, void *memory, size_t size)
{
	if (memory)
		user_give(user, LIMIT_MEMORY, size + MALLOC_OVERHEAD);
	free(memory);
}

char *user_refusal(const struct user *user, char *to, size_t capacity)
{
	const struct quota *quota = &user->model->quota;
	enum limit limit = user->last_refused;
	uint64_t most = user->last_refused_by_host ? quota->host[limit] : quota->each[limit];
	char amount[UNITS_TEXT_SIZE];

	if (limit >= LIMIT_MEMORY)
		bytes_format(amount, most);
	else
		snprintf(amount, sizeof(amount), "%" PRIu64, most);
	snprintf(to, capacity, "past the limit on %s (%s for %s)", limit_name(limit), amount,
	         user->last_refused_by_host ? "the host" : "each user");
	return to;
}
