#include "daemon/model/heartbeat.h"

#include <errno.h>

#include "daemon/model/finding.h"
#include "daemon/model/model.h"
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
		heartbeat->entry.user = process->entry.user;
		heartbeat->entry.id = ++process->entry.user->model->heartbeats.last_id;
		heartbeat->process = process;
		heartbeat->timeout = HEARTBEAT_TIMEOUT_DEFAULT;
		memcpy(heartbeat->name, name, strlen(name));
		HASH_ADD_STR(process->heartbeats, name, heartbeat);
		heartbeat_touch(heartbeat);
	}
	*ret_heartbeat = heartbeat;
	return 0;
}

void heartbeat_touch(struct heartbeat *heartbeat)
{
	roster_touch(&heartbeat->entry.user->model->heartbeats, &heartbeat->entry);
}

void heartbeat_remove(struct heartbeat *heartbeat)
{
	HASH_DEL(heartbeat->process->heartbeats, heartbeat);
	heartbeat->entry.removed = true;
	heartbeat_touch(heartbeat);
}

void heartbeat_free(struct heartbeat *heartbeat)
{
	user_free(heartbeat->entry.user, heartbeat, heartbeat_size(heartbeat->name));
}

void heartbeat_hear(struct heartbeat *heartbeat, bool idle, uint64_t now)
{
	if (heartbeat->state == HEARTBEAT_STALLED) {
		finding_resolve(heartbeat->entry.user->model, heartbeat->finding);
		heartbeat_touch(heartbeat);
	}
	heartbeat->state = idle ? HEARTBEAT_RESTING : HEARTBEAT_OK;
	heartbeat->heard_at = now;
}

uint64_t heartbeat_deadline(const struct heartbeat *heartbeat)
{
	return heartbeat->state == HEARTBEAT_OK ? count_add(heartbeat->heard_at, heartbeat->timeout) : UINT64_MAX;
}
