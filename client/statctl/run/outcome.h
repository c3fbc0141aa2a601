/* What a daemon knows of one job. */
#pragma once

#include "client/statctl/ctl.h"

/* Set the first four, and zero the rest. */
struct outcome {
	struct rpc *rpc;
	pid_t keeper;        /* of the private daemon; 0 if the daemon is shared, and holds more than the job */
	json_int_t root_id;  /* the daemon's id for statctl itself */
	json_int_t root_pid; /* and its pid there, which is not ours in a container */

	uint64_t peak_rss;            /* of the largest process */
	json_int_t processes_omitted; /* which a private daemon no longer keeps */
	json_t *processes;            /* if none was seen to reach that peak, a last one without a pid stands in */
	json_t *ids, *pids;           /* numbered maps: of every process to whether it is ours, and of our pids */
};

/* These return what rpc functions do. Loading finds the job's processes, and comes first. `peak_rss` is the
 * kernel's figure for the job. */
int outcome_load(struct outcome *outcome, uint64_t peak_rss);
/* Whether the process with this id is one of the job's. */
bool outcome_has(const struct outcome *outcome, json_int_t id);
/* Visits the job's rows in one part of a dump. */
int outcome_walk(const struct outcome *outcome, const char *part, rpc_visitor *visit, void *context);
void outcome_clear(struct outcome *outcome);
