#include "daemon/model/thread.h"

#include <errno.h>

struct thread *thread_find(struct thread *threads, pid_t tid)
{
	struct thread *thread;

	HASH_FIND_INT(threads, &tid, thread);
	return thread;
}

struct thread *thread_get(struct thread **threads, pid_t tid)
{
	struct thread *thread = thread_find(*threads, tid);

	if (thread || HASH_COUNT(*threads) >= THREADS_MAX)
		return thread;
	thread = calloc(1, sizeof(*thread));
	if (thread) {
		thread->tid = tid;
		HASH_ADD_INT(*threads, tid, thread);
	}
	return thread;
}

static void thread_free(struct thread *thread)
{
	for (size_t i = 0; i < thread_named(thread); i++)
		free(thread->open[i]);
	free(thread);
}

void thread_remove(struct thread **threads, struct thread *thread)
{
	HASH_DEL(*threads, thread);
	thread_free(thread);
}

void drop_threads(struct thread **threads)
{
	struct thread *thread = *threads;

	HASH_CLEAR(hh, *threads);
	for (struct thread *next; thread; thread = next) {
		next = thread->hh.next;
		thread_free(thread);
	}
}

int thread_open_span(struct thread *thread, const char *name)
{
	if (thread->depth < SPAN_DEPTH_MAX) {
		thread->open[thread->depth] = strdup(name);
		if (!thread->open[thread->depth])
			return -ENOMEM;
	}
	if (thread->depth < UINT32_MAX)
		thread->depth++;
	return 0;
}

bool thread_close_span(struct thread *thread, const char *name)
{
	uint32_t depth = thread->depth;

	while (depth && depth <= SPAN_DEPTH_MAX && strcmp(thread->open[depth - 1], name) != 0)
		depth--;

	bool balanced = depth && depth == thread->depth;

	thread->unbalanced += !balanced;
	for (; depth && thread->depth >= depth; thread->depth--)
		if (thread->depth <= SPAN_DEPTH_MAX)
			free(thread->open[thread->depth - 1]);
	return balanced;
}

size_t thread_weight(const struct thread *thread)
{
	return sizeof(*thread) + thread_named(thread) * (NAME_BYTES_MAX + 16);
}

void threads_copy(struct thread **snapshot, const struct thread *threads)
{
	for (const struct thread *thread = threads; thread; thread = thread->hh.next) {
		struct thread *copy = thread_get(snapshot, thread->tid);

		if (!copy)
			return;
		for (size_t i = 0; i < thread_named(thread); i++)
			(void)thread_open_span(copy, thread->open[i]);
		if (copy->depth == SPAN_DEPTH_MAX)
			copy->depth = (uint32_t)greatest(copy->depth, thread->depth);
		copy->unbalanced += thread->unbalanced;
	}
}
