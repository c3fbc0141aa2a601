/* The daemon's command line. */
#pragma once

#include <limits.h>
#include <sys/un.h>

#include "daemon/model/user.h"

struct options {
	struct sockaddr_un socket;
	char state_dir[PATH_MAX];                              /* empty with --no-store */
	char metrics_host[256], metrics_port[sizeof("65535")]; /* no host means every address; no port, no server */
	const char *driver_root;
	uint64_t sample_interval, period, summary_interval;
	uint64_t growth_interval; /* 0 for the sample interval */
	struct quota quota;
	bool quiet;
};

/* Returns 0 to go on, 1 after --help or --version, or -EINVAL after saying what is wrong. */
int options_parse(int argc, char **argv, struct options *options);
