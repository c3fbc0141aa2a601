/* What a process is doing: heartbeats, spans and steps. */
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
		process_touch(call->process);
	heartbeat_hear(*ret_heartbeat, idle, clock_ns(CLOCK_MONOTONIC));
	return 0;
}

static pid_t main_thread(const struct process *process)
{
	return process->container_pid ? process->container_pid : process->pid;
}

int method_beat(struct call *call, uint64_t deadline)
{
	const char *name = "";
	uint64_t timeout = UINT64_MAX;
	pid_t tid = main_thread(call->process);
	const struct param params[] = {
		{ "name", PARAM_NAME, REQUIRED, &name },
		{ "timeout_ns", PARAM_COUNT, OPTIONAL, &timeout },
		{ "thread", PARAM_PID, OPTIONAL, &tid },
	};
	struct heartbeat *heartbeat;
	int r = PARAMS(call, params);

	(void)deadline;
	if (r == 0 && !timeout)
		return call_fail(call, RPC_INVALID_PARAMS, "timeout_ns must be above 0");
	if (r == 0)
		r = hear(call, name, false, &heartbeat);
	if (r < 0)
		return r;
	if (timeout != UINT64_MAX && timeout != heartbeat->timeout) {
		heartbeat->timeout = timeout;
		process_touch(call->process);
	}
	heartbeat->tid = tid;
	tracker_alarm(call->process->tracker, heartbeat_deadline(heartbeat));
	return 0;
}

int method_idle(struct call *call, uint64_t deadline)
{
	const char *name = "";
	const struct param params[] = { { "name", PARAM_NAME, REQUIRED, &name } };
	struct heartbeat *heartbeat;
	int r = PARAMS(call, params);

	(void)deadline;
	return r < 0 ? r : hear(call, name, true, &heartbeat);
}

static int change_thread(struct call *call, struct thread *thread, const char *name, bool begin)
{
	if (begin)
		return thread_open_span(thread, name);
	if (thread_close_span(thread, name))
		return 0;
	return call_fail(call, RPC_STATE, "unbalanced: '%s' was not the innermost open span of thread %d", name,
	                 thread->tid);
}

static int span(struct call *call, bool begin)
{
	struct process *process = call->process;
	struct user *user = process->entry.user;
	const char *name = "";
	uint64_t item = 0;
	pid_t tid = main_thread(process);
	const struct param params[] = {
		{ "name", PARAM_NAME, REQUIRED, &name },
		{ "item", PARAM_COUNT, OPTIONAL, &item },
		{ "thread", PARAM_PID, OPTIONAL, &tid },
	};
	int r = PARAMS(call, params);
	struct thread *thread = thread_find(process->threads, tid);
	size_t weight = thread ? thread_weight(thread) : 0;

	if (r == 0 && (begin || !thread))
		r = user_check(user, LIMIT_MEMORY, sizeof(*thread));
	if (r < 0)
		return r;
	thread = thread_get(&process->threads, tid);
	if (!thread)
		return call_fail(call, RPC_LIMIT, "past the limit of %d threads with open spans", THREADS_MAX);
	r = change_thread(call, thread, name, begin);
	user_give(user, LIMIT_MEMORY, weight);
	if (thread->depth || thread->unbalanced)
		user_charge(user, LIMIT_MEMORY, thread_weight(thread));
	else
		thread_remove(&process->threads, thread);
	return r;
}

int method_span_begin(struct call *call, uint64_t deadline)
{
	(void)deadline;
	return span(call, true);
}

int method_span_end(struct call *call, uint64_t deadline)
{
	(void)deadline;
	return span(call, false);
}

int method_step(struct call *call, uint64_t deadline)
{
	uint64_t step = 0;
	const struct param params[] = { { "step", PARAM_COUNT, REQUIRED, &step } };
	int r = PARAMS(call, params);

	(void)deadline;
	if (r < 0)
		return r;
	call->process->stepped = true;
	call->process->step = step;
	if (call->id)
		process_touch(call->process);
	return 0;
}
