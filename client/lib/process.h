/* The library's state in this process, and the one lock that every slow path takes. */
#pragma once

#include <pthread.h>

#include "client/lib/writer.h"

enum profiling {
	PROFILING_OFF,
	PROFILING_PROVISIONAL, /* from start-up until the daemon has said whether it wants the spans */
	PROFILING_ON,
};

/* It lies in a page that any kind of fork zeroes, so a child starts with a free lock and no segment. */
struct process {
	pthread_mutex_t lock;
	struct segment *segment; /* the newest; NULL until the first get or update */
	bool introduced;         /* we know how this process came to be */
	bool raw;                /* by a fork that skipped the handlers, so libc's own locks may be held for good */
	bool kept;               /* the keeper thread runs */
	bool keeper_starting;
	bool exiting;
	bool obeying; /* a thread is carrying out an order for the watches */
	enum profiling profiling;
	uint64_t next_visit; /* without a keeper: when a caller should next look at the connection */
};

extern struct process *process;

/* Returns 0, or a negative errno and no lock. process_unlock() restores errno. */
int process_lock(void);
void process_unlock(void);

/* Runs `work` under the lock, with the process's segment, which it makes and hands over if need be. The work may be run
 * twice. Returns its result, and leaves errno alone. */
int process_run(int (*work)(struct segment *segment, void *context), void *context);

/* Checks each connection, and with `reconnect` also mends it, and heeds the daemon's orders. Returns whether all are
 * up. Needs the lock. */
bool process_tend(bool reconnect);

void process_visit_slowly(void);

static inline bool process_is_kept(void)
{
	return __atomic_load_n(&process->kept, __ATOMIC_RELAXED);
}

static inline bool process_records(void)
{
	return __atomic_load_n(&process->profiling, __ATOMIC_RELAXED) != PROFILING_OFF;
}

/* Gets and beats do the keeper's work where there is no keeper. */
static inline void process_visit(void)
{
	if (!process_is_kept())
		process_visit_slowly();
}
