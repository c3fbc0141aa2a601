/* Recordings as events of Chrome trace JSON, and as parts of other replies. */
#pragma once

#include "daemon/model/finding.h"
#include "daemon/model/recording.h"
#include "daemon/output/writer.h"

struct trace {
	struct writer *writer;
	uint64_t start; /* times count from here, so that a double holds them exactly */
};

/* The earliest time in it. */
uint64_t recording_start(const struct recording *recording);

void trace_process(const struct trace *trace, const struct recording *recording);
/* Its name. */
void trace_track(const struct trace *trace, const struct recording *recording, const struct track *track);
void trace_open_span(const struct trace *trace, const struct recording *recording, struct mark span);
void trace_chunk(const struct trace *trace, const struct recording *recording, const struct chunk_of_marks *chunk);
void trace_finding(const struct trace *trace, const struct finding *finding, uint64_t time);

/* The member "last_spans". `wall_ahead` turns a time of the trace clock into one of the wall clock. */
void write_last_spans(struct writer *writer, const struct recording *recording, uint64_t wall_ahead);
