#include "client/lib/thread.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "client/lib/memory.h"

static_assert(STATD_STACK_DEPTH == SPAN_DEPTH_MAX &&
                      offsetof(struct thread_record, open) ==
                              offsetof(struct thread_record, depth) + offsetof(struct statd_stack, open),
              "inlined code uses the end of a thread's record as its stack");

[[gnu::tls_model("initial-exec")]] thread_local struct statd_slots *statd_thread_slots = &table_empty;
[[gnu::tls_model("initial-exec")]] thread_local struct thread *this_thread;

static struct statd_stack *stack_of(const struct thread *thread)
{
	return (struct statd_stack *)(void *)&thread->record->depth;
}

/* False for a thread of the parent's, whose record we must not touch. */
static bool thread_is_ours(const struct thread *thread, const struct segment *segment)
{
	while (segment && segment != thread->segment)
		segment = segment->older;
	return segment;
}

/* A new thread starts among the spares, so that one that could not be completed is finished by the next try. */
static int spare_prepare(struct segment *segment)
{
	struct thread *thread = segment->spare_threads;

	if (!thread) {
		thread = arena_take(sizeof(*thread));
		if (!thread)
			return -ENOMEM;
		*thread = (struct thread){ .segment = segment, .slots = &table_empty };
		segment->spare_threads = thread;
	}
	if (thread->record)
		return 0;
	if (table_reserve(&thread->slots, 0, FORK_WIPES) < 0)
		return -ENOMEM;
	thread->record = segment_append(segment, RECORD_THREAD, sizeof(*thread->record));
	if (!thread->record)
		return -errno;
	thread->record_offset = segment_publish(segment, &thread->record->record);
	thread->slots->stack = stack_of(thread);
	thread->next = segment->threads;
	segment->threads = thread;
	return 0;
}

int thread_join(struct segment *segment)
{
	if (this_thread && this_thread->segment == segment)
		return 0;

	int r = spare_prepare(segment);

	if (r < 0)
		return r;

	struct thread *thread = segment->spare_threads, *before = this_thread;

	segment->spare_threads = thread->next_spare;
	thread->at_fork.depth = 0;
	if (before)
		*stack_of(thread) = thread_is_ours(before, segment) ? *stack_of(before) : before->at_fork;
	thread_leave(segment);
	prctl(PR_GET_NAME, thread->record->name);
	__atomic_store_n(&thread->record->tid, (int32_t)syscall(SYS_gettid), __ATOMIC_RELEASE);
	this_thread = thread;
	statd_thread_slots = thread->slots;
	return 0;
}

void thread_leave(const struct segment *segment)
{
	struct thread *thread = this_thread;

	this_thread = nullptr;
	statd_thread_slots = &table_empty;
	if (!thread || !thread_is_ours(thread, segment))
		return;
	__atomic_store_n(&thread->record->tid, 0, __ATOMIC_RELEASE);
	thread->record->depth = 0;
	thread->record->unbalanced = 0;
	thread_unadmit(thread);
	thread_forget_times(thread);
	thread->next_spare = thread->segment->spare_threads;
	thread->segment->spare_threads = thread;
}

void thread_prepare_fork(const struct segment *segment)
{
	if (this_thread && thread_is_ours(this_thread, segment))
		this_thread->at_fork = *stack_of(this_thread);
}

void **thread_slot(uint32_t id)
{
	if (table_reserve(&this_thread->slots, id, FORK_WIPES) < 0)
		return nullptr;
	statd_thread_slots = this_thread->slots;
	return &this_thread->slots->slots[id];
}

void thread_unadmit(struct thread *thread)
{
	__atomic_store_n(&thread->slots->spans, 0, __ATOMIC_RELAXED);
	__atomic_store_n(&thread->recorder.bound, 0, __ATOMIC_RELAXED);
	thread->recorder.named = false;
}

void thread_forget_times(struct thread *thread)
{
	for (size_t i = 0; thread->recorder.record && i < SPAN_DEPTH_MAX; i++) {
		count_store(&thread->recorder.record->open[i].began, 0);
		count_store(&thread->recorder.record->open[i].item, 0);
	}
}

void threads_evict(struct segment *segment)
{
	for (struct thread *thread = segment->threads; thread; thread = thread->next) {
		__atomic_store_n(&thread->slots->count, 0, __ATOMIC_RELAXED);
		thread_unadmit(thread);
	}
}

bool threads_present(const struct segment *segment)
{
	for (; segment; segment = segment->older)
		for (const struct thread *thread = segment->threads; thread; thread = thread->next)
			if (thread->record->tid)
				return true;
	return false;
}
