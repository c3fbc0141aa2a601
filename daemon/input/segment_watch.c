/* The library's watches. They are read when somebody asks, and never copied into the model. */
#include <stdio.h>

#include "daemon/input/segment.h"
#include "proto/text.h"

#define READ_ATTEMPTS 100

/* NULL unless the record holds a watch, and held still while it was copied. */
static const struct watch_record *copy_record(struct segment *segment, size_t number, struct watch_record *copy)
{
	const struct watch_record *record =
		segment_record(segment, segment->watches.items[number], RECORD_WATCH, sizeof(*record));

	for (size_t attempt = 0; record && attempt < READ_ATTEMPTS; attempt++) {
		uint64_t sequence = __atomic_load_n(&record->sequence, __ATOMIC_ACQUIRE);

		memcpy(copy, record, sizeof(*copy));
		__atomic_thread_fence(__ATOMIC_ACQUIRE);
		if (sequence % 2 == 0 && sequence == SHARED(record->sequence))
			return (copy->flags & WATCH_IN_USE) && copy->dtype < DTYPES ? record : nullptr;
	}
	return nullptr;
}

static bool read_sample(struct segment *segment, size_t number, const struct watch_record *record, uint64_t which,
                        struct named_sample *ret_sample)
{
	struct sample_slot slot;
	size_t at = segment->watches.items[number] + offsetof(struct watch_record, ring) +
	            ring_offset(which, WATCH_HISTORY_SLOTS, sizeof(slot));
	char op[NAME_BYTES_MAX + 1];

	if (pread(segment->fd, &slot, sizeof(slot), (off_t)at) != sizeof(slot) ||
	    which < ring_oldest(ring_written(&record->ring), WATCH_HISTORY_SLOTS))
		return false;
	ret_sample->sample = slot.sample;
	snprintf(ret_sample->op, sizeof(ret_sample->op), "%s", slot.op ? segment_span_name(segment, slot.op, op) : "");
	return true;
}

bool segment_read_watch(struct segment *segment, size_t number, struct watch_view *ret_view)
{
	struct watch_record copy;
	const struct watch_record *record = copy_record(segment, number, &copy);

	if (!record)
		return false;

	uint64_t written = ring_written(&record->ring);

	*ret_view = (struct watch_view){
		.process = segment->source->process,
		.app = segment->source->app,
		.tensor = { .address = copy.address,
		            .size = copy.size,
		            .has_address = true,
		            .frozen = copy.flags & WATCH_FROZEN,
		            .allow_inf = copy.flags & WATCH_ALLOW_INF },
		.ordered = copy.flags & WATCH_ORDERED,
		.unreadable = copy.flags & WATCH_UNREADABLE,
		.suspect = copy.flags & WATCH_SUSPECT,
		.checks = count_subtract(written, copy.first_sample),
	};
	text_copy(ret_view->name, sizeof(ret_view->name), copy.name, sizeof(copy.name));
	text_copy(ret_view->tensor.dtype, sizeof(ret_view->tensor.dtype), dtype_names[copy.dtype], SIZE_MAX);
	ret_view->sampled = ret_view->checks && read_sample(segment, number, record, written - 1, &ret_view->last);
	return true;
}

void segment_read_history(struct segment *segment, size_t number, struct watch_history *ret_history)
{
	struct watch_record copy;
	const struct watch_record *record = copy_record(segment, number, &copy);
	uint64_t written = record ? ring_written(&record->ring) : 0;
	uint64_t first = record ? greatest(copy.first_sample, ring_oldest(written, WATCH_HISTORY_SLOTS)) : 0;

	ret_history->count = 0;
	for (uint64_t which = first; which < written; which++)
		ret_history->count +=
			read_sample(segment, number, record, which, &ret_history->samples[ret_history->count]);
}
