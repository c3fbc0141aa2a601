/* The listening socket. */
#pragma once

#include "daemon/rpc/peer.h"

struct listener {
	int fd;
	bool bound; /* by us, so its file is ours to remove */
	struct peers peers;
	struct event *event, *pause;
	uint64_t failure_logged;
};

/* Listens on the descriptor, or at the address if that is -1. Logs why it fails. */
int listener_open(struct listener *listener, int fd, const struct sockaddr_un *address);
int listener_start(struct listener *listener, struct manager *manager);
/* Takes those who are waiting, and no more after them. */
void listener_stop(struct listener *listener);
void listener_close(struct listener *listener, const struct sockaddr_un *address);
