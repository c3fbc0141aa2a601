/* A real daemon inside the fuzzer, made anew for each input. It has no socket and no store on disk, and the only
 * process that it can see is this one. */
#pragma once

#include "daemon/rpc/peer.h"
#include "tests/fuzz/fuzz.h"

#define REQUEST(method, params) "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"" method "\",\"params\":{" params "}}\n"

struct rig {
	struct manager manager;
	struct peers peers;
};

/* With `tight`, the limits are so low that a short input runs into them. */
void rig_open(struct rig *rig, bool tight);
/* Requires that all that was charged to a limit has been given back. */
void rig_close(struct rig *rig);

/* Sends the bytes on a new connection, with `fd` unless it is -1, and runs the daemon until it hangs up. Requires that
 * each reply is JSON-RPC. */
void rig_talk(struct rig *rig, const char *bytes, size_t size, int fd);

/* Has the model written out in every format. */
void rig_show(struct rig *rig);

/* Makes the daemon believe that this process has ended, if it tracks it. */
void rig_end_process(struct rig *rig, int wait_status);
