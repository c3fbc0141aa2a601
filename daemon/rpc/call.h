/* One request or notification, as its method sees it. */
#pragma once

#include <jansson.h>

#include "daemon/manager.h"
#include "daemon/output/writer.h"

struct call {
	struct manager *manager;
	struct peer *peer;
	json_t *id; /* NULL in a notification */
	json_t *params;
	struct reach reach;      /* whom this method may read or control */
	struct process *process; /* the peer's, if it has said hello and runs; good until the method returns */
	struct user *payer;      /* whose limit a refusal is about */

	/* A method that needs more turns returns PROGRESS_MORE or PROGRESS_WAIT, and is then called again. It keeps its
	 * state in `job`, which is freed for it. */
	int (*method)(struct call *call, uint64_t deadline);
	void *job;
	void (*drop_job)(void *job); /* if set, frees what the job owns */

	struct writer writer;
	bool answering;
	enum rpc_code code;
	char message[600];
};

/* Starts the reply, once nothing can fail any more. The method writes one value; if it does not, the result is {}. */
struct writer *call_result(struct call *call);

/* Notes an error, and returns a failure for the method to return. A method may also return -EDQUOT, -ENOMEM, or
 * -EIO from the store, without calling this. */
PRINTF(3) int call_fail(struct call *call, enum rpc_code code, const char *format, ...);

/* Gives the call a zeroed job. Returns 0, -EDQUOT or -ENOMEM. */
int call_start_job(struct call *call, size_t size);

/* Stores what a request has changed. If this fails, the method takes the change back. */
int call_commit(struct call *call);

/* The app that the peer's data goes under, unless it names another. */
const char *call_app(const struct call *call, const char *named);

/* methods.c: finds the method and applies its access rule. */
int call_authorize(struct call *call, const char *name);
