/* Versions and fixed limits that clients and the daemon agree on. */
#pragma once

#define STATD_RELEASE "0.1.0"
#define PROTOCOL_VERSION 1

#define REQUEST_BYTES_MAX 1048576 /* one line, without its line ending */
#define REQUEST_ITEMS_MAX 10000   /* values in one message, or messages in one batch */

#define NAME_BYTES_MAX 200 /* of a series, an app, a span, a heartbeat, a watch or an op */
#define LABELS_MAX 16
#define LABEL_BYTES_MAX 256 /* of a label's name, and of its value */

#define FINDING_KIND_BYTES_MAX 31
#define MESSAGE_BYTES_MAX 1000

#define SPAN_NAMES_MAX 65536 /* in one process */
#define SPAN_DEPTH_MAX 64    /* deeper spans are counted but not named */
#define SPAN_RINGS_MAX 4096  /* in one segment */
#define HEARTBEATS_MAX 4096  /* in one process */

#define WATCHES_MAX 10000      /* in one segment */
#define WATCH_HISTORY_SLOTS 64 /* one is always the writer's */

/* JSON-RPC's own error codes, then ours. */
enum rpc_code {
	RPC_PARSE_ERROR = -32700,
	RPC_INVALID_REQUEST = -32600,
	RPC_METHOD_NOT_FOUND = -32601,
	RPC_INVALID_PARAMS = -32602,
	RPC_INTERNAL_ERROR = -32603,
	RPC_DENIED = -32001,
	RPC_LIMIT = -32002,
	RPC_NOT_FOUND = -32003,
	RPC_STORE = -32004,
	RPC_VERSION = -32005,
	RPC_STATE = -32006,
};
