/* The stages of a scrape that write users' series. */
#include <errno.h>

#include "daemon/output/prometheus.h"

#define SLICE 512
#define REPEATS_WORTH_A_SEEK 16
#define RESOURCE_NAMES_SIZE (64 * KIB)

/* Bounds are one nanosecond below each power of two from 1 us to 275 s. A timer's own buckets end just there, so the
 * counts are exact. */
#define FIRST_BOUND_BITS 10
#define LAST_BOUND_BITS 38

static const struct metric kinds[] = {
	[KIND_COUNTER] = { nullptr, "counter", "A statd counter." },
	[KIND_GAUGE] = { nullptr, "gauge", "A statd gauge." },
	[KIND_TIMER] = { nullptr, "histogram", "A statd timer." },
};

static const struct metric resource_metrics[] = {
	{ "statd_resource_acquire_attempts_total", "counter", "Attempts to acquire a resource." },
	{ "statd_resource_acquired_total", "counter", "Acquisitions of a resource." },
	{ "statd_resource_acquired_bytes_total", "counter", "Bytes acquired of a resource." },
	{ "statd_resource_release_attempts_total", "counter", "Attempts to release a resource." },
	{ "statd_resource_released_total", "counter", "Releases of a resource." },
	{ "statd_resource_released_bytes_total", "counter", "Bytes released of a resource." },
	{ "statd_resource_live", "gauge", "How many of a resource the running processes hold." },
	{ "statd_resource_live_bytes", "gauge", "Bytes of a resource that the running processes hold." },
};

static bool is_in_hand(const struct scrape *scrape, const char *name, enum kind kind)
{
	return scrape->kind == kind && strcmp(scrape->name, name) == 0;
}

static void take_in_hand(struct scrape *scrape, const char *name, enum kind kind)
{
	memcpy(scrape->name, name, strlen(name) + 1);
	scrape->kind = kind;
	scrape->repeats = 0;
	scrape->app = nullptr;
}

static int note_series(void *context, struct series *series)
{
	struct scrape *scrape = context;
	enum kind kind = series->tally.kind;

	if (is_in_hand(scrape, series->key, kind)) {
		scrape->cursor.enough = ++scrape->repeats >= REPEATS_WORTH_A_SEEK;
		return 0;
	}

	int r = kind == KIND_RESOURCE ? 0 : plan_note(&scrape->plan, series->key, kind, series_app(series)->user);

	if (kind == KIND_RESOURCE && scrape->resources.size < RESOURCE_NAMES_SIZE)
		buffer_put(&scrape->resources, series->key, strlen(series->key) + 1);
	if (r == 0)
		take_in_hand(scrape, series->key, kind);
	/* The next user who has this name may be able to pay for it. */
	return r == -EDQUOT ? 0 : r;
}

static size_t series_in_reach(const struct scrape *scrape)
{
	size_t count = 0;

	for (const struct user *user = scrape->manager->model.users; user; user = user->hh.next)
		count += filter_user(&scrape->filter, user) ? user->used[LIMIT_SERIES] : 0;
	return count;
}

int scrape_plan(struct scrape *scrape)
{
	struct model *model = &scrape->manager->model;
	int r = scrape->plan.slots ? 0 : plan_init(&scrape->plan, model, series_in_reach(scrape));

	scrape->filter.shallow = true;
	if (r == 0)
		r = cursor_series(&scrape->cursor, model, &scrape->filter, SLICE, note_series, scrape);
	scrape->filter.shallow = false;
	if (scrape->cursor.enough)
		cursor_pass_name(&scrape->cursor, scrape->name, scrape->kind);
	if (r != -ENOBUFS)
		return r < 0 ? r : !scrape->cursor.done;
	/* The model has outgrown the plan meanwhile. */
	plan_free(&scrape->plan);
	scrape->resources.size = 0;
	scrape_next_row(scrape);
	return 1;
}

static void put_histogram(struct page *page, const struct timer_cell *timer)
{
	static const struct timer_cell empty;

	timer = timer ? timer : &empty;

	uint64_t count = timer->head.seen[PAIR_COUNT], below = 0;
	unsigned bucket = timer->first;

	for (unsigned bits = FIRST_BOUND_BITS; bits <= LAST_BOUND_BITS; bits++) {
		uint64_t bound = (UINT64_C(1) << bits) - 1;

		for (; bucket < timer->end && bucket <= timer_bucket(bound); bucket++)
			below = count_add(below, timer->buckets[bucket - timer->first]);
		/* An observation in progress is in its bucket before it is counted. */
		sample_bucket(page, bound, least(below, count));
	}
	sample_bucket(page, UINT64_MAX, count);
	sample_seconds(page, "_sum", timer->head.seen[PAIR_SUM]);
	sample_count(page, "_count", count);
}

static void label_row(struct scrape *scrape, const struct row *row, const char *name_label)
{
	struct buffer *labels = &scrape->page.labels;

	if (row->app != scrape->app) {
		page_label_owner(&scrape->page, row->app, row->user);
		if (name_label)
			put_label(labels, name_label, row->key.bytes);
		scrape->app = row->app;
		scrape->common = labels->size;
	}
	labels->size = scrape->common;
	put_user_labels(labels, row->key);
	scrape->cursor.enough = scrape->page.text.size >= SCRAPE_PIECE;
}

static void put_row(void *context, const struct row *row)
{
	struct scrape *scrape = context;

	label_row(scrape, row, scrape->family.renamed ? "statd_name" : nullptr);
	if (row->kind == KIND_COUNTER)
		sample_count(&scrape->page, "", row->shown.counter);
	else if (row->kind == KIND_GAUGE)
		sample_real(&scrape->page, row->shown.gauge);
	else
		put_histogram(&scrape->page, row->shown.timer);
}

static void begin_family(struct scrape *scrape, enum kind kind)
{
	page_begin(&scrape->page, (struct metric){ scrape->family.text, kinds[kind].type, kinds[kind].help });
}

static void put_row_if_admitted(void *context, const struct row *row)
{
	struct scrape *scrape = context;

	if (row->kind == KIND_RESOURCE)
		return;
	if (!is_in_hand(scrape, row->key.bytes, row->kind)) {
		take_in_hand(scrape, row->key.bytes, row->kind);
		family_of(&scrape->family, scrape->name, row->kind);
		begin_family(scrape, row->kind);

		int r = plan_admit(&scrape->plan, &scrape->family, scrape->name, row->kind, (struct user *)row->user);

		scrape->admitted = r > 0;
		scrape->failed |= r < 0;
	}
	if (scrape->admitted)
		put_row(scrape, row);
}

static int put_rows(struct scrape *scrape, const struct filter *filter, row_visitor *visit)
{
	scrape->app = nullptr; /* it may be gone since the last slice */

	int r = cursor_rows(&scrape->cursor, &scrape->manager->model, filter, BY_APP, SLICE, visit, scrape);

	return r < 0 ? r : !scrape->cursor.done;
}

int scrape_series(struct scrape *scrape)
{
	return put_rows(scrape, &scrape->filter, put_row_if_admitted);
}

/* `name` is NULL for all that the filter selects. */
static int put_rows_of(struct scrape *scrape, const char *name, enum kind kind, row_visitor *visit)
{
	struct filter narrowed = scrape->filter;

	narrowed.kind = kind;
	narrowed.literal = name;
	if (name)
		memcpy(narrowed.match, name, strlen(name) + 1);
	return put_rows(scrape, &narrowed, visit);
}

int scrape_shared(struct scrape *scrape)
{
	if (!scrape->plan.shared)
		return 0;

	const struct alias *alias = scrape->plan.shared->aliases;

	family_of(&scrape->family, alias->name, alias->kind);
	if (!scrape->begun)
		begin_family(scrape, alias->kind);
	scrape->begun = true;

	int r = put_rows_of(scrape, alias->name, alias->kind, put_row);

	if (r != 0)
		return r;
	scrape_next_row(scrape);
	scrape->begun = !plan_drop_alias(&scrape->plan);
	return 1;
}

static void put_resource(void *context, const struct row *row)
{
	struct scrape *scrape = context;
	struct resource_counts counts = row->shown.resource ? row->shown.resource->counts : (struct resource_counts){};
	const int64_t figures[LENGTH(resource_metrics)] = {
		(int64_t)counts.acquire_attempts,
		(int64_t)counts.acquired[PAIR_COUNT],
		(int64_t)counts.acquired[PAIR_SUM],
		(int64_t)counts.release_attempts,
		(int64_t)counts.released[PAIR_COUNT],
		(int64_t)counts.released[PAIR_SUM],
		row->live.count,
		row->live.bytes,
	};

	if (!is_in_hand(scrape, row->key.bytes, row->kind))
		take_in_hand(scrape, row->key.bytes, row->kind);
	label_row(scrape, row, "resource");
	sample_integer(&scrape->page, figures[scrape->table_row]);
}

/* Each family takes a pass. It goes straight to the names that the plan met, unless those were too many to keep. */
int scrape_resources(struct scrape *scrape)
{
	const struct buffer *names = &scrape->resources;

	if (!names->size || scrape->table_row == LENGTH(resource_metrics))
		return 0;
	if (!scrape->begun) {
		page_begin(&scrape->page, resource_metrics[scrape->table_row]);
		scrape->resource = 0;
	}
	scrape->begun = true;

	const char *name = names->size < RESOURCE_NAMES_SIZE ? names->bytes + scrape->resource : nullptr;
	int r = put_rows_of(scrape, name, KIND_RESOURCE, put_resource);

	if (r != 0)
		return r;
	if (name && (scrape->resource += strlen(name) + 1) < names->size)
		scrape->cursor.started = scrape->cursor.done = false;
	else
		scrape_next_row(scrape);
	return 1;
}
