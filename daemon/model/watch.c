#include "daemon/model/watch.h"

#include "daemon/model/model.h"
#include "daemon/model/process.h"

static size_t watch_size(const char *name)
{
	return sizeof(struct watch) + strlen(name) + 1;
}

static struct watch **watch_table(const struct watch *watch)
{
	return watch->process ? &watch->process->watches : &watch->entry.user->watches;
}

int watch_new(struct user *user, struct process *process, const char *app, const char *name, struct watch **ret_watch)
{
	struct watch *watch;
	int r = user_allocate(user, watch_size(name), &watch);

	if (r < 0)
		return r;
	watch->entry.user = user;
	watch->process = process;
	memcpy(watch->name, name, strlen(name));
	r = app_get(user, app, &watch->app);
	if (r < 0) {
		watch_free(watch);
		return r;
	}
	*ret_watch = watch;
	return 0;
}

void watch_free(struct watch *watch)
{
	app_put(watch->app);
	user_free(watch->entry.user, watch, watch_size(watch->name));
}

struct watch *watch_find(const struct user *user, const struct process *process, const char *name)
{
	struct watch *table = process ? process->watches : user->watches, *watch;

	HASH_FIND_STR(table, name, watch);
	return watch;
}

int watch_enter(struct watch *watch)
{
	struct user *user = watch->entry.user;
	struct watch **table = watch_table(watch);
	int r = watch->entry.removed ? 0 : user_check(user, LIMIT_WATCHES, 1);

	if (r == 0)
		r = roster_add(&user->model->watches, &watch->entry);
	if (r < 0)
		return r;
	user_charge(user, LIMIT_WATCHES, 1);
	HASH_ADD_STR(*table, name, watch);
	return 0;
}

void watch_leave(struct watch *watch)
{
	struct watch **table = watch_table(watch);

	HASH_DEL(*table, watch);
	user_give(watch->entry.user, LIMIT_WATCHES, 1);
	roster_remove(&watch->entry.user->model->watches, &watch->entry);
}
