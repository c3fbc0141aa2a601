/* The report of an ended process: what a dump would have said of it at its last moment, kept as text. */
#pragma once

#include "daemon/model/process.h"
#include "daemon/model/query.h"
#include "daemon/output/writer.h"

#define REPORT_SERIES_MAX 1000

/* Fills the process's report, before its sources retire. Returns 0 or -ENOMEM. */
int report_compose(struct process *process, const struct thread *threads, uint64_t wall_ahead);

/* Writes the series that the filter's glob and app select. With a cursor, it leaves out those of the user `uid` that
 * this has passed. */
void write_report_series(struct writer *writer, const struct report *report, const struct filter *filter,
                         const struct cursor *cursor, uid_t uid);
