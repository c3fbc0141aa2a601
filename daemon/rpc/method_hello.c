/* hello and doorbell: a connection becomes a tracked process. */
#include <errno.h>

#include "daemon/input/fdstore.h"
#include "daemon/input/profiler.h"
#include "daemon/input/sampler.h"
#include "daemon/rpc/methods.h"
#include "daemon/rpc/params.h"
#include "daemon/rpc/peer.h"

#ifndef SO_PEERPIDFD
#define SO_PEERPIDFD 77
#endif

static int take_segment(struct call *call, struct segment **ret_segment)
{
	struct peer *peer = call->peer;

	if (peer->segment_fd < 0 && peer->fd_lost)
		return -EMFILE;
	if (peer->segment_fd < 0)
		return call_fail(call, RPC_INVALID_PARAMS,
		                 "segment: no memfd that is sealed against shrinking came with it");

	int r = segment_open(&peer->segment_fd, ret_segment);

	if (r == -EPROTO)
		return call_fail(call, RPC_VERSION, "segment: this daemon reads version %d only", SEGMENT_VERSION);
	return r == -EBADMSG ? call_fail(call, RPC_INVALID_PARAMS, "segment: its header is garbled") : r;
}

/* A process keeps the user that it first attached as, so this looks past the peer's. */
static struct tracker *tracker_of_segment(const struct call *call, const struct segment *segment)
{
	pid_t pid = call->peer->credentials.pid;
	struct tracker *tracker = tracker_next(call->manager, pid, nullptr);

	while (tracker && !source_find(tracker->process, segment->id))
		tracker = tracker_next(call->manager, pid, tracker);
	return tracker;
}

static int track_peer(struct call *call, const char *app, struct tracker **ret_tracker)
{
	const struct peer *peer = call->peer;
	AUTO(drop_candidate) struct candidate candidate = { peer->user, peer->credentials.pid, .pidfd = -1 };

	if (candidate.pid <= 0)
		return call_fail(call, RPC_STATE,
		                 "the daemon cannot see this process; run it in the host's pid namespace");
	/* A tracked tree first, so that the process is found as its member, and its parents with it. */
	if (call->manager->sampler->scanner)
		tree_scan(call->manager->sampler);
	getsockopt(peer->fd, SOL_SOCKET, SO_PEERPIDFD, &candidate.pidfd, &(socklen_t){ sizeof(int) });

	int r = candidate_identify(&candidate, peer->accepted_at);

	return r < 0 ? r : tracker_get(call->manager, &candidate, app, ret_tracker);
}

/* Leaves the tracker NULL if the segment's process has ended, and it has been counted. */
static int hello_with_segment(struct call *call, struct tracker **tracker, uint64_t *ret_id)
{
	AUTO(drop_segment) struct segment *segment = nullptr;
	struct peer *peer = call->peer;
	int r = take_segment(call, &segment);

	if (!segment)
		return r;
	*tracker = tracker_of_segment(call, segment);
	if (*tracker ? (*tracker)->process->state != PROCESS_RUNNING
	             : store_segment_done(call->manager->store, peer->user->uid, segment->id)) {
		*tracker = nullptr;
		return 0;
	}
	if (!*tracker)
		r = track_peer(call, segment->app, tracker);
	*ret_id = segment->id;
	if (r == 0)
		r = tracker_attach(*tracker, &segment);
	return r;
}

static int hello_with_json(struct call *call, const char *app, struct tracker **ret_tracker)
{
	struct tracker *tracker = nullptr;
	int r = track_peer(call, app, &tracker);

	if (tracker && app)
		r = process_set_app(tracker->process, app);
	if (r < 0 || !tracker)
		return r;
	tracker->process->app_chosen = true;
	profile_greet(tracker);
	*ret_tracker = tracker;
	return 0;
}

static void peer_become(struct peer *peer, struct process *process)
{
	process->hidden = false;
	process_touch(process);
	/* After setuid(), the connection is another user's, and may not speak for the process. */
	if (process->entry.user != peer->user)
		return;
	process->app->references++;
	app_put(peer->app);
	peer->app = process->app;
	peer->process = process->entry.id;
}

int method_hello(struct call *call, uint64_t)
{
	uint64_t version = PROTOCOL_VERSION, segment_id = 0;
	const char *app = nullptr;
	bool with_segment = false;
	const struct param params[] = {
		{ "version", PARAM_COUNT, OPTIONAL, &version },
		{ "app", PARAM_NAME, OPTIONAL, &app },
		{ "segment", PARAM_FLAG, OPTIONAL, &with_segment },
	};
	struct tracker *tracker = nullptr;
	int r = PARAMS(call, params);

	if (version != PROTOCOL_VERSION)
		return call_fail(call, RPC_VERSION, "version: this daemon speaks version %d only", PROTOCOL_VERSION);
	if (r == 0)
		r = with_segment ? hello_with_segment(call, &tracker, &segment_id)
		                 : hello_with_json(call, app, &tracker);
	/* The library takes any line for a welcome, and tries again after a hang-up. */
	if (r < 0 && with_segment && !call->code)
		peer_hang_up(call->peer);
	if (r < 0)
		return r;
	if (tracker) {
		peer_become(call->peer, tracker->process);
		fdstore_keep(tracker);
	}
	/* Only now, so that the first line the library reads is its welcome. */
	if (tracker && segment_id)
		bell_tie(&call->peer->bell, source_find(tracker->process, segment_id)->segment);

	struct writer *writer = call_result(call);

	write_open(writer, nullptr, '{');
	write_count(writer, "version", PROTOCOL_VERSION);
	write_integer(writer, "pid", call->peer->credentials.pid);
	write_close(writer, '}');
	return 0;
}

int method_doorbell(struct call *call, uint64_t)
{
	if (call->process)
		tracker_poke(call->process->tracker, WANT_LOOK);
	return params_read(call, call->params, nullptr, nullptr, 0);
}
