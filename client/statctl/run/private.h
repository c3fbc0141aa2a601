/* A daemon of one's own, for the length of a run. */
#pragma once

#include "client/statctl/ctl.h"

/* All zero is none. */
struct private_daemon {
	pid_t keeper; /* the ancestor of all its processes; a child that only waits with __WCLONE see */
	int lifeline;
	struct sockaddr_un address;
};

/* The socket accepts connections at once, and the daemon answers when it is up. Call job_prepare() first: the
 * keeper relies on the signals that it blocks. */
int private_daemon_start(struct private_daemon *daemon, const char *sample_interval, const char *growth_interval);
/* Ends its processes and removes its socket. The same happens by itself if the caller dies. */
void private_daemon_stop(struct private_daemon *daemon);
