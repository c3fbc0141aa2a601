/* One connection. Its task reads lines, runs them, and sends the replies once the store has what they tell of. */
#pragma once

#include <sys/socket.h>

#include "daemon/input/segment.h"
#include "daemon/rpc/exchange.h"
#include "daemon/rpc/lookahead.h"

/* What all connections share. */
struct peers {
	struct manager *manager;
	struct peer *all;
	gid_t readers; /* the group that may read everything, or -1 */
	struct change change;
};

struct peer {
	struct manager *manager;
	struct peers *peers;
	struct peer *next, *prev;
	int fd;
	struct ucred credentials;
	struct user *user;
	uint64_t accepted_at; /* CLOCK_BOOTTIME */
	struct task task;
	struct event *readable, *writable;

	struct buffer in, out;
	size_t line, line_end;       /* in `in`: the line in hand, or else how far it has been searched for one */
	struct lookahead *lookahead; /* of `in` */
	bool has_line;
	bool discarding;   /* the rest of a line that was refused */
	bool needs_commit; /* it has changed or been shown figures since its last reply */
	bool ended;        /* its input has */
	bool deaf;         /* nothing more can be sent */
	bool hanging_up;   /* nothing more is read */
	size_t charged;    /* against its user's buffers */

	struct debt debt;
	uint64_t consumed;                /* bytes, in all */
	uint64_t mark_bytes, mark_ticket; /* all that it had sent when the ticket was taken */

	int segment_fd; /* that it has sent, until its hello takes it */
	bool fd_lost;   /* for lack of descriptors */
	struct bell bell;
	uint64_t process;
	struct app *app;
	struct handles *handles;
	struct exchange exchange;
};

/* Takes the descriptor. A connection past a limit is told so and closed. */
void peer_accept(struct peers *peers, int fd);
void peers_free(struct peers *peers);

/* The process that said hello here, while it runs. */
struct process *peer_process(const struct peer *peer);
/* Closes the connection after what is written so far. */
void peer_hang_up(struct peer *peer);
/* Whether a long reply should pause until the peer has read more. */
bool peer_backed_up(const struct peer *peer);

/* Charges its user for what it holds now. True, and counted as a refusal, if that is past the limit. */
bool peer_buffers_full(struct peer *peer);

/* peer_io.c */
/* Reads what is there, up to `most` bytes. False if that is nothing. */
bool peer_receive(struct peer *peer, size_t most);
void peer_send(struct peer *peer);

/* method_push.c */
void handles_free(struct peer *peer);
