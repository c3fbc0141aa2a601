/* The two forms of a job's report. They return what rpc functions do. */
#pragma once

#include "client/statctl/run/job.h"
#include "client/statctl/run/outcome.h"

/* Tables, or the series as CSV. */
int summary_print(FILE *out, enum format format, const struct job *job, const struct outcome *outcome);
/* In the shape of a dump, with one more member, "run". */
int summary_write_json(FILE *out, const struct job *job, const struct outcome *outcome);
