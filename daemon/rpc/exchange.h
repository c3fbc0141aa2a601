/* JSON-RPC: turns one line into calls, and their outcomes into replies. */
#pragma once

#include "daemon/rpc/call.h"
#include "daemon/rpc/parser.h"

/* Starts zeroed. */
struct exchange {
	struct parse parse;
	bool parsed;
	size_t next;      /* message of a batch */
	bool replied;     /* to any message of it */
	struct call call; /* in progress if it has a method */
	size_t job_size;
};

/* Goes on with the line, which stays the same until this returns PROGRESS_DONE. */
enum progress exchange_run(struct peer *peer, const char *line, size_t size, uint64_t deadline);
void exchange_clear(struct exchange *exchange);

/* Answers a line that is not even parsed: it is too long, or else its user's buffers are full. */
void exchange_refuse(struct peer *peer, bool too_long);
