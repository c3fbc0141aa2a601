/* The log of series. A commit appends one record with an image of each part that changed; the last image wins.
 *
 *   record  = (owner image*)* checksum       the checksum is XXH3 of all before it, as 8 bytes, lowest first
 *   owner   = 0 uid process source text      process and source are 0 for what the daemon retains; text is the app
 *   image   = text flags [cell [cell]]       text is the key; a total if present, and a `since` if reset
 *   text    = size bytes
 *
 * Numbers are as in varint.h. */
#include <endian.h>
#include <errno.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "daemon/model/varint.h"
#include "daemon/store/database.h"

#define RECORD_BYTES (256 * KIB) /* a larger commit is cut in several records */
#define RECORD_KEPT (16 * KIB)
#define IMAGE_BYTES_MAX (32 * KIB) /* an owner, the longest key, and two timers that use every bucket */
#define ROW_OVERHEAD 24

static void put_number(struct buffer *out, uint64_t number)
{
	char bytes[VARINT_BYTES_MAX];

	buffer_put(out, bytes, (size_t)(varint_put(bytes, number) - bytes));
}

static void put_text(struct buffer *out, const char *text, size_t size)
{
	put_number(out, size);
	buffer_put(out, text, size);
}

static void put_numbers(struct buffer *out, const uint64_t *numbers, size_t count)
{
	for (size_t i = 0; i < count; i++)
		put_number(out, numbers[i]);
}

static void put_timer(struct buffer *out, const struct timer_cell *timer)
{
	const struct timer_head *head = &timer->head;
	const uint64_t numbers[] = { timer->first,        timer->end, head->seen[0],   head->seen[1],
		                     ~head->min_inverted, head->max,  head->second_max };

	put_numbers(out, numbers, LENGTH(numbers));
	put_numbers(out, timer->buckets, timer->end - timer->first);
}

static void put_resource(struct buffer *out, const struct resource_cell *resource, const struct holding *holding)
{
	const struct resource_counts *counts = &resource->counts;
	const uint64_t numbers[] = {
		counts->acquire_attempts,
		counts->acquired[0],
		counts->acquired[1],
		counts->release_attempts,
		counts->released[0],
		counts->released[1],
		(uint64_t)resource->settled.count,
		(uint64_t)resource->settled.bytes,
		holding ? holding->inherited : 0,
		holding ? holding->bequeathed : 0,
	};

	put_numbers(out, numbers, LENGTH(numbers));
}

static void put_cell(struct buffer *out, struct part part, union cell cell)
{
	static const struct timer_cell no_timer;
	static const struct resource_cell no_resource;
	enum kind kind = part.series->tally.kind;

	if (kind == KIND_TIMER)
		put_timer(out, cell.timer ? cell.timer : &no_timer);
	else if (kind == KIND_RESOURCE)
		put_resource(out, cell.resource ? cell.resource : &no_resource,
		             part.share ? part.share->holding : nullptr);
	else
		put_number(out, cell.counter); /* a gauge by its bits */
}

static void put_owner(struct buffer *out, struct part part)
{
	const struct app *app = series_app(part.series);
	const struct source *source = part.share ? part.share->source : nullptr;
	const uint64_t numbers[] = { 0, app->user->uid, source ? source->process->entry.id : 0,
		                     source ? source->id : 0 };

	put_numbers(out, numbers, LENGTH(numbers));
	put_text(out, app->name, strlen(app->name));
}

static void put_image(struct buffer *out, struct part part)
{
	const struct tally *tally = part_tally(part);

	put_text(out, part.series->key, part.series->tally.key_size);
	put_number(out, tally->flags & TALLY_STORED_FLAGS);
	if (tally->flags & TALLY_PRESENT)
		put_cell(out, part, tally->total);
	if (tally->flags & TALLY_RESET)
		put_cell(out, part, *part_since(part));
}

static int record_append(struct store *store)
{
	struct buffer *out = &store->record;
	uint64_t checksum = htole64(XXH3_64bits(out->bytes, out->size));

	buffer_put(out, &checksum, sizeof(checksum));

	int r = out->failed ? -ENOMEM
	                    : query_finish(query_start(store, SQL_IMAGES_ADD, "ib", ++store->last_image, out->bytes,
	                                               out->size));

	store->log_bytes += out->size + ROW_OVERHEAD;
	out->size = 0;
	return r;
}

bool images_fit_one_record(const struct store *store)
{
	return model_dirty_parts(store->model) <= RECORD_BYTES / IMAGE_BYTES_MAX;
}

int images_save(struct store *store)
{
	const struct list *series = &store->model->dirty_series, *shares = &store->model->dirty_shares;
	size_t count = series->count + shares->count;
	const void *owner = nullptr;
	int r = 0;

	for (size_t i = 0; i < count && r == 0; i++) {
		struct share *share = i < series->count ? nullptr : shares->items[i - series->count];
		struct part part = { share ? share->series : series->items[i], share };
		const void *its_owner = share ? (const void *)share->source : series_app(part.series);

		if (its_owner != owner || !store->record.size)
			put_owner(&store->record, part);
		owner = its_owner;
		put_image(&store->record, part);
		if (i + 1 == count || store->record.size >= RECORD_BYTES)
			r = record_append(store);
	}
	if (store->record.capacity > RECORD_KEPT || store->record.failed)
		buffer_free(&store->record);
	return r;
}

/* Reading past the end sets `bad`. */
struct reader {
	const char *at, *end;
	bool bad;
	struct app *app;
	struct source *source;
	bool ownerless; /* the images are of a process that is long folded */
};

static uint64_t get_number(struct reader *reader)
{
	uint64_t number;

	reader->bad |= !varint_get(&reader->at, reader->end, &number);
	return number;
}

static struct key get_bytes(struct reader *reader, uint64_t size)
{
	struct key bytes = { reader->at, least(size, (size_t)(reader->end - reader->at)) };

	reader->bad |= bytes.size < size;
	reader->at += bytes.size;
	return bytes;
}

static pair get_pair(struct reader *reader)
{
	uint64_t first = get_number(reader);

	return (pair){ first, get_number(reader) };
}

static int get_timer(struct reader *reader, struct timer_cell **timer)
{
	pair range = get_pair(reader);

	if (range[0] > range[1] || range[1] > TIMER_BUCKETS)
		return -EBADMSG;

	int r = timer_cover(timer, (unsigned)range[0], (unsigned)range[1]);

	if (r < 0)
		return r;
	(*timer)->head.seen = get_pair(reader);
	(*timer)->head.min_inverted = ~get_number(reader);
	(*timer)->head.max = get_number(reader);
	(*timer)->head.second_max = get_number(reader);
	for (size_t i = 0; i < range[1] - range[0]; i++)
		(*timer)->buckets[i] = get_number(reader);
	return 0;
}

static int get_resource(struct reader *reader, struct resource_cell **resource, pair *ret_heritage)
{
	int r = resource_cover(resource);

	if (r < 0)
		return r;
	(*resource)->counts.acquire_attempts = get_number(reader);
	(*resource)->counts.acquired = get_pair(reader);
	(*resource)->counts.release_attempts = get_number(reader);
	(*resource)->counts.released = get_pair(reader);
	(*resource)->settled.count = (int64_t)get_number(reader);
	(*resource)->settled.bytes = (int64_t)get_number(reader);
	*ret_heritage = get_pair(reader);
	return 0;
}

static int get_cell(struct reader *reader, enum kind kind, union cell *cell, pair *ret_heritage)
{
	if (kind == KIND_TIMER)
		return get_timer(reader, &cell->timer);
	if (kind == KIND_RESOURCE)
		return get_resource(reader, &cell->resource, ret_heritage);
	cell->counter = get_number(reader);
	return 0;
}

static int load_owner(struct model *model, struct reader *reader)
{
	struct user *user = user_get(model, (uid_t)get_number(reader));
	pair ids = get_pair(reader);
	struct key name = get_bytes(reader, get_number(reader));
	const struct process *process = roster_find(&model->processes, ids[0]);
	char app[NAME_BYTES_MAX + 1] = "";

	if (reader->bad || name_check(name.bytes, name.size) < 0)
		return -EBADMSG;
	memcpy(app, name.bytes, name.size);
	reader->source = process ? process->sources : nullptr;
	while (reader->source && reader->source->id != ids[1])
		reader->source = reader->source->next;
	reader->ownerless = ids[1] && !reader->source;
	app_put(reader->app);
	reader->app = nullptr;
	return user ? app_get(user, app, &reader->app) : -ENOMEM;
}

static int place_image(const struct reader *reader, struct key key, struct tally *tally, union cell *since,
                       pair heritage)
{
	struct part part;
	int r = part_get(reader->app, reader->source, key, &part);

	if (r >= 0 && (tally->flags & TALLY_RESET))
		r = series_widen(part.series);
	if (r < 0)
		return r;
	part_replace(part, tally, since);
	if (part.share && part.share->holding) {
		part.share->holding->inherited = heritage[0];
		part.share->holding->bequeathed = heritage[1];
	}
	/* An absent share stays until the rest of its source is folded. */
	if (!part.share)
		part_release(part);
	return 0;
}

static int load_image(struct reader *reader, struct key key)
{
	if (!reader->app || !key_valid(key))
		return -EBADMSG;

	struct tally tally = { .kind = (uint8_t)key_kind(key), .flags = get_number(reader) & TALLY_STORED_FLAGS };
	union cell since = {};
	pair heritage = {};
	int r = tally.flags & TALLY_PRESENT ? get_cell(reader, tally.kind, &tally.total, &heritage) : 0;

	if (r == 0 && (tally.flags & TALLY_RESET))
		r = get_cell(reader, tally.kind, &since, &heritage);
	if (r == 0 && reader->bad)
		r = -EBADMSG;
	if (r == 0 && !reader->ownerless)
		r = place_image(reader, key, &tally, &since, heritage);
	tally_clear(&tally, &since);
	return r;
}

static int load_record(struct model *model, const char *bytes, size_t size)
{
	uint64_t checksum;

	if (size < sizeof(checksum))
		return -EBADMSG;
	size -= sizeof(checksum);
	memcpy(&checksum, bytes + size, sizeof(checksum));

	struct reader reader = { .at = bytes, .end = bytes + size };
	int r = le64toh(checksum) == XXH3_64bits(bytes, size) ? 0 : -EBADMSG;

	while (r == 0 && reader.at < reader.end) {
		uint64_t key_size = get_number(&reader);

		r = key_size ? load_image(&reader, get_bytes(&reader, key_size)) : load_owner(model, &reader);
	}
	app_put(reader.app);
	return r;
}

int images_load(struct store *store)
{
	AUTO(query_end) struct query query = query_start(store, SQL_IMAGES_ALL, "");
	int r;

	while ((r = query_next(&query)) > 0) {
		const char *bytes = sqlite3_column_blob(query.statement, 1);
		size_t size = (size_t)sqlite3_column_bytes(query.statement, 1);

		store->last_image = query_number(&query, 0);
		store->log_bytes += size + ROW_OVERHEAD;
		r = load_record(store->model, bytes, size);
		if (r < 0)
			return r == -EBADMSG ? database_damaged(store, "a record of series is garbled") : r;
	}
	return r;
}
