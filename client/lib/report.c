#include "client/lib/report.h"

#include <errno.h>

#include "client/lib/link.h"
#include "client/lib/process.h"
#include "proto/text.h"

#define FINDING_SLOTS 64
#define FIRSTS_OF_A_KIND 16

static int findings_create(struct segment *segment)
{
	struct ring_record *record =
		segment_append(segment, RECORD_FINDINGS, sizeof(*record) + FINDING_SLOTS * sizeof(struct finding_slot));

	if (!record)
		return -errno;
	record->ring.slots = FINDING_SLOTS;
	record->ring.slot_size = sizeof(struct finding_slot);
	segment_publish(segment, &record->record);
	segment->findings = &record->ring;
	return 0;
}

static void slot_fill(struct finding_slot *slot, const struct report *report)
{
	*slot = (struct finding_slot){};
	text_copy(slot->kind, sizeof(slot->kind), report->kind, SIZE_MAX);
	text_copy(slot->name, sizeof(slot->name), report->name ? report->name : "", SIZE_MAX);
	text_copy(slot->op, sizeof(slot->op), report->op ? report->op : "", SIZE_MAX);
	text_copy(slot->message, sizeof(slot->message), report->message, SIZE_MAX);
	text_copy(slot->details, sizeof(slot->details), report->details ? report->details : "", SIZE_MAX);
	__atomic_store_n(&slot->at, clock_ns(CLOCK_REALTIME), __ATOMIC_RELEASE);
}

static struct firsts_record *firsts_of(struct segment *segment)
{
	struct ring_record *ring = CONTAINER_OF(segment->findings, struct ring_record, ring);

	if (ring->owner)
		return segment_at(&segment->map, ring->owner, sizeof(struct firsts_record));

	struct firsts_record *firsts = segment_append(segment, RECORD_FIRSTS, sizeof(*firsts));

	if (firsts) {
		segment_publish(segment, &firsts->record);
		count_store(&ring->owner, segment_offset(segment, firsts));
	}
	return firsts;
}

/* For the finding that the next one pushes out of the ring. */
static void keep_if_among_firsts(struct segment *segment)
{
	const struct ring *ring = segment->findings;
	uint64_t number = ring_oldest(ring->written, FINDING_SLOTS);
	const struct finding_slot *slot =
		(const void *)((const char *)ring + ring_offset(number, FINDING_SLOTS, sizeof(*slot)));
	struct firsts_record *firsts = ring_oldest(ring->written + 1, FINDING_SLOTS) ? firsts_of(segment) : nullptr;
	size_t used = 0, alike = 0;

	if (!firsts)
		return;
	for (; used < FIRSTS_SLOTS && firsts->numbers[used]; used++)
		alike += strcmp(firsts->slots[used].kind, slot->kind) == 0;
	/* The last slots are for kinds that have none. */
	if (used == FIRSTS_SLOTS || alike >= (used < FIRSTS_SLOTS - FIRSTS_OF_A_KIND ? FIRSTS_OF_A_KIND : 1))
		return;
	firsts->slots[used] = *slot;
	__atomic_store_n(&firsts->numbers[used], number + 1, __ATOMIC_RELEASE);
}

static int report_locked(struct segment *segment, void *context)
{
	const struct report *report = context;
	int r = segment->findings ? 0 : findings_create(segment);

	if (r < 0)
		return r;
	keep_if_among_firsts(segment);
	slot_fill(ring_next(segment->findings), report);
	ring_publish(segment->findings);
	link_ring(segment);
	return 0;
}

int report_raise(const struct report *report)
{
	return process_run(report_locked, (void *)report);
}

static int held_create(struct segment *segment, void *context)
{
	struct held_record **held = context;

	*held = segment_append(segment, RECORD_HELD, sizeof(**held));
	if (!*held)
		return -errno;
	segment_publish(segment, &(*held)->record);
	return 0;
}

struct held_record *report_held_new(void)
{
	struct held_record *held = nullptr;

	process_run(held_create, &held);
	return held;
}

struct finding_slot *report_hold(struct held_record *held, const struct report *report)
{
	struct finding_slot *slot = held->slots;

	while (slot->at)
		slot++;
	slot_fill(slot, report);
	return slot;
}

void report_withdraw(struct finding_slot *slot)
{
	__atomic_store_n(&slot->at, 0, __ATOMIC_SEQ_CST);
}

int statd_report(const char *kind, const char *name, const char *op, const char *message)
{
	if (!kind || !message || !*message)
		return -EINVAL;

	size_t size = strlen(kind);
	int r = size > FINDING_KIND_BYTES_MAX ? -ENAMETOOLONG : name_check(kind, size);

	return r < 0 ? r : report_raise(&(struct report){ kind, name, op, message, nullptr });
}
