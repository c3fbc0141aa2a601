/* Whether the daemon's memory, descriptors and store level off. */
#pragma once

#include "tests/soak/soak.h"

struct level {
	uint64_t memory, descriptors, store;
};

struct level level_of(pid_t daemon);

/* Notes a level of the daemon's long life, of which this share has passed. */
void levels_note(struct level level, double share);
/* Prints the verdicts, and fails on a bad one. */
void levels_judge(void);
