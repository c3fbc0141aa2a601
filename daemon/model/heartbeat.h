/* A heartbeat of a process. Times are CLOCK_MONOTONIC, which stands still while the host sleeps. */
#pragma once

#include <sys/types.h>
#include <uthash.h>

#include "daemon/model/roster.h"

#define HEARTBEAT_TIMEOUT_DEFAULT (10 * SECOND)

enum heartbeat_state {
	HEARTBEAT_WAITING,
	HEARTBEAT_OK,
	HEARTBEAT_RESTING,
	HEARTBEAT_STALLED,
	HEARTBEAT_STATES,
};

extern const char *const heartbeat_state_names[HEARTBEAT_STATES];

struct heartbeat {
	struct entry entry;
	struct process *process;
	enum heartbeat_state state;
	uint64_t timeout, heard_at;
	pid_t tid;
	uint64_t finding; /* of the stall */

	struct source *source; /* whose segment holds it at `offset`; NULL for JSON */
	uint32_t offset;
	uint64_t pulse;

	UT_hash_handle hh;
	char name[];
};

/* Finds or makes it. Returns 0, -E2BIG past HEARTBEATS_MAX, -EDQUOT or -ENOMEM. */
int heartbeat_get(struct process *process, const char *name, struct heartbeat **ret_heartbeat);
void heartbeat_touch(struct heartbeat *heartbeat);
/* It is freed once the store knows. */
void heartbeat_remove(struct heartbeat *heartbeat);
void heartbeat_free(struct heartbeat *heartbeat);

/* A beat, or word that it is idle. Either one ends a stall. */
void heartbeat_hear(struct heartbeat *heartbeat, bool idle, uint64_t now);

/* When it will have stalled; UINT64_MAX if it is not expected to beat. */
uint64_t heartbeat_deadline(const struct heartbeat *heartbeat);
