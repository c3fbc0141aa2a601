/* Goes over the watches that a filter selects: those of JSON clients, and then those in segments. */
#pragma once

#include "daemon/input/segment.h"
#include "daemon/model/model.h"
#include "daemon/model/query.h"

/* Starts zeroed, and keeps its place while the model changes. */
struct watch_walk {
	uint64_t watch;
	uint64_t process, source;
	size_t record;

	/* Where the last one was found. Good until the model changes. */
	const struct watch *found_watch;
	struct segment *found_segment;
	size_t found_record;
};

enum walk_step {
	WALK_DONE,
	WALK_FOUND,
	WALK_ON,
};

enum walk_step watch_walk_next(struct watch_walk *walk, const struct model *model, const struct filter *filter,
                               struct watch_view *ret_view);
