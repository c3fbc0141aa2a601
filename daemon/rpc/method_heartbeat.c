/* heartbeat.beat and heartbeat.idle. */
#include <errno.h>

#include "daemon/input/tracker.h"
#include "daemon/rpc/methods.h"
#include "daemon/rpc/params.h"

static int hear(struct call *call, const char *name, bool idle, struct heartbeat **ret_heartbeat)
{
	int r = heartbeat_get(call->process, name, ret_heartbeat);

	if (r == -E2BIG)
		return call_fail(call, RPC_LIMIT, "past the limit of %d heartbeats in one process", HEARTBEATS_MAX);
	if (r < 0)
		return r;
	/* A restarted daemon must know whether to expect the next beat. */
	if ((*ret_heartbeat)->state != (idle ? HEARTBEAT_RESTING : HEARTBEAT_OK))
		heartbeat_touch(*ret_heartbeat);
	heartbeat_hear(*ret_heartbeat, idle, clock_ns(CLOCK_MONOTONIC));
	return 0;
}

int method_beat(struct call *call, uint64_t)
{
	const char *name = "";
	uint64_t timeout = UINT64_MAX;
	pid_t tid = process_main_thread(call->process);
	const struct param params[] = {
		{ "name", PARAM_NAME, REQUIRED, &name },
		{ "timeout_ns", PARAM_COUNT, OPTIONAL, &timeout },
		{ "thread", PARAM_PID, OPTIONAL, &tid },
	};
	struct heartbeat *heartbeat;
	int r = PARAMS(call, params);

	if (r == 0 && !timeout)
		return call_fail(call, RPC_INVALID_PARAMS, "timeout_ns must be above 0");
	if (r == 0)
		r = hear(call, name, false, &heartbeat);
	if (r != 0)
		return r;
	if (timeout != UINT64_MAX && timeout != heartbeat->timeout) {
		heartbeat->timeout = timeout;
		heartbeat_touch(heartbeat);
	}
	heartbeat->tid = tid;
	tracker_alarm(call->process->tracker, heartbeat_deadline(heartbeat));
	return 0;
}

int method_idle(struct call *call, uint64_t)
{
	const char *name = "";
	const struct param params[] = { { "name", PARAM_NAME, REQUIRED, &name } };
	struct heartbeat *heartbeat;
	int r = PARAMS(call, params);

	return r < 0 ? r : hear(call, name, true, &heartbeat);
}
