#include "client/lib/watch_record.h"

#include <errno.h>

#include "client/lib/process.h"
#include "client/lib/records.h"

static void set_flags(struct watch_record *record, uint32_t flags)
{
	__atomic_store_n(&record->flags, flags, __ATOMIC_RELEASE);
}

static int create_locked(struct segment *segment, void *context)
{
	struct watch *watch = context;
	int r = records_span_names(segment); /* samples name their ops by number */

	if (r < 0 || watch->segment == segment)
		return r;

	struct watch_record *record = segment_append(
		segment, RECORD_WATCH, sizeof(*record) + WATCH_HISTORY_SLOTS * sizeof(struct sample_slot));

	if (!record)
		return -errno;
	record->ring.slots = WATCH_HISTORY_SLOTS;
	record->ring.slot_size = sizeof(struct sample_slot);
	segment_publish(segment, &record->record);
	if (watch->record)
		set_flags(watch->record, 0);
	watch->record = record;
	watch->segment = segment;
	return 0;
}

static bool is_current(const struct watch *watch)
{
	return watch->segment && watch->segment == __atomic_load_n(&process->segment, __ATOMIC_ACQUIRE);
}

int watch_record_open(struct watch *watch, bool keep_history)
{
	int r = is_current(watch) ? 0 : process_run(create_locked, watch);

	if (r < 0)
		return r;

	struct watch_record *record = watch->record;

	count_store(&record->sequence, record->sequence + 1);
	__atomic_thread_fence(__ATOMIC_RELEASE);
	record->address = (uintptr_t)watch->tensor.data;
	record->size = watch->tensor.size;
	if (!keep_history)
		record->first_sample = record->ring.written;
	record->flags = watch->flags;
	record->dtype = watch->tensor.dtype;
	memcpy(record->name, watch->name, sizeof(watch->name));
	__atomic_store_n(&record->sequence, record->sequence + 1, __ATOMIC_RELEASE);
	return 0;
}

void watch_record_follow(struct watch *watch)
{
	if (!is_current(watch))
		watch_record_open(watch, true);
}

/* One store, so a reader needs no new sequence. */
void watch_record_flag(struct watch *watch, enum watch_record_flag flag, bool set)
{
	watch->flags = set ? watch->flags | flag : watch->flags & ~(uint32_t)flag;
	if (watch->record)
		set_flags(watch->record, watch->flags);
}

void watch_record_sample(struct watch *watch, const struct tensor_sample *sample, const struct entry *op)
{
	struct sample_slot *slot = ring_next(&watch->record->ring);

	*slot = (struct sample_slot){ .sample = *sample, .op = op ? op->id : 0 };
	ring_publish(&watch->record->ring);
}

void watch_record_stomp(struct watch *watch, uint64_t at, enum verdict verdict)
{
	struct ring *ring = &watch->record->ring;

	for (uint64_t number = ring->written; number-- > ring_oldest(ring->written, ring->slots);) {
		struct sample_slot *slot = (void *)((char *)ring + ring_offset(number, ring->slots, ring->slot_size));

		if (slot->sample.at == at) {
			__atomic_store_n(&slot->sample.verdicts, (slot->sample.verdicts & VERDICT_NONFINITE) | verdict,
			                 __ATOMIC_RELEASE);
			return;
		}
	}
}
