/* The forms of a job's report. They return what rpc functions do. */
#pragma once

#include "client/statctl/run/job.h"
#include "client/statctl/run/outcome.h"

int summary_print(FILE *out, const struct job *job, const struct outcome *outcome);
/* The series alone. */
int summary_write_csv(FILE *out, const struct outcome *outcome);
/* In the shape of a dump, with one more member, "run". */
int summary_write_json(FILE *out, const struct job *job, const struct outcome *outcome);
