/* A source is what a process reports into one app through one way in: a segment, or its JSON connections. */
#pragma once

#include "daemon/model/growth.h"
#include "daemon/model/series.h"

/* What is known of a resource's share, beyond its counts. */
struct holding {
	uint64_t inherited, bequeathed; /* as in struct series_record */
	struct growth growth;
};

struct source {
	uint64_t id;
	struct process *process;
	struct app *app;
	struct source *next;
	struct list resources, others; /* its shares; resources are sampled, so they stand apart */
	bool retired;                  /* its program is gone: it holds nothing, and its gauges are void */

	uint64_t segment_id;     /* 0 for JSON */
	struct segment *segment; /* while the daemon has it open; not the model's business */
	uint64_t findings_read, updates_lost;
};

static inline struct list *source_list(struct source *source, enum kind kind)
{
	return kind == KIND_RESOURCE ? &source->resources : &source->others;
}

/* Finds or makes the source. Returns 0, -E2BIG past PROCESS_SOURCES_MAX, -EDQUOT or -ENOMEM. */
int source_get(struct process *process, const char *app, uint64_t segment_id, struct source **ret_source);
/* The source of this segment, or NULL. */
struct source *source_find(const struct process *process, uint64_t segment_id);
/* Its shares must be gone. */
void source_free(struct source *source);

/* Takes a share's new absolute value. What it gained counts for the current period if `recent`.
 * Returns 0, -EDQUOT or -ENOMEM. */
int share_observe(struct share *share, union cell value, bool recent);

struct holdings {
	struct balance balance;
	uint64_t inherited, bequeathed;
};

/* A process may acquire through one source and release through another. So its newest share of a resource answers
 * for all that are not retired, and the others hold nothing. */
struct holdings share_holdings(struct share *share);
/* What is live of a resource. Releasing what was inherited is no debt. */
struct balance part_balance(struct part part);

/* Moves one share of a retired source into its app's totals. Returns 1, 0 if none is left, or -ENOMEM. */
int source_fold_one(struct source *source);
