/* The watches of this process: the program's, and those of the op rule. All of it needs watching_lock(). */
#pragma once

#include <sys/queue.h>

#include "client/lib/names.h"
#include "client/lib/writer.h"

TAILQ_HEAD(watches, watch);
LIST_HEAD(watch_bucket, watch);
TAILQ_HEAD(suspicions, suspicion);

struct watch {
	TAILQ_ENTRY(watch) in_order;
	LIST_ENTRY(watch) in_bucket; /* of its name, or among the spares */
	char name[NAME_BYTES_MAX + 1];
	statd_tensor tensor;
	uint32_t flags; /* enum watch_record_flag */
	bool stays_mapped;
	bool was_read; /* since it was started, or last failed to be */
	bool resting;  /* an ordered one between two armings: it is not checked, but its history stays */
	struct judge judge;
	uint64_t life;                /* raised whenever it is started or dropped */
	struct suspicions suspicions; /* of any of its lives, oldest first */

	uint64_t few_hashes[32]; /* in place of pages, for a small tensor */
	void *hash_pages;
	size_t hash_pages_size;
	uint64_t *hashes, *new_hashes; /* of each block */

	struct segment *segment;
	struct watch_record *record;
};

/* When a check is made. */
struct moment {
	enum sample_phase phase;
	const struct entry *op; /* that is beginning or ending, or NULL */
	const statd_tensor *outputs;
	size_t output_count;
};

/* Whether one of the moment's outputs overlaps the tensor. */
bool moment_declares(const struct moment *moment, const statd_tensor *tensor);

/* Makes a watch, or starts the one of this name afresh, and checks it. The name and the tensor are valid. `moment` is
 * NULL for the program's own. Returns the number of new findings, or a negative errno. */
int watch_start(const char *name, const statd_tensor *tensor, unsigned flags, const struct moment *moment);

/* Checks every watch. Returns the number of new findings; stomps are left to blame_settle(). */
int watches_check(const struct moment *moment);

void watches_rest_ordered(void);
void watches_drop_resting(void);
