/* Where the daemon's socket is. */
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include "proto/base.h"

#define SYSTEM_SOCKET "/run/statd/statd.sock"

/* The sockets that a client tries, in order. */
struct addresses {
	size_t count;
	struct sockaddr_un list[2];
};

/* Returns 0 or -ENAMETOOLONG. */
int address_from_path(const char *path, struct sockaddr_un *ret_address);

/* The socket of a user's own daemon. Returns 0, -ENOENT without $XDG_RUNTIME_DIR, or -ENAMETOOLONG. */
int address_of_user(struct sockaddr_un *ret_address);

/* `path` if it is not NULL, else $STATD_SOCKET, else the system's socket and then the user's.
 * Returns 0 or -ENAMETOOLONG. */
int addresses_find(const char *path, struct addresses *ret_addresses);
