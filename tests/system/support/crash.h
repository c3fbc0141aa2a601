/* Ends the daemon again and again while clients of every kind count, and checks that each count arrives once. */
#pragma once

#include "tests/support/daemon.h"

struct crash_plan {
	unsigned rounds;
	/* Ends the daemon on $STATD_SOCKET and sees to it that another comes. */
	void (*interrupt)(void);
	/* Also start processes that end at any moment, whose counts only systemd's descriptor store can save. */
	bool workers;
};

/* The daemon is running before and after. */
void crash_run(struct crash_plan plan);
