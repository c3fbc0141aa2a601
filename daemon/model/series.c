#include "daemon/model/series.h"

#include <errno.h>
#include <utlist.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "daemon/model/model.h"
#include "daemon/model/source.h"

#define SLOTS_WEIGHT 20 /* of a series or a share in the indexes, the order and the lists */

static size_t app_size(const char *name)
{
	return sizeof(struct app) + strlen(name) + 1;
}

int app_get(struct user *user, const char *name, struct app **ret_app)
{
	struct app *app;

	HASH_FIND_STR(user->apps, name, app);
	if (!app) {
		int r = user_allocate(user, app_size(name), &app);

		if (r < 0)
			return r;
		app->more.app = app;
		app->user = user;
		app->seed = XXH3_64bits_withSeed(name, strlen(name), user->model->seed + user->uid);
		memcpy(app->name, name, strlen(name));
		HASH_ADD_STR(user->apps, name, app);
	}
	app->references++;
	*ret_app = app;
	return 0;
}

void app_put(struct app *app)
{
	if (!app || --app->references)
		return;
	HASH_DEL(app->user->apps, app);
	user_free(app->user, app, app_size(app->name));
}

struct series_name {
	const struct app *app;
	struct key key;
};

static uint64_t name_hash(struct series_name name)
{
	return XXH3_64bits_withSeed(name.key.bytes, name.key.size, name.app->seed);
}

static uint64_t series_hash(const void *series)
{
	return name_hash((struct series_name){ series_app(series), series_key(series) });
}

static bool series_matches(const void *object, const void *wanted)
{
	const struct series *series = object;
	const struct series_name *name = wanted;

	return series->tally.key_size == name->key.size && memcmp(series->key, name->key.bytes, name->key.size) == 0 &&
	       series_app(series) == name->app;
}

static uint64_t share_hash(const void *object)
{
	const struct share *share = object;
	const void *owners[] = { share->series, share->source };

	return XXH3_64bits(owners, sizeof(owners));
}

static bool share_matches(const void *object, const void *wanted)
{
	const struct share *a = object, *b = wanted;

	return a->series == b->series && a->source == b->source;
}

void series_indexes_init(struct model *model)
{
	model->series = (struct index){ .pool = &model->pool, .hash_of = series_hash };
	model->shares = (struct index){ .pool = &model->pool, .hash_of = share_hash };
	model->order = (struct order){ .pool = &model->pool };
}

static int series_enter(struct model *model, uint32_t reference)
{
	int r = index_insert(&model->series, reference);

	if (r < 0)
		return r;
	r = order_insert(&model->order, reference);
	if (r < 0)
		index_remove(&model->series, pool_at(&model->pool, reference));
	return r;
}

static int series_new(struct app *app, struct key key, struct series **ret_series)
{
	struct model *model = app->user->model;
	uint32_t reference;
	int r = user_check(app->user, LIMIT_SERIES, 1);

	if (r == 0)
		r = pool_allocate(&model->pool, app->user, sizeof(struct series) + key.size, &reference);
	if (r < 0)
		return r;

	struct series *series = pool_at(&model->pool, reference);

	series->tally.kind = (uint8_t)key_kind(key);
	series->tally.key_size = (uint16_t)key.size;
	series->more = &app->more;
	memcpy(series->key, key.bytes, key.size);
	r = series_enter(model, reference);
	if (r < 0) {
		pool_release(&model->pool, reference);
		return r;
	}
	app->references++;
	user_charge(app->user, LIMIT_SERIES, 1);
	user_charge(app->user, LIMIT_MEMORY, SLOTS_WEIGHT);
	*ret_series = series;
	return 0;
}

static void series_release(struct series *series)
{
	struct app *app = series_app(series);
	struct model *model = app->user->model;

	if (series->tally.flags & (TALLY_PRESENT | TALLY_DIRTY) || series->more->shares || series->more->pins)
		return;
	part_clear((struct part){ series, nullptr });

	uint32_t reference = index_remove(&model->series, series);

	order_remove(&model->order, reference);
	if (series->more != &app->more)
		user_free(app->user, series->more, sizeof(*series->more));
	pool_release(&model->pool, reference);
	user_give(app->user, LIMIT_SERIES, 1);
	user_give(app->user, LIMIT_MEMORY, SLOTS_WEIGHT);
	app_put(app);
}

int series_widen(struct series *series)
{
	struct app *app = series_app(series);
	int r = series->more == &app->more ? user_allocate_anyway(app->user, sizeof(*series->more), &series->more) : 0;

	series->more->app = app;
	return r;
}

void series_pin(struct series *series)
{
	series->more->pins++;
}

void series_unpin(struct series *series)
{
	series->more->pins--;
	series_release(series);
}

static int share_new(struct series *series, struct source *source, struct share **ret_share)
{
	struct user *user = source->app->user;
	struct model *model = user->model;
	struct list *list = source_list(source, series->tally.kind);
	uint32_t reference;
	int r = series_widen(series);

	if (r == 0)
		r = list_reserve(list, 1);
	if (r == 0)
		r = pool_allocate(&model->pool, user, sizeof(struct share), &reference);
	if (r < 0)
		return r;

	struct share *share = pool_at(&model->pool, reference);

	*share = (struct share){ .tally.kind = series->tally.kind, .series = series, .source = source };
	if (share->tally.kind == KIND_RESOURCE)
		r = user_allocate(user, sizeof(*share->holding), &share->holding);
	if (r == 0)
		r = index_insert(&model->shares, reference);
	if (r < 0) {
		user_free(user, share->holding, sizeof(*share->holding));
		pool_release(&model->pool, reference);
		return r;
	}
	list_put(list, share);
	DL_APPEND(series->more->shares, share);
	user_charge(user, LIMIT_MEMORY, SLOTS_WEIGHT);
	*ret_share = share;
	return 0;
}

/* Shares go in the reverse of the order they came in, so one that is still listed is the last. */
static void share_free(struct share *share)
{
	struct user *user = share->source->app->user;
	struct list *list = source_list(share->source, share->tally.kind);

	if (list->count && list->items[list->count - 1] == share)
		list->count--;
	part_clear((struct part){ share->series, share });
	DL_DELETE(share->series->more->shares, share);
	user_free(user, share->holding, sizeof(*share->holding));
	user_give(user, LIMIT_MEMORY, SLOTS_WEIGHT);
	pool_release(&user->model->pool, index_remove(&user->model->shares, share));
}

struct share *share_find(struct series *series, struct source *source)
{
	const struct model *model = source->app->user->model;
	struct share wanted = { .series = series, .source = source };
	uint32_t found = index_find(&model->shares, share_hash(&wanted), share_matches, &wanted);

	return found ? pool_at(&model->pool, found) : nullptr;
}

int part_get(struct app *app, struct source *source, struct key key, struct part *ret_part)
{
	struct model *model = app->user->model;
	struct series_name name = { app, key };
	uint32_t found = index_find(&model->series, name_hash(name), series_matches, &name);
	struct part part = { found ? pool_at(&model->pool, found) : nullptr, nullptr };
	int r = found ? 0 : series_new(app, key, &part.series);
	bool made = !found || source;

	if (r < 0)
		return r;
	if (source) {
		part.share = share_find(part.series, source);
		if (part.share)
			made = false;
		else
			r = share_new(part.series, source, &part.share);
	}
	if (r < 0) {
		series_release(part.series);
		return r;
	}
	*ret_part = part;
	return made;
}

void part_release(struct part part)
{
	if (part.share && (part.share->tally.flags & (TALLY_PRESENT | TALLY_DIRTY)))
		return;
	if (part.share)
		share_free(part.share);
	series_release(part.series);
}

static bool cell_covers(enum kind kind, union cell cell, union cell more)
{
	if (kind == KIND_TIMER && cell.timer && more.timer && more.timer->first < more.timer->end)
		return cell.timer->first <= more.timer->first && more.timer->end <= cell.timer->end;
	return cell_size(kind, cell) || !cell_size(kind, more);
}

int part_reserve(struct part part, union cell more)
{
	struct user *user = series_app(part.series)->user;
	struct tally *tally = part_tally(part);

	if (tally->kind == KIND_COUNTER || cell_covers(tally->kind, tally->total, more))
		return tally_reserve(tally, part_since(part), user->model->period.number, more);

	size_t before = tally_weight(tally->kind, tally->total);
	int r = user_check(user, LIMIT_MEMORY, tally_weight(tally->kind, more));

	if (r == 0)
		r = tally_reserve(tally, part_since(part), user->model->period.number, more);
	user_charge(user, LIMIT_MEMORY, tally_weight(tally->kind, tally->total) - before);
	return r;
}

void part_touch(struct part part)
{
	struct tally *tally = part_tally(part);
	struct model *model = series_app(part.series)->user->model;

	if (tally->flags & TALLY_DIRTY)
		return;
	tally->flags |= TALLY_DIRTY;
	if (part.share)
		list_put(&model->dirty_shares, part.share);
	else
		list_put(&model->dirty_series, part.series);
}

void part_clear(struct part part)
{
	struct tally *tally = part_tally(part);

	user_give(series_app(part.series)->user, LIMIT_MEMORY, tally_weight(tally->kind, tally->total));
	tally_clear(tally, part_since(part));
}

void part_replace(struct part part, struct tally *tally, union cell *since)
{
	struct tally *own = part_tally(part);

	part_clear(part);
	tally->key_size = own->key_size;
	*own = *tally;
	if (tally->flags & TALLY_RESET)
		*part_since(part) = *since;
	user_charge(series_app(part.series)->user, LIMIT_MEMORY, tally_weight(own->kind, own->total));
	*tally = (struct tally){ .kind = own->kind };
	*since = (union cell){};
}
