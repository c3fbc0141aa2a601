/* Drains a segment's span rings into a recording. */
#include "daemon/input/profiler.h"
#include "proto/text.h"

#define SLOTS_AT_ONCE 1024

struct drain {
	struct segment *segment;
	struct recording *recording;
	const struct trace_clock *clock;
	bool cycles;
};

static struct drain drain_of(struct segment *segment, struct recording *recording, const struct trace_clock *clock)
{
	return (struct drain){ segment, recording, clock,
		               SHARED(segment_header(&segment->map)->flags) & SEGMENT_CYCLES };
}

static uint64_t drain_time(const struct drain *drain, uint64_t time)
{
	return drain->cycles ? trace_from_cycles(drain->clock, time) : trace_from_monotonic(drain->clock, time);
}

/* The recording's number for a span of the segment, plus 1; or 0. */
static uint32_t learn_name(const struct drain *drain, uint32_t number)
{
	struct offsets *known = &drain->segment->recorded_names;
	char text[NAME_BYTES_MAX + 1];
	const struct span_name *name =
		number <= SPAN_NAMES_MAX
			? recording_name(drain->recording, segment_span_name(drain->segment, number, text))
			: nullptr;

	if (name)
		(void)offsets_set(known, drain->recording->entry.user, number, name->number + 1);
	return name ? name->number + 1 : 0;
}

static inline uint32_t drain_name(const struct drain *drain, uint32_t number)
{
	const struct offsets *known = &drain->segment->recorded_names;

	return number < known->count && known->items[number] ? known->items[number] : learn_name(drain, number);
}

/* A ring passes from thread to thread. */
static struct track *drain_track(const struct drain *drain, struct ring_reader *reader, pid_t tid)
{
	if (reader->tid && reader->tid != tid)
		recording_rest_track(drain->recording, reader->tid);
	reader->tid = tid;
	return recording_track(drain->recording, tid);
}

/* Turns slots of one thread into marks. Returns how many marks that gave. */
static size_t decode(const struct drain *drain, struct track *track, const struct span_slot *slots, size_t count,
                     struct mark *restrict marks)
{
	static const enum mark_kind kinds[] = { [SPAN_COMPLETE] = MARK_SPAN,
		                                [SPAN_EVENT] = MARK_EVENT,
		                                [SPAN_STEP] = MARK_STEP };
	const struct trace_clock clock = *drain->clock;
	const struct drain local = { .clock = &clock, .cycles = drain->cycles };
	bool has_open = track->nesting->depth;
	size_t made = 0;

	for (const struct span_slot *slot = slots; slot < slots + count; slot++) {
		uint32_t kind = slot->what >> 28, depth = slot->what >> 20 & 0xff;

		if (kind == SPAN_THREAD) {
			text_copy(track->name, sizeof(track->name), (const char *)slot, sizeof(track->name));
			continue;
		}

		uint32_t name = kind == SPAN_STEP ? 1 : drain_name(drain, slot->what & 0xfffff);
		uint64_t began = slot->began ? drain_time(&local, slot->began) : 0,
			 ended = drain_time(&local, slot->ended);

		if (!name || !kind || kind > SPAN_THREAD) {
			drain->recording->lost++;
			continue;
		}
		if (has_open && kind == SPAN_COMPLETE)
			nesting_close_noted(track->nesting, depth, began);
		/* A span that began before the recording is cut to its start. */
		began = least(began ? began : drain->recording->began, ended);
		marks[made++] = (struct mark){ kinds[kind], name - 1, slot->tid, depth, began, ended, slot->item };
	}
	return made;
}

/* Takes in the slots at the front that are one thread's, and returns how many those are. */
static size_t drain_thread(const struct drain *drain, struct ring_reader *reader, const struct span_slot *slots,
                           size_t count)
{
	struct mark marks[SLOTS_AT_ONCE];
	size_t run = 1;

	while (run < count && slots[run].tid == slots->tid)
		run++;
	/* The library has given these pages back, since nobody wanted their spans. */
	if (!slots->tid)
		return run;

	struct track *track = drain_track(drain, reader, slots->tid);

	if (track)
		recording_add_to_track(drain->recording, track, marks, decode(drain, track, slots, run, marks));
	else
		drain->recording->lost += run;
	return run;
}

static const struct span_ring_record *ring_of(struct segment *segment, const struct ring_reader *reader)
{
	return segment_record(segment, reader->offset, RECORD_SPAN_RING, sizeof(struct span_ring_record));
}

static void pass_over(const struct drain *drain, struct ring_reader *reader, uint64_t to)
{
	uint64_t *missed = drain->recording->flight ? &drain->recording->aged_out : &drain->recording->lost;

	*missed = count_add(*missed, count_subtract(to, reader->next));
	reader->next = greatest(reader->next, to);
}

/* Slots are read with pread(), which does not fill the holes of a sparse file. */
static void drain_some(const struct drain *drain, struct ring_reader *reader)
{
	const struct span_ring_record *record = ring_of(drain->segment, reader);
	struct span_slot slots[SLOTS_AT_ONCE];

	if (record)
		pass_over(drain, reader, ring_oldest(ring_written(&record->ring), reader->slots));

	uint64_t first = reader->next, to_wrap = reader->slots - (first & (reader->slots - 1));
	size_t count = least(least(count_subtract(reader->goal, first), to_wrap), SLOTS_AT_ONCE);
	size_t at = reader->offset + offsetof(struct span_ring_record, ring) +
	            ring_offset(first, reader->slots, sizeof(*slots));

	if (!record ||
	    pread(drain->segment->fd, slots, count * sizeof(*slots), (off_t)at) != (ssize_t)(count * sizeof(*slots))) {
		reader->goal = 0;
		return;
	}
	pass_over(drain, reader, ring_oldest(ring_written(&record->ring), reader->slots));
	while (reader->next < first + count)
		reader->next += drain_thread(drain, reader, &slots[reader->next - first], first + count - reader->next);
}

static void set_goals(struct segment *segment)
{
	for (size_t i = 0; i < segment->rings.count; i++) {
		struct ring_reader *reader = segment->rings.items[i];
		const struct span_ring_record *record = ring_of(segment, reader);

		reader->goal = record ? ring_written(&record->ring) : 0;
	}
}

/* How many more the library has lost. */
static uint64_t take_losses(struct segment *segment)
{
	uint64_t before = segment->spans_lost;

	segment->spans_lost = SHARED(segment_header(&segment->map)->spans_lost);
	return count_subtract(segment->spans_lost, before);
}

bool segment_drain(struct segment *segment, struct recording *recording, struct trace_clock *clock, size_t *ring,
                   uint64_t deadline)
{
	if (!*ring) {
		set_goals(segment);
		recording->lost = count_add(recording->lost, take_losses(segment));
		*ring = 1;
	}
	/* After the goals are set, so that every span up to them has its name. */
	if (!segment_scan(segment, deadline))
		return false;
	trace_clock_adjust(clock);

	struct drain drain = drain_of(segment, recording, clock);

	for (; *ring <= segment->rings.count; ++*ring) {
		struct ring_reader *reader = segment->rings.items[*ring - 1];

		while (reader->next < reader->goal) {
			drain_some(&drain, reader);
			if (past(deadline))
				return false;
		}
	}
	return true;
}

void segment_skip_spans(struct segment *segment)
{
	set_goals(segment);
	take_losses(segment);
	for (size_t i = 0; i < segment->rings.count; i++) {
		struct ring_reader *reader = segment->rings.items[i];

		reader->next = reader->goal;
	}
}

void segment_forget_names(struct segment *segment)
{
	if (segment->recorded_names.count)
		memset(segment->recorded_names.items, 0, segment->recorded_names.count * sizeof(uint32_t));
}

/* The times of a thread's open spans are in the record of its newest ring. A thread that has hung since before the
 * recording has none. */
static const struct span_ring_record *ring_of_thread(struct segment *segment, uint32_t thread)
{
	for (size_t i = segment->rings.count; i--;) {
		const struct ring_reader *reader = segment->rings.items[i];

		if (reader->thread == thread)
			return ring_of(segment, reader);
	}
	return nullptr;
}

static void note_open(const struct drain *drain, uint32_t offset)
{
	const struct thread_record *thread = segment_record(drain->segment, offset, RECORD_THREAD, sizeof(*thread));
	pid_t tid = thread ? SHARED(thread->tid) : 0;
	uint64_t depth = tid > 0 ? least(__atomic_load_n(&thread->depth, __ATOMIC_ACQUIRE), SPAN_DEPTH_MAX) : 0;
	struct track *track = depth ? recording_track(drain->recording, tid) : nullptr;

	if (!track)
		return;

	const struct span_ring_record *ring = ring_of_thread(drain->segment, offset);
	struct nesting *nesting = track->nesting;
	char name[sizeof(thread->name)];

	memcpy(name, thread->name, sizeof(name));
	if (!track->name[0])
		text_copy(track->name, sizeof(track->name), name, sizeof(name));
	nesting->noted = true;
	for (nesting->depth = 0; nesting->depth < depth; nesting->depth++) {
		uint32_t i = nesting->depth, number = drain_name(drain, SHARED(thread->open[i]));
		uint64_t began = ring ? SHARED(ring->open[i].began) : 0;

		/* A span is written before it leaves the stack. */
		if (!number || (began && nesting_just_ended(nesting, drain_time(drain, began))))
			break;
		nesting->open[i] = (struct mark){ .name = number - 1,
			                          .tid = tid,
			                          .began = began ? drain_time(drain, began) : 0,
			                          .item = began ? SHARED(ring->open[i].item) : 0 };
	}
}

void segment_note_open(struct segment *segment, struct recording *recording, const struct trace_clock *clock)
{
	struct drain drain = drain_of(segment, recording, clock);

	for (size_t i = 0; i < least(segment->threads.count, SPAN_RINGS_MAX); i++)
		note_open(&drain, segment->threads.items[i]);
}
