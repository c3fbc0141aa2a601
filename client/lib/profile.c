#include "client/lib/profile.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "client/lib/link.h"

/* A thread moves to the next size before its ring can wrap, so one that records little needs little. Only a thread that
 * is in a hurry gets the last. */
#define RING_SLOTS_MIN 256
#define RING_GROWTH 8
#define HURRY (50 * MILLISECOND) /* for a quarter of a ring */

/* No ring but a thread's first takes more than a quarter of what is left of these bytes. */
#define RING_BYTES_MAX (256 * MIB)
#define RINGS_KEPT_FOR_NEW_THREADS 1024

static enum {
	CLOCK_UNKNOWN,
	CLOCK_CYCLES,
	CLOCK_KERNEL
} clock_choice;

static bool choose_clock(void)
{
	if (clock_choice == CLOCK_UNKNOWN)
		__atomic_store_n(&clock_choice, cycles_are_clock() ? CLOCK_CYCLES : CLOCK_KERNEL, __ATOMIC_RELAXED);
	return clock_choice == CLOCK_CYCLES;
}

bool profile_uses_cycles(void)
{
	if (__atomic_load_n(&clock_choice, __ATOMIC_RELAXED) == CLOCK_UNKNOWN && process_lock() == 0) {
		choose_clock();
		process_unlock();
	}
	return __atomic_load_n(&clock_choice, __ATOMIC_RELAXED) == CLOCK_CYCLES;
}

/* Gives back the pages of slots that nobody will read. */
static void rings_discard(const struct recorder *recorder)
{
	uintptr_t page_size = (uintptr_t)getpagesize();

	for (unsigned i = 0; i < recorder->ring_count; i++) {
		struct ring *ring = recorder->rings[i];
		size_t size = (size_t)ring->slots * ring->slot_size, lead = -(uintptr_t)ring->bytes % page_size;

		if (size >= lead + page_size)
			madvise(ring->bytes + lead, (size - lead) / page_size * page_size, MADV_REMOVE);
	}
}

void profile_switch(enum profiling profiling)
{
	struct segment *segment = process->segment;
	enum profiling before = process->profiling;

	/* Each thread's next span comes to the lock, and learns there which way to go. */
	for (struct thread *thread = segment->threads; thread; thread = thread->next) {
		thread_unadmit(thread);
		if (before == PROFILING_OFF)
			thread_forget_times(thread);
		if (before == PROFILING_PROVISIONAL && profiling == PROFILING_OFF)
			rings_discard(&thread->recorder);
	}
	__atomic_store_n(&process->profiling, profiling, __ATOMIC_RELAXED);
	if (profiling == PROFILING_ON)
		segment_flag(segment, SEGMENT_RECORDING);
	else
		__atomic_fetch_and(&segment_header(&segment->map)->flags, ~(uint32_t)SEGMENT_RECORDING,
		                   __ATOMIC_RELEASE);
}

static bool has_room(const struct segment *segment, const struct recorder *recorder, size_t size)
{
	if (!recorder->record)
		return segment->ring_count < SPAN_RINGS_MAX;
	return segment->ring_count < SPAN_RINGS_MAX - RINGS_KEPT_FOR_NEW_THREADS &&
	       segment->ring_bytes + 4 * size <= RING_BYTES_MAX;
}

/* Returns 0 or a negative errno. The daemon reads rings in the order of their records, so the old one comes first. */
static int ring_add(struct segment *segment, struct thread *thread)
{
	struct recorder *recorder = &thread->recorder;
	struct span_ring_record *old = recorder->record, *record;
	uint32_t slots = old ? old->ring.slots * RING_GROWTH : RING_SLOTS_MIN;
	size_t size = sizeof(*record) + slots * sizeof(struct span_slot);

	if (!has_room(segment, recorder, size))
		return -ENOSPC;
	record = segment_append(segment, RECORD_SPAN_RING, size);
	if (!record)
		return -errno;
	record->thread = thread->record_offset;
	record->ring.slots = slots;
	record->ring.slot_size = sizeof(struct span_slot);
	if (old)
		memcpy(record->open, old->open, sizeof(record->open));
	segment_publish(segment, &record->record);
	segment->ring_count++;
	segment->ring_bytes += size;
	recorder->rings[recorder->ring_count++] = &record->ring;
	recorder->record = record;
	recorder->checkpoint = slots / 4 - 1;
	return 0;
}

static bool wants_larger_ring(struct recorder *recorder)
{
	const struct ring *ring = &recorder->record->ring;
	uint64_t before = recorder->checked_at;

	recorder->checked_at = clock_ns(CLOCK_MONOTONIC);
	if (recorder->ring_count + 1 < RING_SIZES)
		return ring->written >= (uint64_t)ring->slots / 4 * 3;
	return recorder->ring_count < RING_SIZES && process->profiling == PROFILING_ON &&
	       recorder->checked_at - before < HURRY;
}

/* Of the reasons why there is no larger ring, only a lost file has a cure. */
static int checkpoint(struct segment *segment, struct thread *thread)
{
	struct recorder *recorder = &thread->recorder;
	const struct ring *ring = &recorder->record->ring;

	recorder->checkpoint = ring->written | (ring->slots / 4 - 1);
	if (process->profiling == PROFILING_ON)
		link_ring(segment);
	return process_records() && wants_larger_ring(recorder) && ring_add(segment, thread) == -ESTALE ? -ESTALE : 0;
}

static int checkpoint_locked(struct segment *segment, void *)
{
	/* The welcome may be waiting while a busy thread keeps the keeper from running. */
	if (process->profiling == PROFILING_PROVISIONAL)
		process_tend(!process_is_kept());
	return this_thread && this_thread->segment == segment ? checkpoint(segment, this_thread) : 0;
}

void profile_checkpoint(void)
{
	process_run(checkpoint_locked, nullptr);
}

static void write_locked(struct thread *thread, uint32_t what, uint64_t began, uint64_t ended, uint64_t item)
{
	if (profile_write(thread, what, began, ended, item))
		checkpoint(thread->segment, thread);
}

static void write_name(struct thread *thread)
{
	uint64_t name[2] = {};

	prctl(PR_GET_NAME, name);
	write_locked(thread, span_what(SPAN_THREAD, 0, 0), name[0], name[1], 0);
	thread->recorder.named = true;
}

void profile_admit(struct segment *segment)
{
	struct recorder *recorder = &this_thread->recorder;

	recorder->cycles = choose_clock();
	if (recorder->cycles)
		segment_flag(segment, SEGMENT_CYCLES);
	if (!recorder->record)
		ring_add(segment, this_thread);
	if (recorder->record && !recorder->named)
		write_name(this_thread);
	__atomic_store_n(&recorder->bound, segment->spans + 1, __ATOMIC_RELAXED);
}

void profile_farewell(bool ending)
{
	struct thread *thread = this_thread;

	if (!process_records() || !thread || thread->segment != process->segment || !thread->recorder.record)
		return;

	uint64_t now = profile_time(thread->recorder.cycles);

	for (uint32_t depth = ending ? (uint32_t)least(thread->record->depth, SPAN_DEPTH_MAX) : 0; depth--;)
		write_locked(thread, span_what(SPAN_COMPLETE, depth, thread->record->open[depth]),
		             thread->recorder.record->open[depth].began, now,
		             thread->recorder.record->open[depth].item);
	write_name(thread);
}
