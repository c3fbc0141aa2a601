/* A store that runs out of room. */
#pragma once

#include "tests/support/daemon.h"

/* Pushes until the store has no more room, then checks that the daemon refuses changes, answers queries, and takes
 * changes again after `make_room`. Gives the number of pushes that were acknowledged. */
int64_t disk_fill_and_recover(void (*make_room)(void));
/* How many of them a dump shows. */
int64_t disk_total_kept(void);
