/* The daemon's orders, which lie in the segment. Once all are carried out, `obeyed` and the doorbell say so. */
#pragma once

#include "client/lib/writer.h"

/* Carries out those that take no time. Needs the process's lock. */
void orders_heed(struct segment *segment);

/* Carries out those for the watches. Call it without the lock. False if one is still to be done. */
bool orders_obey(void);
