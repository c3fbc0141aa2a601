#pragma once

#include "client/statctl/top/frame.h"

/* Whether there is a terminal to take over. */
bool screen_possible(void);
/* Shows the feed and obeys keys, until the user quits. */
int screen_run(struct feed *feed, const struct outlook *outlook);
