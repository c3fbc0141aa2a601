/* What a daemon knows of one job. */
#pragma once

#include "client/statctl/ctl.h"

/* Set the first three, and zero the rest. */
struct outcome {
	struct rpc *rpc;
	pid_t keeper;       /* of the private daemon; 0 if the daemon is shared, and holds more than the job */
	json_int_t root_id; /* the daemon's id for statctl itself */

	json_t *processes;
	json_t *ids, *pids; /* of those, as numbered maps */
};

/* These return what rpc functions do. Loading finds the job's processes, and comes first. */
int outcome_load(struct outcome *outcome);
/* Visits the job's rows in one part of a dump. */
int outcome_walk(const struct outcome *outcome, const char *part, rpc_visitor *visit, void *context);
void outcome_clear(struct outcome *outcome);
