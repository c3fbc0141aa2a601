/* What the daemon tells its log about processes and findings. */
#pragma once

#include "daemon/model/model.h"
#include "daemon/model/process.h"

/* Logs the findings that were raised or resolved since the last call. */
void journal_findings(struct model *model);
void journal_exit(const struct process *process);
/* A line for each app that has running processes. */
void journal_summary(const struct model *model);
