/* What the processes of a soak share. */
#pragma once

#include "tests/system/support/children.h"
#include "tests/system/support/ledger.h"

#define MILLISECOND_US 1000

/* A healthy heartbeat's timeout. The daemon is sometimes stopped for longer. */
#define PATIENCE_SECONDS 5

extern struct soak {
	atomic_bool stopping;
	atomic_uint life; /* odd while a daemon is up; it rises before each kill and after each start */
	atomic_uint processes, notable_processes, jobs, exact_jobs, jobs_killed, jobs_stopped, faults_found, traces;
} *soak;

/* Whether one daemon has been up since soak->life had this value. */
static inline bool life_lasts(unsigned life)
{
	return life % 2 && soak->life == life;
}

static inline void sleep_below(unsigned milliseconds)
{
	usleep((useconds_t)random_below((uint64_t)milliseconds * MILLISECOND_US));
}
