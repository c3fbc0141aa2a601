/* The program that `statctl run` runs, with all its descendants. */
#pragma once

#include <signal.h>

#include "client/statctl/ctl.h"

struct job {
	const char *socket_path; /* of the daemon that watches it */
	struct rpc rpc;
	bool daemon_is_silent, announced;

	pid_t pid;
	bool ended;
	int wait_status;
	uint64_t elapsed;
	uint64_t peak_rss; /* of the largest process that any parent in the tree waited for */

	uint64_t began;
	sigset_t taken, original_mask;
	struct sigaction original_child_action;
};

/* Takes over signals for good, and adopts orphans from now on. */
void job_prepare(struct job *job);
/* As in a shell, the status is 127 if there is no such program, 126 if it cannot run, and 128 + a signal that came
 * first. */
int job_start(struct job *job, char **argv);
/* Passes signals on until the program ends, then waits up to `linger` for what it left running.
 * After that, Ctrl-C ends statctl. */
void job_wait(struct job *job, uint64_t linger);
/* The program's exit status, or 128 and its signal. */
int job_status(const struct job *job);
