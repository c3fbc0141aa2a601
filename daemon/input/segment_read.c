/* Reads the values in a segment's known records. */
#include <errno.h>

#include "daemon/input/segment.h"
#include "daemon/model/conclude.h"
#include "daemon/model/finding.h"
#include "proto/text.h"

#define FINDINGS_AT_ONCE 64

static void read_heritage(struct segment *segment, struct share *share)
{
	const struct series_record *record = segment_record(segment, share->offset, RECORD_SERIES, sizeof(*record));

	if (!record)
		return;
	if (SHARED(record->flags) & SERIES_UNPAIRED)
		share->tally.flags |= TALLY_UNPAIRED;
	share->holding->inherited = SHARED(record->inherited);
	share->holding->bequeathed = SHARED(record->bequeathed);
}

void segment_read_share(struct segment *segment, struct share *share)
{
	enum kind kind = share->tally.kind;
	union cell value = {};

	if (segment->broken || !share->offset)
		return;

	int r = segment_read_series(&segment->map, share->offset, kind, &value);

	/* The file may have grown between the scan and now, even twice. */
	for (size_t mapped = 0; r == -ERANGE && mapped != segment->map.size;) {
		mapped = segment->map.size;
		cell_clear(kind, &value);
		r = segment_remap(segment);
		if (r == 0)
			r = segment_read_series(&segment->map, share->offset, kind, &value);
	}
	if (r == 0 && kind == KIND_RESOURCE)
		read_heritage(segment, share);
	if (r == 0)
		r = share_observe(share, value, segment->recent);
	cell_clear(kind, &value);
	if (r == -EDQUOT)
		conclude_refused(share->source->app->user, share->source->process, 1);
	else if (r < 0 && r != -ENOMEM)
		segment_break(segment, "a series is garbled");
}

/* Its members join the finding's own, which they must not hide. */
static json_t *finding_details(const struct finding_slot *slot)
{
	static const char *const own[] = { "id",      "revision", "kind", "at",   "resolved_at", "pid",
		                           "process", "app",      "user", "name", "op",          "message" };
	json_t *details = json_loadb(slot->details, strnlen(slot->details, sizeof(slot->details)), 0, nullptr);

	for (size_t i = 0; i < LENGTH(own); i++)
		json_object_del(details, own[i]);
	return details;
}

static void raise_slot(struct source *source, const struct finding_slot *slot)
{
	char kind[sizeof(slot->kind)], name[sizeof(slot->name)], op[sizeof(slot->op)], message[sizeof(slot->message)];

	text_copy(kind, sizeof(kind), slot->kind, sizeof(slot->kind));
	text_copy(name, sizeof(name), slot->name, sizeof(slot->name));
	text_copy(op, sizeof(op), slot->op, sizeof(slot->op));
	text_copy(message, sizeof(message), slot->message, sizeof(slot->message));
	finding_raise((struct claim){
		.process = source->process,
		.app = source->app->name,
		.kind = kind,
		.name = name,
		.op = op,
		.message = message,
		.details = finding_details(slot),
		.at = least(slot->at, clock_ns(CLOCK_REALTIME)),
	});
}

/* Slots are read with pread(), which does not fill the holes of a sparse file. */
static bool read_slot(const struct segment *segment, uint64_t at, struct finding_slot *ret_slot)
{
	return pread(segment->fd, ret_slot, sizeof(*ret_slot), (off_t)at) == sizeof(*ret_slot);
}

/* For findings that the ring no longer has: raises those that the library set aside, and returns how many are lost. */
static uint64_t rescue_findings(struct segment *segment, const struct ring_record *ring, uint64_t from, uint64_t to)
{
	uint64_t firsts = (uint32_t)SHARED(ring->owner), numbers[FIRSTS_SLOTS] = {}, lost = to - from;
	struct finding_slot slot;

	if (!lost || !firsts ||
	    pread(segment->fd, numbers, sizeof(numbers), (off_t)(firsts + offsetof(struct firsts_record, numbers))) < 0)
		return lost;
	for (size_t i = 0; i < FIRSTS_SLOTS; i++) {
		if (numbers[i] <= from || numbers[i] > to ||
		    !read_slot(segment, firsts + offsetof(struct firsts_record, slots) + i * sizeof(slot), &slot))
			continue;
		raise_slot(segment->source, &slot);
		from = numbers[i];
		lost--;
	}
	return lost;
}

static void read_findings(struct segment *segment)
{
	const struct ring_record *record = segment_record(segment, segment->findings, RECORD_FINDINGS, sizeof(*record));
	struct source *source = segment->source;
	uint64_t written = record ? ring_written(&record->ring) : 0;

	if (written <= source->findings_read)
		return;

	uint32_t slots = SHARED(record->ring.slots);
	uint64_t first = greatest(source->findings_read, count_subtract(written, FINDINGS_AT_ONCE));
	struct finding_slot slot;

	if (!slots || (slots & (slots - 1)) || SHARED(record->ring.slot_size) != sizeof(slot)) {
		segment_break(segment, "its ring of findings is garbled");
		return;
	}

	uint64_t lost = rescue_findings(segment, record, source->findings_read, first);

	for (uint64_t number = first; number < written; number++) {
		size_t at = segment->findings + offsetof(struct ring_record, ring) +
		            ring_offset(number, slots, sizeof(slot));

		if (read_slot(segment, at, &slot) && number >= ring_oldest(ring_written(&record->ring), slots))
			raise_slot(source, &slot);
		else
			lost += rescue_findings(segment, record, number, number + 1);
	}
	source->findings_read = written;
	process_touch(source->process);
	if (lost)
		conclude_dropped(source->app->user, source->process, LOSS_FINDINGS, lost,
		                 "findings came faster than they were read");
}

void segment_raise_held(struct segment *segment)
{
	const struct held_record *record =
		segment->held ? segment_record(segment, segment->held, RECORD_HELD, sizeof(*record)) : nullptr;
	struct source *source = segment->source;
	struct finding_slot slot;

	if (!record)
		return;
	for (size_t i = 0; i < HELD_SLOTS; i++) {
		size_t at = segment->held + offsetof(struct held_record, slots) + i * sizeof(slot);

		if (read_slot(segment, at, &slot) && slot.at)
			raise_slot(source, &slot);
	}

	uint64_t left_out = SHARED(record->left_out);

	if (left_out)
		conclude_dropped(source->app->user, source->process, LOSS_FINDINGS, left_out,
		                 "too many changes of frozen tensors were waiting for open ops");
}

void segment_read_news(struct segment *segment)
{
	const struct segment_header *header = segment_header(&segment->map);
	struct source *source = segment->source;

	if (segment->broken)
		return;
	if (SHARED(header->flags) & SEGMENT_STEPPED) {
		source->process->stepped = true;
		source->process->step = SHARED(header->step);
	}

	uint64_t lost = SHARED(header->lost);

	if (lost > source->updates_lost) {
		conclude_dropped(source->app->user, source->process, LOSS_UPDATES, lost - source->updates_lost,
		                 "its segment had no room for an update or a series");
		source->updates_lost = lost;
		process_touch(source->process);
	}
	if (segment->findings)
		read_findings(segment);
}

void segment_read_heartbeat(struct heartbeat *heartbeat, uint64_t now)
{
	struct segment *segment = heartbeat->source->segment;
	const struct heartbeat_record *record =
		segment_record(segment, heartbeat->offset, RECORD_HEARTBEAT, sizeof(*record));

	if (!record)
		return;

	uint64_t pulse = __atomic_load_n(&record->pulse, __ATOMIC_ACQUIRE), timeout = SHARED(record->timeout);
	uint32_t offset = SHARED(record->thread);

	heartbeat->timeout = timeout ? timeout : HEARTBEAT_TIMEOUT_DEFAULT;
	if (pulse != heartbeat->pulse)
		heartbeat_hear(heartbeat, pulse & HEARTBEAT_IDLE, now);
	heartbeat->pulse = pulse;

	/* A thread whose record is newer than the last scan is named next time. */
	const struct thread_record *thread = offset && offset < segment->scanned
	                                             ? segment_record(segment, offset, RECORD_THREAD, sizeof(*thread))
	                                             : nullptr;

	if (thread)
		heartbeat->tid = SHARED(thread->tid);
}

const char *segment_span_name(struct segment *segment, uint32_t number, char name[NAME_BYTES_MAX + 1])
{
	uint32_t offset = number < segment->span_names.count ? segment->span_names.items[number] : 0;
	const struct span_name_record *record =
		offset ? segment_record(segment, offset, RECORD_SPAN_NAME, sizeof(*record)) : nullptr;
	size_t size = record ? least(SHARED(record->name_size), NAME_BYTES_MAX) : 0;
	char copy[NAME_BYTES_MAX];

	if (!size || !segment_at(&segment->map, offset, sizeof(*record) + size))
		return "?";
	memcpy(copy, record->name, size);
	text_copy(name, NAME_BYTES_MAX + 1, copy, size);
	return name;
}

static void read_thread(struct segment *segment, const struct thread_record *shared, struct thread **snapshot)
{
	struct thread_record record;
	char name[NAME_BYTES_MAX + 1];

	memcpy(&record, shared, sizeof(record));

	struct thread *thread = record.tid > 0 ? thread_get(snapshot, record.tid) : nullptr;

	if (!thread)
		return;
	text_copy(thread->name, sizeof(thread->name), record.name, sizeof(record.name));
	thread->unbalanced += record.unbalanced;
	for (size_t i = 0; i < least(record.depth, SPAN_DEPTH_MAX); i++)
		(void)thread_open_span(thread, segment_span_name(segment, record.open[i], name));
	if (thread->depth >= SPAN_DEPTH_MAX)
		thread->depth = (uint32_t)greatest(thread->depth, record.depth);
}

void segment_read_threads(struct segment *segment, struct thread **snapshot)
{
	for (size_t i = 0; i < segment->threads.count && !segment->broken; i++) {
		const struct thread_record *record =
			segment_record(segment, segment->threads.items[i], RECORD_THREAD, sizeof(*record));

		if (record)
			read_thread(segment, record, snapshot);
	}
}
