/* What the inlined code leaves to us: recording, a thread's first span, a new name, deep nesting, and ends out of
 * order. */
#include <errno.h>

#include "client/lib/handle.h"
#include "client/lib/profile.h"
#include "client/lib/records.h"

statd_span statd_span_get(const char *name)
{
	return (statd_span){ handle_get(&(struct request){ KIND_SPAN, name, nullptr, 0 }) };
}

enum admission {
	REFUSED,
	STACKED,
	RECORDED, /* and stacked */
};

struct entrance {
	uint32_t number;
	enum admission admission;
};

static int admit_locked(struct segment *segment, void *context)
{
	struct entrance *entrance = context;
	int r = thread_join(segment);

	if (r < 0)
		return r;
	r = records_span_names(segment);
	entrance->admission = process_records() ? RECORDED : STACKED;
	if (entrance->admission == RECORDED)
		profile_admit(segment);
	else
		__atomic_store_n(&statd_thread_slots->spans, segment->spans, __ATOMIC_RELAXED);
	if (entrance->number <= segment->spans)
		return 0;
	return r < 0 ? r : -EINVAL;
}

/* Gives this thread a stack, in a segment that names the span. Callers act on this answer and do not look again: any
 * order zeroes the thread's bounds, also one to record on. */
static enum admission admit(uint32_t number)
{
	struct entrance entrance = { .number = number };

	if (number - 1 < __atomic_load_n(&statd_thread_slots->spans, __ATOMIC_RELAXED))
		return STACKED;
	if (profile_thread(number))
		return RECORDED;
	return process_run(admit_locked, &entrance) == 0 ? entrance.admission : REFUSED;
}

/* The usual way to record, which makes no call: a ring, and the cycle counter. */
static inline struct thread *usual_recorder(uint32_t number)
{
	struct thread *thread = profile_thread(number);

	return thread && number && thread->recorder.record && thread->recorder.cycles ? thread : nullptr;
}

static inline void push(struct thread *thread, uint32_t number, uint64_t item, uint64_t began)
{
	struct thread_record *stack = thread->record;
	struct span_ring_record *record = thread->recorder.record;
	uint32_t depth = stack->depth;

	if (__builtin_expect(depth < SPAN_DEPTH_MAX, true)) {
		stack->open[depth] = number;
		if (record) {
			count_store(&record->open[depth].item, item);
			count_store(&record->open[depth].began, began);
		}
	}
	__atomic_store_n(&stack->depth, depth + (depth < UINT32_MAX), __ATOMIC_RELEASE);
}

[[gnu::noinline]] static void begin_with_care(uint32_t number, uint64_t item)
{
	enum admission admission = number ? admit(number) : REFUSED;

	if (admission != REFUSED)
		push(this_thread, number, item, admission == RECORDED ? profile_time(this_thread->recorder.cycles) : 0);
}

void statd_span_begin_slowly(statd_span span, uint64_t item)
{
	struct thread *thread = usual_recorder(span.id);

	if (thread)
		push(thread, span.id, item, cycles_now());
	else
		begin_with_care(span.id, item);
}

/* The slot comes first, so that a death between the two loses nothing. */
static inline void pop_recorded(struct thread *thread, uint32_t top, uint64_t ended)
{
	const struct span_ring_record *record = thread->recorder.record;
	bool due = profile_write(thread, span_what(SPAN_COMPLETE, top, thread->record->open[top]),
	                         record ? count_load(&record->open[top].began) : 0, ended,
	                         record ? count_load(&record->open[top].item) : 0);

	__atomic_store_n(&thread->record->depth, top, __ATOMIC_RELEASE);
	if (__builtin_expect(due, false))
		profile_checkpoint();
}

static void pop(enum admission admission)
{
	uint32_t top = this_thread->record->depth - 1;

	if (admission == RECORDED && top < SPAN_DEPTH_MAX) {
		pop_recorded(this_thread, top, profile_time(this_thread->recorder.cycles));
		return;
	}
	if (admission == RECORDED)
		profile_lose(this_thread);
	__atomic_store_n(&this_thread->record->depth, top, __ATOMIC_RELAXED);
}

/* An end also closes the spans inside it, so that one missed end does not spoil all that follows. */
[[gnu::noinline]] static void end_with_care(uint32_t number)
{
	enum admission admission = number ? admit(number) : REFUSED;

	if (admission == REFUSED)
		return;

	struct thread_record *stack = this_thread->record;
	uint32_t level = stack->depth;

	/* Past the limit there is no name to compare. */
	while (level && level <= SPAN_DEPTH_MAX && stack->open[level - 1] != number)
		level--;
	if ((!level || level != stack->depth) && stack->unbalanced < UINT32_MAX)
		__atomic_store_n(&stack->unbalanced, stack->unbalanced + 1, __ATOMIC_RELAXED);
	while (level && this_thread->record->depth >= level)
		pop(admission);
}

void statd_span_end_slowly(statd_span span)
{
	struct thread *thread = usual_recorder(span.id);
	uint32_t top = thread ? thread->record->depth - 1 : SPAN_DEPTH_MAX;

	if (top < SPAN_DEPTH_MAX && thread->record->open[top] == span.id)
		pop_recorded(thread, top, cycles_now());
	else
		end_with_care(span.id);
}

/* Records what is not on the stack. `began` is NULL for an instant. */
static void mark(enum span_kind kind, uint32_t number, uint64_t item, const uint64_t *began)
{
	if (__atomic_load_n(&process->segment, __ATOMIC_RELAXED) && !process_records())
		return;
	if (admit(number) != RECORDED)
		return;

	struct thread *thread = this_thread;
	uint64_t now = profile_time(thread->recorder.cycles);
	uint32_t depth = (uint32_t)least(thread->record->depth, SPAN_DEPTH_MAX);

	if (profile_write(thread, span_what(kind, depth, number), began ? least(*began, now) : now, now, item))
		profile_checkpoint();
}

void statd_span_record(statd_span span, uint64_t item, uint64_t began)
{
	if (span.id)
		mark(SPAN_COMPLETE, span.id, item, &began);
}

void statd_span_event(statd_span span, uint64_t item)
{
	if (span.id)
		mark(SPAN_EVENT, span.id, item, nullptr);
}

void statd_step(uint64_t step)
{
	step = least(step, COUNT_MAX);
	if (!__atomic_load_n(&process->segment, __ATOMIC_RELAXED) && statd_init(nullptr) < 0)
		return;
	segment_step(__atomic_load_n(&process->segment, __ATOMIC_ACQUIRE), step);
	mark(SPAN_STEP, 0, step, nullptr);
}

uint64_t statd_now(void)
{
	return profile_time(profile_uses_cycles());
}

bool statd_profiling(void)
{
	process_visit();
	return __atomic_load_n(&process->profiling, __ATOMIC_RELAXED) == PROFILING_ON;
}
