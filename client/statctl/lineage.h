/* Who started whom. */
#pragma once

#include <jansson.h>

struct relative {
	json_t *process; /* borrowed */
	size_t depth;    /* 0 if its parent is not among the processes */
	bool youngest;   /* of its parent's children */
};

/* Orders an array of processes so that each is followed by its descendants, oldest first. The caller frees the list,
 * which ends with a NULL process. */
struct relative *lineage_list(json_t *processes);
