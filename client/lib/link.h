/* A segment's connection to the daemon. Nothing here blocks. All of it needs the process's lock. */
#pragma once

#include "client/lib/writer.h"
#include "proto/address.h"

/* Both return 0 or a negative errno. */
int link_connect(struct segment *segment, const struct addresses *addresses);
/* Sends the segment, or a copy if its file is gone. A failure ends the connection. */
int link_hand_over(struct segment *segment);

/* Reads what the daemon has said. Returns whether the connection is still there. */
bool link_check(struct segment *segment);

/* Tells the daemon to look at the segment now. */
void link_ring(struct segment *segment);
