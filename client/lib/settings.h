/* What the program and its environment chose. A fork child keeps what its own environment does not replace. */
#pragma once

#include "proto/address.h"
#include "proto/limits.h"

struct settings {
	char app[NAME_BYTES_MAX + 1];
	bool app_given; /* by statd_init() */
	bool no_thread;
	bool profile;
	char socket[sizeof(struct sockaddr_un)]; /* as $STATD_SOCKET gave it */
	struct addresses addresses;
};

void settings_load(struct settings *settings);
