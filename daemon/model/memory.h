/* A process's memory: RSS, xsmem and device memory, with a bounded history of each. */
#pragma once

#include "daemon/model/user.h"

enum level_kind {
	LEVEL_RSS,
	LEVEL_XSMEM,
	LEVEL_DEVICE,
	LEVELS,
};

enum level_state {
	LEVEL_ABSENT,
	LEVEL_OK,
	LEVEL_DENIED,
	LEVEL_UNREADABLE,
	LEVEL_STALE,
	LEVEL_STATES,
};

extern const char *const level_names[LEVELS], *const level_state_names[LEVEL_STATES];

struct figures {
	uint64_t now, peak, samples;
	double sum;
};

#define GROUPS_MAX 256 /* in one level; further ones count in its sum alone */

/* An xsmem group, or a device. */
struct memory_group {
	struct memory_group *next;
	struct figures figures;
	unsigned origin; /* which driver tells of it */
	bool told;
	char name[];
};

struct level {
	enum level_state state;
	struct figures figures;
	struct memory_group *groups;
	uint64_t sampled_at; /* CLOCK_BOOTTIME */
};

#define HISTORY_POINTS 120

/* When it is full, neighbours merge and the interval doubles. */
struct history {
	uint64_t began;      /* CLOCK_BOOTTIME */
	uint64_t started_at; /* the same moment on the wall clock */
	uint64_t interval;
	size_t count;
	uint64_t points[LEVELS][HISTORY_POINTS]; /* the highest sample plus 1; 0 for none */
};

struct memory {
	struct level levels[LEVELS];
	struct history history;
};

uint64_t figures_average(const struct figures *figures);

void memory_sample(struct memory *memory, enum level_kind kind, uint64_t bytes, uint64_t peak, uint64_t now);
void memory_free(struct memory *memory, struct user *user);

/* Finds or makes a group. NULL if there is no room. */
struct memory_group *level_group(struct level *level, struct user *user, const char *name, unsigned origin);
/* A driver tells of its groups one by one. Afterwards, those that it left out hold nothing. */
void level_tell(struct level *level, struct user *user, const char *name, unsigned origin, uint64_t bytes,
                uint64_t peak);
void level_told_all(struct level *level, unsigned origin);
