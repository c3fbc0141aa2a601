/* Holds the daemon's parts together, and is the one place that orders them: apply, store, then reply. */
#pragma once

#include "daemon/arrears.h"
#include "daemon/model/change.h"
#include "daemon/options.h"
#include "daemon/scheduler.h"
#include "daemon/store/store.h"

struct manager {
	struct options options;
	struct model model;
	struct store *store;
	struct event_base *base;
	struct scheduler scheduler;
	struct arrears arrears;
	struct sampler *sampler;
	uint64_t started_at, started; /* on the wall clock, and on CLOCK_BOOTTIME */

	bool failing;
	uint64_t retry_at, failure_logged;
	struct event *flush;

	uint64_t held_at_trim, held_most; /* the model's bytes when memory last went back to the kernel, and since */
	bool trim_again;                  /* the burst may not have been over */

	struct task rewrite;
	struct cursor *rewrite_cursor; /* while the log is being rewritten */
};

/* Completes a manager whose options are set. Logs why it fails. */
int manager_open(struct manager *manager);
void manager_close(struct manager *manager);

/* One turn of the loop. What it leaves dirty is stored within a second. */
void manager_turn(struct manager *manager);

/* Stores all that is dirty. Whatever shows a client a figure calls this first, so that no crash takes one back. */
int manager_commit(struct manager *manager);

/* Applies a change. If it is to be acknowledged it is stored too, or else taken back with -EIO. */
int manager_apply(struct manager *manager, struct change *change, bool acknowledged);

/* Input and output reach each other only through these. */

/* Logs the end of a process, and makes its report for the next commit. */
void manager_report(struct process *process, const struct thread *threads, uint64_t wall_ahead);
void manager_summarize(struct manager *manager);
/* False if /proc does not tell. */
bool manager_own_rss(uint64_t *ret_bytes);
