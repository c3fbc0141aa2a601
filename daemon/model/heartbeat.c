#include "daemon/model/heartbeat.h"

#include <errno.h>

#include "daemon/model/finding.h"
#include "daemon/model/process.h"

const char *const heartbeat_state_names[HEARTBEAT_STATES] = { "waiting", "ok", "idle", "stalled" };

static size_t heartbeat_size(const char *name)
{
	return sizeof(struct heartbeat) + strlen(name) + 1;
}

int heartbeat_get(struct process *process, const char *name, struct heartbeat **ret_heartbeat)
{
	struct heartbeat *heartbeat;

	HASH_FIND_STR(process->heartbeats, name, heartbeat);
	if (!heartbeat) {
		if (HASH_COUNT(process->heartbeats) >= HEARTBEATS_MAX)
			return -E2BIG;

		int r = user_allocate(process->entry.user, heartbeat_size(name), &heartbeat);

		if (r < 0)
			return r;
		heartbeat->process = process;
		heartbeat->timeout = HEARTBEAT_TIMEOUT_DEFAULT;
		memcpy(heartbeat->name, name, strlen(name));
		HASH_ADD_STR(process->heartbeats, name, heartbeat);
	}
	*ret_heartbeat = heartbeat;
	return 0;
}

void heartbeat_free(struct heartbeat *heartbeat)
{
	struct process *process = heartbeat->process;

	HASH_DEL(process->heartbeats, heartbeat);
	user_free(process->entry.user, heartbeat, heartbeat_size(heartbeat->name));
}

void heartbeat_hear(struct heartbeat *heartbeat, bool idle, uint64_t now)
{
	if (heartbeat->state == HEARTBEAT_STALLED) {
		finding_resolve(heartbeat->process->entry.user->model, heartbeat->finding);
		process_touch(heartbeat->process);
	}
	heartbeat->state = idle ? HEARTBEAT_RESTING : HEARTBEAT_OK;
	heartbeat->heard_at = now;
}

uint64_t heartbeat_deadline(const struct heartbeat *heartbeat)
{
	return heartbeat->state == HEARTBEAT_OK ? count_add(heartbeat->heard_at, heartbeat->timeout) : UINT64_MAX;
}
