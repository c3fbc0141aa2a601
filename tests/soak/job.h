/* A job is a client process that works until it is told to end, or is killed. */
#pragma once

#include "tests/soak/soak.h"

enum fate {
	FATE_HEALTHY,
	FATE_KILLED,
	FATE_STOPPED,
	FATE_LEAKING,
	FATE_STOMPING,
	FATES
};

/* A job's app is named for its fate, so a finding shows by itself whether it is a false one. */
extern const struct fate_names {
	const char *app, *finding;
} fates[FATES];

/* In shared memory. */
struct job {
	enum fate fate;
	unsigned accounts[3]; /* a counter, a timer and a resource, which nothing else adds to */
	atomic_bool beating, ending;
};

void job_threads(struct job *job);
void job_forks(struct job *job);
void job_json(struct job *job);
void job_tracked_json(struct job *job);
void job_statctl(struct job *job);
void job_profile(struct job *job);
