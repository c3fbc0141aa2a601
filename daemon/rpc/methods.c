/* The table of methods, and the one place where a peer's identity decides what it may do. */
#include "daemon/rpc/methods.h"

#include <errno.h>

#include "daemon/rpc/peer.h"

enum access {
	ACCESS_OWN,     /* only what is the peer's user's, even for root */
	ACCESS_PROCESS, /* only the peer's process, after its hello */
	ACCESS_CONTROL, /* its user's; for root, everyone's */
	ACCESS_READ,    /* its user's; for root and the readers' group, everyone's */
	ACCESS_HOST,    /* everyone's; only for root and the daemon's own user */
};

static const struct {
	const char *name;
	method *run;
	enum access access;
} methods[] = {
	{ "counter.add", method_counter_add, ACCESS_OWN },
	{ "push", method_push, ACCESS_OWN },
	{ "counter.get", method_counter_get, ACCESS_OWN },
	{ "hello", method_hello, ACCESS_OWN },
	{ "doorbell", method_doorbell, ACCESS_OWN },
	{ "heartbeat.beat", method_beat, ACCESS_PROCESS },
	{ "heartbeat.idle", method_idle, ACCESS_PROCESS },
	{ "span.begin", method_span_begin, ACCESS_PROCESS },
	{ "span.end", method_span_end, ACCESS_PROCESS },
	{ "span.record", method_span_record, ACCESS_PROCESS },
	{ "span.event", method_span_event, ACCESS_PROCESS },
	{ "step", method_step, ACCESS_PROCESS },
	{ "report", method_report, ACCESS_OWN },
	{ "watch.add", method_watch_add, ACCESS_OWN },
	{ "watch.remove", method_watch_remove, ACCESS_OWN },
	{ "watch.sample", method_watch_sample, ACCESS_OWN },
	{ "watch.check", method_watch_check, ACCESS_CONTROL },
	{ "watch.ops", method_watch_ops, ACCESS_CONTROL },
	{ "watch.clear", method_watch_clear, ACCESS_CONTROL },
	{ "watch.history", method_watch_history, ACCESS_READ },
	{ "reset", method_reset, ACCESS_CONTROL },
	{ "forget", method_forget, ACCESS_CONTROL },
	{ "track", method_track, ACCESS_CONTROL },
	{ "untrack", method_untrack, ACCESS_CONTROL },
	{ "ended", method_ended, ACCESS_CONTROL },
	{ "profile.start", method_profile_start, ACCESS_CONTROL },
	{ "profile.stop", method_profile_stop, ACCESS_CONTROL },
	{ "profile.clear", method_profile_clear, ACCESS_CONTROL },
	{ "profile.save", method_profile_save, ACCESS_READ },
	{ "profile.summary", method_profile_summary, ACCESS_READ },
	{ "devices.update", method_devices_update, ACCESS_HOST },
	{ "status", method_status, ACCESS_READ },
	{ "dump", method_dump, ACCESS_READ },
	{ "metrics", method_metrics, ACCESS_READ },
};

/* By the groups that it had when it connected. */
static bool is_reader(const struct peer *peer)
{
	gid_t readers = peer->peers->readers;
	socklen_t size = 0;

	if (readers == (gid_t)-1 || peer->credentials.gid == readers)
		return readers != (gid_t)-1;
	getsockopt(peer->fd, SOL_SOCKET, SO_PEERGROUPS, nullptr, &size);

	AUTO(drop_memory) gid_t *groups = size ? malloc(size) : nullptr;

	if (!groups || getsockopt(peer->fd, SOL_SOCKET, SO_PEERGROUPS, groups, &size) < 0)
		return false;
	for (size_t i = 0; i < size / sizeof(gid_t); i++)
		if (groups[i] == readers)
			return true;
	return false;
}

int call_authorize(struct call *call, const char *name)
{
	uid_t uid = call->peer->user->uid;
	size_t i = 0;

	while (i < LENGTH(methods) && strcmp(methods[i].name, name) != 0)
		i++;
	if (i == LENGTH(methods))
		return call_fail(call, RPC_METHOD_NOT_FOUND, "there is no method '%.100s'", name);

	enum access access = methods[i].access;

	if (access == ACCESS_PROCESS && !call->process)
		return call_fail(call, RPC_STATE, "%s needs a running process that has said hello on this connection",
		                 name);
	if (access == ACCESS_HOST && uid != 0 && uid != geteuid())
		return call_fail(call, RPC_DENIED, "%s is only for root and the daemon's own user", name);
	call->reach = (struct reach){
		.uid = uid,
		.everyone = access == ACCESS_HOST || (access >= ACCESS_CONTROL && uid == 0) ||
		            (access == ACCESS_READ && is_reader(call->peer)),
	};
	call->method = methods[i].run;
	call->peer->needs_commit |= call->method != method_status;
	return 0;
}
