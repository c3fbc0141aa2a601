/* A blocking JSON-RPC client for statd's own programs. One request is in flight at a time. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "proto/address.h"
#include "proto/limits.h"

#define RPC_PATIENCE_SECONDS 30 /* of silence, after which a call gives up */

/* All zero is a closed connection. */
struct rpc {
	int patience; /* in seconds, if not the usual; set it before connecting */
	bool connected;
	int fd;
	struct sockaddr_un address;

	char *buffer;
	size_t start, end, capacity; /* the unread part of the reply, and the room for it */

	int code;           /* of the last refusal: an enum rpc_code */
	char message[2048]; /* a sentence about the last failure of any kind; it may hold users' text */
};

static inline void drop_json(json_t **value)
{
	json_decref(*value);
}

/* Connects to `path`, or to the usual places if that is NULL. Returns 0 or a negative errno: -ENOENT or
 * -ECONNREFUSED if no daemon listens. */
int rpc_connect(struct rpc *rpc, const char *path);
/* Keeps the connection if the daemon has not closed it, and else makes a new one. */
int rpc_reconnect(struct rpc *rpc, const char *path);
void rpc_close(struct rpc *rpc);

/* The calls take over `params`. NULL there, as a failed json_pack() gives, is -EINVAL.
 *
 * They return 0, or -EREMOTEIO if the daemon refused. After any other error the connection may be closed, as
 * `connected` tells: -ECONNRESET (the daemon went away), -ETIMEDOUT, -EBADMSG. */

/* `ret_result` may be NULL. */
int rpc_call(struct rpc *rpc, const char *method, json_t *params, json_t **ret_result);

/* Copies the result and a newline to `out` as it arrives, unparsed. The caller checks `out` for errors,
 * the first of which ends the copy and the connection. */
int rpc_copy(struct rpc *rpc, const char *method, json_t *params, FILE *out);

/* Walks a result that is an object, holding one value at a time. The visitor gets each element of a member that is
 * an array, and the value of any other member. */
typedef void rpc_visitor(void *context, const char *member, json_t *value);
int rpc_walk(struct rpc *rpc, const char *method, json_t *params, rpc_visitor *visit, void *context);
