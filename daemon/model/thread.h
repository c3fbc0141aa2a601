/* Threads and the spans that they have open. A process keeps those that JSON tells of; a snapshot adds the rest. */
#pragma once

#include <sys/types.h>
#include <uthash.h>

#include "proto/base.h"
#include "proto/limits.h"

#define THREADS_MAX 1024

struct thread {
	pid_t tid; /* as its process sees it */
	char name[16], wchan[64];
	char state; /* the kernel's letter, or 0 */
	uint32_t depth, unbalanced;
	char *open[SPAN_DEPTH_MAX]; /* outermost first */
	UT_hash_handle hh;
};

static inline size_t thread_named(const struct thread *thread)
{
	return least(thread->depth, SPAN_DEPTH_MAX);
}

struct thread *thread_find(struct thread *threads, pid_t tid);
/* Finds or makes it. NULL past THREADS_MAX, or without memory. */
struct thread *thread_get(struct thread **threads, pid_t tid);
void thread_remove(struct thread **threads, struct thread *thread);
void drop_threads(struct thread **threads);

/* Returns 0 or -ENOMEM. */
int thread_open_span(struct thread *thread, const char *name);
/* Closes the span and all inside it. False, and counted, unless it was the innermost. */
bool thread_close_span(struct thread *thread, const char *name);

/* The memory that it holds. */
size_t thread_weight(const struct thread *thread);

/* Adds a copy of each thread to a snapshot, as far as memory allows. */
void threads_copy(struct thread **snapshot, const struct thread *threads);
