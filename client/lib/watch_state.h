/* What watches, ops and the op rule share, and the lock that makes checks take turns. It is held while a tensor is
 * read, so it is not the process's lock, and is always taken before that. */
#pragma once

#include <pthread.h>

#include "client/lib/rule.h"

/* It lies in a page that any kind of fork zeroes. A child thus has no watches, whose memory it may not be able to
 * reach, and a free lock. */
struct watching {
	bool quiet; /* there is nothing to check, so ops need no lock */
	pthread_mutex_t turnstile, lock;
	unsigned generation; /* differs from every ancestor's; 0 until the lock is first taken */

	struct watches watches;
	struct watch_bucket *by_name, spare_watches;
	size_t watch_count;
	void *piece; /* tensors are copied through it */
	struct op_stack *stacks, *spare_stacks;
	struct suspicions suspicions, spare_suspicions; /* oldest first */
	size_t suspicion_count, held_count;
	struct held_record *held;
	uint64_t ops_begun;
	const struct entry *last_op; /* to end */
	struct rule rule;
	uint64_t files_named;

	pthread_t checker; /* carries out an ordered check */
	bool has_checker;
};

extern struct watching *watching;

/* Return 0, or a negative errno and no lock: -EDEADLK if this thread holds it, as it does within a tensor's `read`.
 * watching_unlock() restores errno. */
int watching_lock(void);
int watching_lock_soon(void); /* also -ETIMEDOUT */
void watching_unlock(void);

/* Zeroed memory that is never freed, or NULL. */
void *watching_allocate(size_t size);

/* When to give up on a thread that may be stuck in a `read`. */
struct timespec watching_deadline(void);

static inline bool watching_is_quiet(void)
{
	return __atomic_load_n(&watching->quiet, __ATOMIC_RELAXED);
}

static inline bool watching_has_started(void)
{
	return __atomic_load_n(&watching->generation, __ATOMIC_RELAXED);
}
