#include "daemon/model/query.h"

#include <errno.h>
#include <fnmatch.h>
#include <utlist.h>

#include "daemon/model/model.h"
#include "daemon/model/process.h"

#define LOOK_AHEAD 8
#define CACHE_LINE 64
#define FETCHED_BYTES (3 * CACHE_LINE) /* a common series, and what strlen() reads past its end */

bool filter_user(const struct filter *filter, const struct user *user)
{
	return reaches(filter->reach, user) && (!filter->one_user || filter->uid == user->uid);
}

bool filter_app(const struct filter *filter, const struct user *user, const char *app)
{
	return filter_user(filter, user) && (!filter->app[0] || strcmp(filter->app, app) == 0);
}

bool filter_name(const struct filter *filter, const char *name)
{
	return !filter->match[0] || strcmp(filter->match, name) == 0 ||
	       (!filter->literal && fnmatch(filter->match, name, 0) == 0);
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
	row->app =
		!row->parts || (row->app && (row->app == app->name || !strcmp(row->app, app->name))) ? app->name : NULL;
	row->user = !row->parts || row->user == app->user ? app->user : NULL;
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
	*row = (struct row){ 0 };
}

static struct position cursor_position(struct cursor *cursor, const struct model *model, struct key prefix)
{
	if (!cursor->started)
		return order_seek(&model->order, (struct rank){ prefix, "", 0 });
	return order_seek(&model->order, (struct rank){ { cursor->key, cursor->key_size }, cursor->app, cursor->uid });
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

/* With `whole_keys`, a slice never ends among series of one key. */
static int cursor_walk(struct cursor *cursor, struct model *model, const struct filter *filter, size_t most,
                       bool whole_keys, int (*visit)(void *context, struct series *series), void *context)
{
	struct key prefix = { filter->match,
		              filter->literal ? strlen(filter->match) + 1 : strcspn(filter->match, "*?[\\") };
	struct position at = cursor_position(cursor, model, prefix), ahead = at;
	const struct series *before = NULL;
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
		if ((!filter->kind || filter->kind == series->tally.kind) &&
		    filter_app(filter, series_app(series)->user, series_app(series)->name) &&
		    filter_name(filter, series->key))
			r = visit(context, series);
		for (const struct share *share = series->more->shares; share; share = share->next)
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

static int share_compare(const struct share *a, const struct share *b)
{
	uint64_t first = a->source->process->entry.id, second = b->source->process->entry.id;

	return (first > second) - (first < second);
}

static int group_by_process(struct grouper *grouper, struct series *series)
{
	struct share *share;
	int r = grouper->filter->process ? 0 : grouper_add(grouper, series, NULL);

	/* A process that called exec has a share for each of its programs. */
	if (!grouper->filter->process)
		DL_SORT(series->more->shares, share_compare);
	DL_FOREACH(series->more->shares, share) {
		const struct process *process = share->source->process;

		if (r < 0 || process->state != PROCESS_RUNNING ||
		    (grouper->filter->process && grouper->filter->process != process->entry.id))
			continue;
		if (grouper->row.process != process->entry.id)
			grouper_flush(grouper);
		grouper->row.process = process->entry.id;
		grouper->row.pid = process->pid;
		r = grouper_add(grouper, series, share);
	}
	return r;
}

static int group_series(void *context, struct series *series)
{
	struct grouper *grouper = context;

	if (grouper->by != BY_NAME || (grouper->row.parts && key_compare(grouper->row.key, series_key(series))))
		grouper_flush(grouper);
	if (grouper->by == BY_PROCESS)
		return group_by_process(grouper, series);

	int r = grouper_add(grouper, series, NULL);

	for (struct share *share = series->more->shares; share && r == 0; share = share->next)
		r = grouper_add(grouper, series, share);
	return r;
}

int cursor_rows(struct cursor *cursor, struct model *model, const struct filter *filter, enum grouping by, size_t most,
                row_visitor *visit, void *context)
{
	struct grouper grouper = { .filter = filter, .by = by, .visit = visit, .context = context };
	int r = cursor_walk(cursor, model, filter, most, by == BY_NAME, group_series, &grouper);

	if (r < 0)
		grouper.row.parts = 0;
	grouper_flush(&grouper);
	return r;
}
