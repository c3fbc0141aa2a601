/* Spans, events and steps from JSON. Open spans are always noted; the rest counts only while the process records. */
#include <errno.h>

#include "daemon/input/profiler.h"
#include "daemon/input/sampler.h"
#include "daemon/rpc/methods.h"
#include "daemon/rpc/params.h"

#define NOT_GIVEN UINT64_MAX

struct span {
	const char *name;
	uint64_t began, ended, item;
	pid_t tid;
	struct recording *recording;
	struct track *track; /* NULL unless it is recorded; then so is the mark set */
	struct mark mark;
};

/* The trace clock drifts from the client's, and is corrected in steps. A thread takes a step only in a pause that is
 * longer, so that its times keep their order. */
static void span_place(struct span *span, struct trace_clock *clock)
{
	struct nesting *nesting = span->track->nesting;
	uint64_t ended = span->ended == NOT_GIVEN ? clock_ns(CLOCK_MONOTONIC) : span->ended;
	uint64_t began = least(span->began, ended);

	trace_clock_adjust(clock);
	if (!nesting->latest ||
	    (began > nesting->latest && trace_from_monotonic(clock, began) > nesting->latest + nesting->ahead))
		nesting->ahead = clock->ahead;
	nesting->latest = greatest(nesting->latest, ended);
	span->mark.began = least(began + nesting->ahead, ended + nesting->ahead);
	span->mark.ended = ended + nesting->ahead;
}

static void span_prepare(struct call *call, struct span *span, enum mark_kind kind)
{
	span->recording = call->process->tracker->recording;
	if (!span->recording)
		return;

	const struct span_name *name = span->name ? recording_name(span->recording, span->name) : nullptr;

	span->track = name || !span->name ? recording_track(span->recording, span->tid) : nullptr;
	span->recording->lost += !span->track;
	span->mark =
		(struct mark){ .kind = kind, .name = name ? name->number : 0, .tid = span->tid, .item = span->item };
	if (span->track)
		span_place(span, &call->manager->sampler->profiler->clock);
}

static int span_read(struct call *call, struct span *span, enum mark_kind kind, bool after_the_fact)
{
	const struct param params[] = {
		{ "name", PARAM_NAME, REQUIRED, &span->name },
		{ "item", PARAM_COUNT, OPTIONAL, &span->item },
		{ "thread", PARAM_PID, OPTIONAL, &span->tid },
		{ after_the_fact ? "ended" : "at", PARAM_COUNT, OPTIONAL, &span->ended },
		{ "began", PARAM_COUNT, REQUIRED, &span->began },
	};

	*span = (struct span){ .began = NOT_GIVEN, .ended = NOT_GIVEN, .tid = process_main_thread(call->process) };

	int r = params_read(call, call->params, nullptr, params, LENGTH(params) - !after_the_fact);

	if (r == 0 && after_the_fact &&
	    span->began > (span->ended == NOT_GIVEN ? clock_ns(CLOCK_MONOTONIC) : span->ended))
		return call_fail(call, RPC_INVALID_PARAMS,
		                 "began must not be after the span's end; both are CLOCK_MONOTONIC");
	if (r == 0)
		span_prepare(call, span, kind);
	return r;
}

/* Makes the recording's stack as deep as the thread's, which may have begun before it. */
static void align_stack(const struct span *span, const struct thread *thread)
{
	struct nesting *nesting = span->track->nesting;

	nesting->noted = false;
	for (nesting->depth = (uint32_t)least(nesting->depth, thread_named(thread));
	     nesting->depth < thread_named(thread);) {
		const struct span_name *name = recording_name(span->recording, thread->open[nesting->depth]);

		nesting->open[nesting->depth++] =
			(struct mark){ .name = name ? name->number : span->mark.name, .tid = span->tid };
	}
}

static int begin_span(struct call *, const struct span *span, struct thread *thread)
{
	int r = thread_open_span(thread, span->name);

	if (r < 0 || !span->track)
		return r;
	align_stack(span, thread);
	if (thread->depth <= SPAN_DEPTH_MAX)
		span->track->nesting->open[thread->depth - 1] = span->mark;
	return 0;
}

static int end_span(struct call *call, const struct span *span, struct thread *thread)
{
	if (span->track)
		align_stack(span, thread);
	if (span->track && thread->depth > SPAN_DEPTH_MAX)
		span->recording->lost++;

	bool balanced = thread_close_span(thread, span->name);

	while (span->track && span->track->nesting->depth > thread->depth) {
		struct nesting *nesting = span->track->nesting;
		struct mark mark = nesting->open[--nesting->depth];

		mark.ended = span->mark.ended;
		mark.began = least(mark.began ? mark.began : span->recording->began, mark.ended);
		mark.depth = nesting->depth;
		recording_add_to_track(span->recording, span->track, &mark, 1);
	}
	if (balanced)
		return 0;
	return call_fail(call, RPC_STATE, "unbalanced: '%s' was not the innermost open span of thread %d", span->name,
	                 thread->tid);
}

static int change_stack(struct call *call, int (*change)(struct call *, const struct span *, struct thread *))
{
	struct process *process = call->process;
	struct user *user = process->entry.user;
	struct span span;
	int r = span_read(call, &span, MARK_SPAN, false);
	struct thread *thread = thread_find(process->threads, span.tid);
	size_t weight = thread ? thread_weight(thread) : 0;

	if (r == 0 && (change == begin_span || !thread))
		r = user_check(user, LIMIT_MEMORY, sizeof(*thread));
	if (r < 0)
		return r;
	thread = thread_get(&process->threads, span.tid);
	if (!thread)
		return call_fail(call, RPC_LIMIT, "past the limit of %d threads with open spans", THREADS_MAX);
	r = change(call, &span, thread);
	user_give(user, LIMIT_MEMORY, weight);
	if (thread->depth || thread->unbalanced)
		user_charge(user, LIMIT_MEMORY, thread_weight(thread));
	else
		thread_remove(&process->threads, thread);
	return r;
}

int method_span_begin(struct call *call, uint64_t)
{
	return change_stack(call, begin_span);
}

int method_span_end(struct call *call, uint64_t)
{
	return change_stack(call, end_span);
}

int method_span_record(struct call *call, uint64_t)
{
	struct span span;
	int r = span_read(call, &span, MARK_SPAN, true);
	const struct thread *thread = thread_find(call->process->threads, span.tid);

	span.mark.depth = thread ? thread->depth : 0;
	if (span.track)
		recording_add_to_track(span.recording, span.track, &span.mark, 1);
	return r;
}

int method_span_event(struct call *call, uint64_t)
{
	struct span span;
	int r = span_read(call, &span, MARK_EVENT, false);

	if (span.track)
		recording_add(span.recording, &span.mark, 1);
	return r;
}

int method_step(struct call *call, uint64_t)
{
	struct span span = { .began = NOT_GIVEN, .ended = NOT_GIVEN, .tid = process_main_thread(call->process) };
	const struct param params[] = { { "step", PARAM_COUNT, REQUIRED, &span.item } };
	int r = PARAMS(call, params);

	if (r < 0)
		return r;
	call->process->stepped = true;
	call->process->step = span.item;
	if (call->id)
		process_touch(call->process);
	span_prepare(call, &span, MARK_STEP);
	if (span.track)
		recording_add(span.recording, &span.mark, 1);
	return 0;
}
