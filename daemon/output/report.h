/* The report of an ended process: what a dump would have said of it at its last moment, kept as text. */
#pragma once

#include "daemon/model/process.h"
#include "daemon/model/query.h"
#include "daemon/model/watch.h"
#include "daemon/output/writer.h"

#define REPORT_SERIES_MAX 1000

/* Adds a watch to those that report_compose() takes. `history` is NULL to keep none. */
void report_put_watch(struct buffer *watches, const struct watch_view *view, const struct watch_history *history);
/* Fills the process's report, before its sources retire, and takes `watches`. Returns 0 or -ENOMEM. */
int report_compose(struct process *process, const struct thread *threads, struct buffer *watches, uint64_t wall_ahead);

/* Writes the series that the filter's glob, app and kind select. With a cursor, it leaves out those of the user `uid`
 * that this has passed. */
void write_report_series(struct writer *writer, const struct report *report, const struct filter *filter,
                         const struct cursor *cursor, uid_t uid);
void write_report_watches(struct writer *writer, const struct report *report, const struct filter *filter);
/* As JSON; NULL if it was not kept. */
const char *report_history(const struct report *report, const char *name);
