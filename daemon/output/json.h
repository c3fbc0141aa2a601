/* The model's objects, as a dump shows them. */
#pragma once

#include "daemon/model/finding.h"
#include "daemon/model/process.h"
#include "daemon/model/query.h"
#include "daemon/model/watch.h"
#include "daemon/output/writer.h"

/* `period` is how long the last whole period took. A keyless writer makes the row an array. */
void write_row(struct writer *writer, const struct row *row, enum grouping by, uint64_t period);
/* `history` may be NULL. */
void write_samples(struct writer *writer, const struct watch_history *history);
void write_watch(struct writer *writer, const struct watch_view *watch);
void write_sample(struct writer *writer, const char *key, const struct named_sample *named);
void write_verdicts(struct writer *writer, const char *key, unsigned verdicts);
void write_finding(struct writer *writer, const struct finding *finding);

/* These two write members, without the braces. `threads` is a snapshot; for `wall_ahead`, see trace.h. */
void write_process_summary(struct writer *writer, const struct process *process);
void write_process_detail(struct writer *writer, const struct process *process, const struct thread *threads,
                          uint64_t wall_ahead);
