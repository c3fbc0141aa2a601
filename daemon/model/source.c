#include "daemon/model/source.h"

#include <errno.h>
#include <utlist.h>

#include "daemon/model/model.h"
#include "daemon/model/process.h"

struct source *source_find(const struct process *process, uint64_t segment_id)
{
	struct source *source;

	LL_SEARCH_SCALAR(process->sources, source, segment_id, segment_id);
	return source;
}

int source_get(struct process *process, const char *app, uint64_t segment_id, struct source **ret_source)
{
	struct user *user = process->entry.user;
	struct source *source;
	size_t count = 0;

	LL_FOREACH(process->sources, source) {
		count++;
		if (source->segment_id == segment_id && (segment_id || strcmp(source->app->name, app) == 0)) {
			*ret_source = source;
			return 0;
		}
	}

	int r = count < PROCESS_SOURCES_MAX ? user_allocate(user, sizeof(*source), &source) : -E2BIG;

	if (r < 0)
		return r;
	r = app_get(user, app, &source->app);
	if (r < 0) {
		user_free(user, source, sizeof(*source));
		return r;
	}
	source->id = ++user->model->last_source;
	source->process = process;
	source->segment_id = segment_id;
	LL_APPEND(process->sources, source);
	process_touch(process);
	*ret_source = source;
	return 0;
}

void source_free(struct source *source)
{
	struct user *user = source->app->user;

	list_free(&source->resources);
	list_free(&source->others);
	app_put(source->app);
	user_free(user, source, sizeof(*source));
}

static bool cell_changed(enum kind kind, union cell old, union cell new)
{
	if (kind == KIND_COUNTER)
		return new.counter > old.counter;
	if (kind == KIND_GAUGE)
		return new.counter != old.counter; /* by its bits, so that a NaN is itself */
	if (!cell_size(kind, old) || !cell_size(kind, new))
		return cell_size(kind, new);
	if (kind == KIND_TIMER)
		return new.timer->head.seen[PAIR_COUNT] > old.timer->head.seen[PAIR_COUNT];

	const struct resource_counts *a = &old.resource->counts, *b = &new.resource->counts;
	pair differences = (a->acquired ^ b->acquired) | (a->released ^ b->released);

	return differences[PAIR_COUNT] || differences[PAIR_SUM] || a->acquire_attempts != b->acquire_attempts ||
	       a->release_attempts != b->release_attempts;
}

/* The total is overwritten, not added to: a timer's gain only estimates its extremes. */
static void share_overwrite(struct share *share, union cell value)
{
	union cell *total = &share->tally.total;

	if (share->tally.kind == KIND_TIMER) {
		total->timer->head = (struct timer_head){};
		memset(total->timer->buckets, 0, (total->timer->end - total->timer->first) * sizeof(uint64_t));
		(void)cell_merge(KIND_TIMER, total, value);
	} else if (share->tally.kind == KIND_RESOURCE) {
		*total->resource = *value.resource;
	} else {
		*total = value;
	}
}

static int share_add_gain(struct share *share, union cell value, bool recent)
{
	enum kind kind = share->tally.kind;
	union cell gain = {};
	int r = cell_copy(kind, &gain, value);

	if (r < 0)
		return r;
	cell_subtract(kind, &gain, share->tally.total);
	if (recent)
		(void)cell_merge(kind, &share->tally.current, gain);
	if (share->tally.flags & TALLY_RESET)
		(void)cell_merge(kind, &share->since, gain);
	cell_clear(kind, &gain);
	return 0;
}

int share_observe(struct share *share, union cell value, bool recent)
{
	struct part part = { share->series, share };
	bool changed = cell_changed(share->tally.kind, share->tally.total, value);

	if (!changed && (share->tally.flags & TALLY_PRESENT))
		return 0;

	int r = model_reserve_dirty(share->source->app->user->model, 1);

	if (r == 0)
		r = part_reserve(part, value);
	if (r == 0 && changed && kind_accumulates(share->tally.kind))
		r = share_add_gain(share, value, recent);
	if (r < 0)
		return r;
	if (changed)
		share_overwrite(share, value);
	share->tally.flags |= TALLY_PRESENT;
	part_touch(part);
	return 0;
}

struct holdings share_holdings(struct share *share)
{
	struct holdings holdings = {};
	bool passed = false;

	for (struct source *source = share->source->process->sources; source; source = source->next) {
		const struct share *sibling = source == share->source ? share : share_find(share->series, source);

		if (!sibling || source->retired)
			continue;
		if (passed)
			return (struct holdings){};
		passed = sibling == share;
		balance_add(&holdings.balance, resource_balance(sibling->tally.total.resource));
		holdings.inherited = count_add(holdings.inherited, sibling->holding->inherited);
		holdings.bequeathed = greatest(holdings.bequeathed, sibling->holding->bequeathed);
	}
	return passed ? holdings : (struct holdings){};
}

struct balance part_balance(struct part part)
{
	if (!part.share)
		return resource_balance(part.series->tally.total.resource);

	struct holdings holdings = share_holdings(part.share);
	struct balance balance = holdings.balance;

	if (!holdings.inherited || (part.share->tally.flags & TALLY_UNPAIRED))
		return balance;
	if (balance.count < 0)
		balance.count += (int64_t)least(holdings.inherited, (uint64_t)-balance.count);
	if (balance.bytes < 0 || !balance.count)
		balance.bytes = 0;
	return balance;
}

static int share_fold(struct share *share)
{
	struct part retained = { share->series, nullptr };
	struct tally *into = &share->series->tally;
	struct user *user = share->source->app->user;
	struct resource_cell *resource = into->kind == KIND_RESOURCE ? share->tally.total.resource : nullptr;
	size_t before = tally_weight(into->kind, into->total);

	if (resource)
		balance_add(&resource->settled, resource_balance(resource));

	int r = tally_merge(into, part_since(retained), &share->tally, &share->since, user->model->period.number);

	user_charge(user, LIMIT_MEMORY, tally_weight(into->kind, into->total) - before);
	if (r == 0)
		part_touch(retained);
	return r;
}

int source_fold_one(struct source *source)
{
	struct list *list = source->others.count ? &source->others : &source->resources;

	if (!list->count)
		return 0;

	struct share *share = list->items[list->count - 1];
	struct part part = { share->series, share };
	int r = model_reserve_dirty(source->app->user->model, 1);

	if (r == 0 && share->tally.kind != KIND_GAUGE && (share->tally.flags & TALLY_PRESENT))
		r = share_fold(share);
	if (r < 0)
		return r;
	list->count--;
	part_clear(part);
	part_touch(part);
	return 1;
}
