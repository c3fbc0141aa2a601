/* The clean-exit mark. */
#pragma once

#include "client/lib/writer.h"

struct ending {
	int status;
	uint64_t rss, rss_peak; /* 0 if unknown */
	bool has_children;      /* running, or not yet waited for */
};

/* Notes the process's children, and its memory, which the daemon may never have had the time to sample. */
void ending_measure(struct ending *ending);
void ending_mark(const struct ending *ending, struct segment *segment);
