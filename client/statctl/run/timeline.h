/* The trace of one job. */
#pragma once

#include "client/statctl/run/job.h"
#include "client/statctl/run/outcome.h"

/* Saves it, once the outcome is loaded. A shared daemon then lets go of the job's recordings. */
int timeline_save(struct ctl *ctl, const struct job *job, const struct outcome *outcome, const char *path);
