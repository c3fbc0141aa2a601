#include "daemon/model/query.h"

#include <errno.h>
#include <fnmatch.h>
#include <utlist.h>

#include "daemon/model/model.h"
#include "daemon/model/process.h"

#define LOOK_AHEAD 8
#define CACHE_LINE 64
#define FETCHED_BYTES (3 * CACHE_LINE) /* a common series, and what strlen() reads past its end */
#define SORTED_SHARES_MAX 4096

bool filter_user(const struct filter *filter, const struct user *user)
{
	return reaches(filter->reach, user) && (!filter->one_user || filter->uid == user->uid);
}

bool filter_app_name(const struct filter *filter, const char *app)
{
	return !filter->app[0] || strcmp(filter->app, app) == 0;
}

bool filter_app(const struct filter *filter, const struct user *user, const char *app)
{
	return filter_user(filter, user) && filter_app_name(filter, app);
}

bool filter_process(const struct filter *filter, uint64_t process)
{
	return process >= filter->first_process && (!filter->process || filter->process == process);
}

bool filter_name(const struct filter *filter, const char *name)
{
	return !filter->match[0] || strcmp(filter->match, name) == 0 ||
	       (!filter->literal && fnmatch(filter->match, name, 0) == 0);
}

static bool filter_series(const struct filter *filter, const struct series *series)
{
	return (!filter->kind || filter->kind == series->tally.kind) &&
	       filter_app(filter, series_app(series)->user, series_app(series)->name) &&
	       filter_name(filter, series->key);
}

static void row_merge_gauge(struct row *row, double value)
{
	row->shown.gauge = row->parts ? row->shown.gauge + value : value;
	if (!row->parts || value < row->min || __builtin_isnan(value))
		row->min = value;
	if (!row->parts || value > row->max || __builtin_isnan(value))
		row->max = value;
}

static int row_add(struct row *row, struct part part, bool totals)
{
	struct tally *tally = part_tally(part);
	const struct app *app = series_app(part.series);
	bool retired = part.share && part.share->source->retired;
	int r = 0;

	if (!(tally->flags & TALLY_PRESENT) || (retired && tally->kind == KIND_GAUGE))
		return 0;
	row->key = series_key(part.series);
	row->kind = tally->kind;
	row->app = !row->parts || (row->app && (row->app == app->name || !strcmp(row->app, app->name))) ? app->name
	                                                                                                : nullptr;
	row->user = !row->parts || row->user == app->user ? app->user : nullptr;
	row->unpaired |= (tally->flags & TALLY_UNPAIRED) != 0;

	if (row->kind == KIND_GAUGE)
		row_merge_gauge(row, tally->total.gauge);
	else
		r = cell_merge(row->kind, &row->shown, totals ? tally->total : tally_shown(tally, part_since(part)));
	if (r == 0 && !totals && kind_accumulates(row->kind)) {
		tally_turn(tally, app->user->model->period.number);
		r = cell_merge(row->kind, &row->last, tally->last);
	}
	if (row->kind == KIND_RESOURCE)
		balance_add(&row->live, part_balance(part));
	row->parts++;
	return r;
}

int row_merge(struct row *row, struct part part)
{
	return row_add(row, part, false);
}

void row_clear(struct row *row)
{
	cell_clear(row->kind, &row->shown);
	cell_clear(row->kind, &row->last);
	*row = (struct row){};
}

static struct rank cursor_rank(const struct cursor *cursor)
{
	return (struct rank){ { cursor->key, cursor->key_size }, cursor->app, cursor->uid };
}

bool cursor_has_passed(const struct cursor *cursor, struct rank rank)
{
	return cursor->done || (cursor->started && rank_compare(rank, cursor_rank(cursor)) < 0);
}

static void cursor_stop_at(struct cursor *cursor, const struct series *series)
{
	struct rank rank = series_rank(series);

	cursor->started = true;
	cursor->key_size = rank.key.size;
	cursor->uid = rank.uid;
	memcpy(cursor->key, rank.key.bytes, rank.key.size);
	memcpy(cursor->app, rank.app, strlen(rank.app) + 1);
}

void cursor_pass_name(struct cursor *cursor, const char *name, enum kind kind)
{
	static const struct labels none;

	cursor->started = true;
	cursor->key_size = key_build(cursor->key, kind + 1, name, strlen(name), &none).size;
	cursor->app[0] = '\0';
	cursor->uid = 0;
}

/* Series lie in the order they came in, so a walk by name would wait for memory at each. */
static void fetch_ahead(const struct order *order, struct position *ahead)
{
	const struct series *series = order_at(order, *ahead);

	if (!series)
		return;
	for (size_t offset = 0; offset < FETCHED_BYTES; offset += CACHE_LINE)
		__builtin_prefetch((const char *)series + offset);
	order_advance(order, ahead);
}

/* Each share of a series lies with its own process, so its list waits for memory at every step. Going through the
 * lists of several series side by side lets those waits overlap. */
static void fetch_shares(const struct order *order, struct position at)
{
	const struct share *lists[LOOK_AHEAD];
	size_t count = 0;

	for (const struct series *series; count < LOOK_AHEAD && (series = order_at(order, at));
	     order_advance(order, &at))
		lists[count++] = series->more->shares;
	for (bool more = true; more;) {
		more = false;
		for (size_t i = 0; i < count; i++) {
			if (!lists[i])
				continue;
			__builtin_prefetch(lists[i]);
			lists[i] = *(struct share *const volatile *)&lists[i]->next;
			more = true;
		}
	}
}

/* With `whole_keys`, a slice never ends among series of one key. */
static int cursor_walk(struct cursor *cursor, struct model *model, const struct filter *filter, size_t most,
                       bool whole_keys, int (*visit)(void *context, struct series *series), void *context)
{
	struct key prefix = { filter->match,
		              filter->literal ? strlen(filter->match) + 1 : strcspn(filter->match, "*?[\\") };
	struct rank from = cursor->started ? cursor_rank(cursor) : (struct rank){ prefix, "", 0 };
	struct position at = order_seek(&model->order, from), ahead = at;
	const struct series *before = nullptr;
	size_t seen = 0;
	int r = 0;

	cursor->enough = false;
	for (size_t i = 0; i < LOOK_AHEAD; i++)
		fetch_ahead(&model->order, &ahead);
	for (; r == 0; order_advance(&model->order, &at)) {
		struct series *series = order_at(&model->order, at);

		fetch_ahead(&model->order, &ahead);
		if (!series || (prefix.size && strncmp(series->key, prefix.bytes, prefix.size) != 0)) {
			cursor->done = true;
			break;
		}
		if ((seen++ >= most || cursor->enough) && before &&
		    !(whole_keys && !key_compare(series_key(before), series_key(series)))) {
			cursor_stop_at(cursor, series);
			break;
		}
		before = series;
		if (!filter_series(filter, series))
			continue;
		if (at.slot % LOOK_AHEAD == 0 && series->more->shares && !filter->shallow)
			fetch_shares(&model->order, at);
		r = visit(context, series);
		for (const struct share *share = series->more->shares; share && !filter->shallow; share = share->next)
			seen++;
	}
	return r;
}

int cursor_series(struct cursor *cursor, struct model *model, const struct filter *filter, size_t most,
                  int (*visit)(void *context, struct series *series), void *context)
{
	return cursor_walk(cursor, model, filter, most, false, visit, context);
}

struct grouper {
	const struct filter *filter;
	enum grouping by;
	const struct process *only; /* the filter's */
	row_visitor *visit;
	void *context;
	struct row row;
};

static void grouper_flush(struct grouper *grouper)
{
	if (grouper->row.parts)
		grouper->visit(grouper->context, &grouper->row);
	row_clear(&grouper->row);
}

static int grouper_add(struct grouper *grouper, struct series *series, struct share *share)
{
	return row_add(&grouper->row, (struct part){ series, share }, grouper->filter->totals);
}

/* What an ended process has not folded yet counts as retained. */
static uint64_t share_owner(const struct share *share)
{
	const struct process *process = share->source->process;

	return process->state == PROCESS_RUNNING ? process->entry.id : 0;
}

static int share_compare(const struct share *a, const struct share *b)
{
	return (share_owner(a) > share_owner(b)) - (share_owner(a) < share_owner(b));
}

static int group_share(struct grouper *grouper, struct share *share)
{
	uint64_t owner = share_owner(share);

	if (!filter_process(grouper->filter, owner))
		return 0;
	if (grouper->row.process != owner)
		grouper_flush(grouper);
	grouper->row.process = owner;
	grouper->row.pid = share->source->process->pid;
	return grouper_add(grouper, share->series, share);
}

/* A process that called exec has a share for each of its programs. */
static int group_by_process(struct grouper *grouper, struct series *series)
{
	int r = filter_process(grouper->filter, 0) ? grouper_add(grouper, series, nullptr) : 0;

	if (grouper->only) {
		for (struct source *source = grouper->only->sources; source && r == 0; source = source->next) {
			struct share *share = series->more->shares ? share_find(series, source) : nullptr;

			r = share ? group_share(grouper, share) : 0;
		}
		return r;
	}
	DL_SORT(series->more->shares, share_compare);
	for (struct share *share = series->more->shares; share && r == 0; share = share->next)
		r = group_share(grouper, share);
	return r;
}

static int group_series(void *context, struct series *series)
{
	struct grouper *grouper = context;

	if (grouper->by != BY_NAME || (grouper->row.parts && key_compare(grouper->row.key, series_key(series))))
		grouper_flush(grouper);
	if (grouper->by == BY_PROCESS)
		return group_by_process(grouper, series);

	int r = grouper_add(grouper, series, nullptr);

	for (struct share *share = series->more->shares; share && r == 0; share = share->next)
		r = grouper_add(grouper, series, share);
	return r;
}

static void gather_shares(const struct cursor *cursor, const struct filter *filter, const struct list *shares,
                          struct list *gathered)
{
	for (size_t i = 0; i < shares->count; i++) {
		struct series *series = ((const struct share *)shares->items[i])->series;

		if (filter_series(filter, series) && !cursor_has_passed(cursor, series_rank(series)))
			list_put(gathered, series);
	}
}

/* Lists the series ahead of the cursor that the filter's processes have a share in. False if they are too many. */
static bool gather_series(const struct cursor *cursor, const struct model *model, const struct filter *filter,
                          struct list *gathered)
{
	uint64_t id = greatest(filter->process, filter->first_process) - 1;
	size_t count = 0;

	for (const struct process *process;
	     (process = roster_after(&model->processes, id)) && filter_process(filter, id = process->entry.id);) {
		for (const struct source *source = process->sources; source; source = source->next) {
			size_t more = source->resources.count + source->others.count;

			if ((count += more) > SORTED_SHARES_MAX || list_reserve(gathered, more) < 0)
				return false;
			gather_shares(cursor, filter, &source->resources, gathered);
			gather_shares(cursor, filter, &source->others, gathered);
		}
	}
	return true;
}

static int group_gathered(struct cursor *cursor, struct grouper *grouper, struct list *gathered)
{
	int r = 0;

	if (gathered->count)
		qsort(gathered->items, gathered->count, sizeof(void *), series_compare);
	cursor->enough = false;
	for (size_t i = 0; i < gathered->count && r == 0; i++) {
		if (i && gathered->items[i] == gathered->items[i - 1])
			continue;
		if (cursor->enough) {
			cursor_stop_at(cursor, gathered->items[i]);
			return 0;
		}
		r = group_series(grouper, gathered->items[i]);
	}
	cursor->done = true;
	return r;
}

int cursor_rows(struct cursor *cursor, struct model *model, const struct filter *filter, enum grouping by, size_t most,
                row_visitor *visit, void *context)
{
	AUTO(list_free) struct list gathered = {};
	struct grouper grouper = { .filter = filter,
		                   .by = by,
		                   .only = filter->process ? process_running(model, filter->process) : nullptr,
		                   .visit = visit,
		                   .context = context };

	/* A few processes on a large model cost what they hold. */
	cursor->crowded =
		cursor->crowded || filter_process(filter, 0) || !gather_series(cursor, model, filter, &gathered);

	int r = cursor->crowded ? cursor_walk(cursor, model, filter, most, by == BY_NAME, group_series, &grouper)
	                        : group_gathered(cursor, &grouper, &gathered);

	if (r < 0)
		grouper.row.parts = 0;
	grouper_flush(&grouper);
	return r;
}
