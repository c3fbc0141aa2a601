#include "daemon/output/prometheus_plan.h"

#include <errno.h>
#include <sys/mman.h>
#include <utlist.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#define SLOTS_LEAST 1024

int plan_init(struct plan *plan, const struct model *model, size_t series)
{
	size_t count = SLOTS_LEAST + 2 * series;
	/* Most series share their names, so most pages stay untouched. calloc() would clear them all, and keep them. */
	void *slots =
		mmap(nullptr, count * sizeof(*plan->slots), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (slots == MAP_FAILED)
		return -ENOMEM;
	*plan = (struct plan){ .order = &model->order,
		               .insertions = model->order.insertions,
		               .seed = model->seed,
		               .slots = slots,
		               .slot_count = count };
	return 0;
}

void plan_free(struct plan *plan)
{
	while (plan->shared)
		plan_drop_alias(plan);
	if (plan->slots)
		munmap(plan->slots, plan->slot_count * sizeof(*plan->slots));
	*plan = (struct plan){};
}

/* The family's slot, or the free one that it would get. `ret_mark` is what the slot holds if this name came first. */
static struct plan_slot *find_slot(const struct plan *plan, const struct family *family, const char *name,
                                   struct plan_slot *ret_mark)
{
	uint64_t hash = XXH3_64bits_withSeed(family->text, family->size, plan->seed);

	ret_mark->family = (uint32_t)(hash >> 32) | 1;
	ret_mark->name = (uint32_t)XXH3_64bits_withSeed(name, strlen(name), hash);
	for (size_t at = (uint32_t)hash * plan->slot_count >> 32;; at = at + 1 < plan->slot_count ? at + 1 : 0) {
		struct plan_slot *slot = &plan->slots[at];

		if (!slot->family || slot->family == ret_mark->family)
			return slot;
	}
}

static struct shared_family *find_shared(const struct plan *plan, const struct family *family)
{
	struct shared_family *shared = nullptr;

	if (plan->shared)
		HASH_FIND_BYHASHVALUE(hh, plan->shared, family->text, family->size,
		                      (unsigned)XXH3_64bits_withSeed(family->text, family->size, plan->seed), shared);
	return shared;
}

/* With room for a family of its own. */
static size_t alias_weight(const char *name)
{
	return sizeof(struct alias) + sizeof(struct shared_family) + 3 * strlen(name);
}

static int add_alias(struct plan *plan, const struct family *family, const char *name, enum kind kind,
                     struct user *user)
{
	struct shared_family *shared = find_shared(plan, family);
	struct alias *alias = calloc(1, sizeof(*alias) + strlen(name) + 1);

	if (alias && !shared && (shared = calloc(1, sizeof(*shared) + family->size + 1))) {
		memcpy(shared->name, family->text, family->size);
		HASH_ADD_KEYPTR_BYHASHVALUE(hh, plan->shared, shared->name, family->size,
		                            (unsigned)XXH3_64bits_withSeed(family->text, family->size, plan->seed),
		                            shared);
	}
	if (!alias || !shared) {
		free(alias);
		return -ENOMEM;
	}
	alias->user = user;
	alias->kind = kind;
	memcpy(alias->name, name, strlen(name) + 1);
	DL_APPEND(shared->aliases, alias);
	user_charge(user, LIMIT_BUFFERS, alias_weight(name));
	return 0;
}

int plan_note(struct plan *plan, const char *name, enum kind kind, struct user *user)
{
	struct family family;
	struct plan_slot mark;

	if (plan->used > plan->slot_count / 8 * 7)
		return -ENOBUFS;
	family_of(&family, name, kind);

	struct plan_slot *slot = find_slot(plan, &family, name, &mark);

	if (!slot->family) {
		*slot = mark;
		plan->used++;
		return 0;
	}

	int r = user_check(user, LIMIT_BUFFERS, alias_weight(name));

	plan->refused |= r < 0;
	return r < 0 ? r : add_alias(plan, &family, name, kind, user);
}

int plan_admit(struct plan *plan, const struct family *family, const char *name, enum kind kind, struct user *user)
{
	bool shared = find_shared(plan, family);
	struct plan_slot mark;

	/* While the plan knows every name there is, this saves a cache miss. */
	if (!shared && !plan->refused && plan->insertions == plan->order->insertions)
		return 1;

	const struct plan_slot *slot = find_slot(plan, family, name, &mark);

	if (!slot->family || slot->name != mark.name)
		return 0;
	return shared ? add_alias(plan, family, name, kind, user) : 1;
}

bool plan_drop_alias(struct plan *plan)
{
	struct shared_family *shared = plan->shared;
	struct alias *alias = shared->aliases;

	user_give(alias->user, LIMIT_BUFFERS, alias_weight(alias->name));
	DL_DELETE(shared->aliases, alias);
	free(alias);
	if (shared->aliases)
		return false;
	HASH_DEL(plan->shared, shared);
	free(shared);
	return true;
}
