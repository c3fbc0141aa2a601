/* Decides which processes record, and moves their spans from their rings into their recordings. */
#pragma once

#include "daemon/input/trace_clock.h"
#include "daemon/input/tracker.h"
#include "daemon/model/recording.h"

#define SESSIONS_MAX 64 /* of one user */

/* An order to record that also holds for processes that start later. */
struct session {
	struct session *next;
	struct reach reach;
	char app[NAME_BYTES_MAX + 1]; /* empty for any */
	bool flight;
};

struct profiler {
	struct trace_clock clock;
	struct session *sessions;
};

/* NULL without memory. */
struct profiler *profiler_new(void);
void profiler_free(struct profiler *profiler);
/* What to add to a time of the trace clock, for the wall clock's. */
uint64_t profiler_wall_ahead(struct profiler *profiler);

/* Returns 0, -E2BIG past SESSIONS_MAX, or -ENOMEM. */
int session_begin(struct profiler *profiler, struct reach reach, const char *app, bool flight);
/* Ends those that the caller may end, for this app or, if it is empty, for any. Returns how many. */
size_t sessions_end(struct profiler *profiler, struct reach reach, const char *app);

/* Starts a recording from now, unless one is on, and orders the process to record. Returns 0, -EDQUOT or -ENOMEM. */
int profile_start(struct tracker *tracker, bool flight);
/* For a process that has just said hello: it records if a session, its tree or its own segment says so. */
void profile_greet(struct tracker *tracker);
/* Orders it to stop. profile_finish() follows when it has obeyed and been read. */
void profile_order_stop(struct tracker *tracker);
void profile_finish(struct tracker *tracker, enum recording_state state);

/* Notes the spans that are open in its segments now, unless it has been told to stop. */
void profile_note_open(struct tracker *tracker);
void profile_note_memory(struct tracker *tracker, enum level_kind kind);

/* segment_spans.c */

/* Takes in what the segment's rings held when `ring` was 0. False if it ran out of time; `ring` keeps its place. */
bool segment_drain(struct segment *segment, struct recording *recording, struct trace_clock *clock, size_t *ring,
                   uint64_t deadline);
/* Passes over all that they hold, for a recording that is new. */
void segment_skip_spans(struct segment *segment);
/* Each recording numbers the names anew. */
void segment_forget_names(struct segment *segment);
void segment_note_open(struct segment *segment, struct recording *recording, const struct trace_clock *clock);
