/* Takes in a segment's new records: which series, threads, spans and heartbeats there are. */
#include <errno.h>

#include "daemon/input/segment.h"
#include "daemon/model/conclude.h"

#define THREAD_RECORDS_MAX 65536

int offsets_set(struct offsets *offsets, struct user *user, uint32_t number, uint32_t offset)
{
	if (number >= offsets->capacity) {
		uint32_t capacity = 2 * number + 8, *items;
		int r = user_allocate(user, capacity * sizeof(*items), &items);

		if (r < 0)
			return r;
		if (offsets->count)
			memcpy(items, offsets->items, offsets->count * sizeof(*items));
		user_free(user, offsets->items, offsets->capacity * sizeof(*items));
		offsets->items = items;
		offsets->capacity = capacity;
	}
	offsets->items[number] = offset;
	offsets->count = (uint32_t)greatest(offsets->count, number + 1);
	return 0;
}

/* Each gets a record that is `size` bytes long, and at least as long as its struct. */

static int scan_series(struct segment *segment, const void *bytes, size_t size)
{
	const struct series_record *record = bytes;
	char copy[KEY_BYTES_MAX];
	struct key key = { copy, SHARED(record->key_size) };
	struct part part;

	if (key.size > sizeof(copy) || key.size > size - sizeof(*record))
		return -EBADMSG;
	memcpy(copy, record->key, key.size);
	if (!key_valid(key))
		return -EBADMSG;

	int r = part_get(segment->source->app, segment->source, key, &part);

	if (r >= 0)
		part.share->offset = segment->scanned;
	return r;
}

static int scan_thread(struct segment *segment, const void *, size_t)
{
	if (segment->threads.count == THREAD_RECORDS_MAX)
		return 0;
	return offsets_set(&segment->threads, segment->source->app->user, segment->threads.count, segment->scanned);
}

static int scan_span_name(struct segment *segment, const void *bytes, size_t)
{
	uint32_t number = SHARED(((const struct span_name_record *)bytes)->number);

	if (!number || number > SPAN_NAMES_MAX)
		return -EBADMSG;
	return offsets_set(&segment->span_names, segment->source->app->user, number, segment->scanned);
}

static int scan_heartbeat(struct segment *segment, const void *bytes, size_t size)
{
	const struct heartbeat_record *record = bytes;
	size_t length = SHARED(record->name_size);
	char name[NAME_BYTES_MAX + 1] = "";
	struct heartbeat *heartbeat;

	if (length > NAME_BYTES_MAX || length > size - offsetof(struct heartbeat_record, name))
		return -EBADMSG;
	memcpy(name, record->name, length);

	int r = name_check(name, length) < 0 ? -EBADMSG : heartbeat_get(segment->source->process, name, &heartbeat);

	/* Of two with one name, the one in the newer segment counts. */
	if (r < 0 || (heartbeat->source && heartbeat->source->id > segment->source->id))
		return r;
	if (heartbeat->source != segment->source)
		heartbeat->pulse = 0;
	heartbeat_touch(heartbeat);
	heartbeat->source = segment->source;
	heartbeat->offset = segment->scanned;
	return 0;
}

static int scan_findings(struct segment *segment, const void *, size_t)
{
	segment->findings = segment->scanned;
	return 0;
}

static int scan_held(struct segment *segment, const void *, size_t)
{
	segment->held = segment->scanned;
	return 0;
}

static int scan_watch(struct segment *segment, const void *, size_t)
{
	if (segment->watches.count == WATCHES_MAX)
		return -EBADMSG;
	return offsets_set(&segment->watches, segment->source->app->user, segment->watches.count, segment->scanned);
}

static int scan_span_ring(struct segment *segment, const void *bytes, size_t size)
{
	const struct span_ring_record *record = bytes;
	uint32_t slots = SHARED(record->ring.slots);
	struct ring_reader *reader;

	if (!slots || (slots & (slots - 1)) || SHARED(record->ring.slot_size) != sizeof(struct span_slot) ||
	    slots > (size - sizeof(*record)) / sizeof(struct span_slot) || segment->rings.count == SPAN_RINGS_MAX)
		return -EBADMSG;

	int r = list_reserve(&segment->rings, 1);

	if (r == 0)
		r = user_allocate(segment->source->app->user, sizeof(*reader), &reader);
	if (r != 0)
		return r;
	*reader = (struct ring_reader){ .offset = segment->scanned,
		                        .slots = slots,
		                        .thread = (uint32_t)SHARED(record->thread) };
	list_put(&segment->rings, reader);
	return 0;
}

static const struct {
	int (*scan)(struct segment *segment, const void *bytes, size_t size);
	size_t size;
} scanners[RECORD_TYPES] = {
	[RECORD_SERIES] = { scan_series, sizeof(struct series_record) },
	[RECORD_THREAD] = { scan_thread, sizeof(struct thread_record) },
	[RECORD_SPAN_NAME] = { scan_span_name, sizeof(struct span_name_record) },
	[RECORD_HEARTBEAT] = { scan_heartbeat, sizeof(struct heartbeat_record) },
	[RECORD_WATCH] = { scan_watch, sizeof(struct watch_record) },
	[RECORD_SPAN_RING] = { scan_span_ring, sizeof(struct span_ring_record) },
	[RECORD_FINDINGS] = { scan_findings, sizeof(struct ring_record) },
	[RECORD_HELD] = { scan_held, sizeof(struct held_record) },
};

static int scan_record(struct segment *segment, uint32_t used)
{
	const struct record *shared = segment_at(&segment->map, segment->scanned, sizeof(*shared));
	struct record record = { shared ? SHARED(shared->type) : 0, shared ? SHARED(shared->size) : 0 };
	int r = 0;

	if (!record.type || !record.size || record.size % SEGMENT_ALIGN || record.size > used - segment->scanned ||
	    !segment_at(&segment->map, segment->scanned, record.size))
		return -EBADMSG;
	if (record.type < RECORD_TYPES && scanners[record.type].scan)
		r = record.size < scanners[record.type].size ? -EBADMSG
		                                             : scanners[record.type].scan(segment, shared, record.size);
	if (r != -ENOMEM)
		segment->scanned += record.size;
	return r;
}

bool segment_scan(struct segment *segment, uint64_t deadline)
{
	if (segment->broken)
		return true;

	struct source *source = segment->source;
	uint32_t used = __atomic_load_n(&segment_header(&segment->map)->used, __ATOMIC_ACQUIRE);
	int r = used > segment->map.size ? segment_remap(segment) : 0;
	uint64_t refused = 0;
	bool in_time = true;

	if (r == 0 && (used > segment->map.size || used < segment->scanned))
		r = -EBADMSG;
	for (unsigned count = 1; r != -EBADMSG && r != -ENOMEM && segment->scanned < used && in_time; count++) {
		r = scan_record(segment, used);
		refused += r == -EDQUOT;
		if (r == -E2BIG)
			conclude_dropped(source->app->user, source->process, LOSS_UPDATES, 1,
			                 "it has too many heartbeats");
		in_time = count % 64 || !past(deadline);
	}
	if (refused)
		conclude_refused(source->app->user, source->process, refused);
	if (r == -EBADMSG)
		segment_break(segment, "a record is garbled");
	return in_time;
}
