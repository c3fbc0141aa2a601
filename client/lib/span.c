/* What the inlined code leaves to us: a thread's first span, a new name, deep nesting, and ends out of order. */
#include <errno.h>

#include "client/lib/handle.h"
#include "client/lib/process.h"
#include "client/lib/records.h"
#include "client/lib/thread.h"

statd_span statd_span_get(const char *name)
{
	return (statd_span){ handle_get(&(struct request){ KIND_SPAN, name, NULL, 0 }) };
}

static int admit_locked(struct segment *segment, void *context)
{
	const statd_span *span = context;
	int r = thread_join(segment);

	if (r < 0)
		return r;
	r = records_span_names(segment);
	__atomic_store_n(&statd_thread_slots->spans, segment->spans, __ATOMIC_RELAXED);
	if (span->id <= segment->spans)
		return 0;
	return r < 0 ? r : -EINVAL;
}

/* Whether this thread has a stack, in a segment that names the span. */
static bool admit(statd_span span)
{
	return span.id && (span.id <= __atomic_load_n(&statd_thread_slots->spans, __ATOMIC_RELAXED) ||
	                   process_run(admit_locked, &span) == 0);
}

void statd_span_begin_slowly(statd_span span, uint64_t item)
{
	(void)item;
	if (!admit(span))
		return;

	struct statd_stack *stack = statd_thread_slots->stack;

	if (stack->depth < STATD_STACK_DEPTH)
		stack->open[stack->depth] = span.id;
	__atomic_store_n(&stack->depth, stack->depth + (stack->depth < UINT32_MAX), __ATOMIC_RELEASE);
}

/* An end also closes the spans inside it, so that one missed end does not spoil all that follows. */
void statd_span_end_slowly(statd_span span)
{
	if (!admit(span))
		return;

	struct statd_stack *stack = statd_thread_slots->stack;
	uint32_t *unbalanced = &this_thread->record->unbalanced, level = stack->depth;

	/* Past the limit there is no name to compare. */
	while (level && level <= STATD_STACK_DEPTH && stack->open[level - 1] != span.id)
		level--;
	if ((!level || level != stack->depth) && *unbalanced < UINT32_MAX)
		__atomic_store_n(unbalanced, *unbalanced + 1, __ATOMIC_RELAXED);
	if (level)
		__atomic_store_n(&stack->depth, level - 1, __ATOMIC_RELAXED);
}
