/* What one process did while it was profiled. A recording outlives its process, but not the daemon.
 * Times are nanoseconds of the trace clock, which all processes share. */
#pragma once

#include "daemon/model/process.h"

#define CHUNK_BYTES (16 * KIB - 64)
#define FLIGHT_CHUNKS 256 /* of one process: 4 MiB, or about half a million spans */
#define LAST_SPANS 16

enum mark_kind {
	MARK_SPAN,
	MARK_EVENT,
	MARK_STEP,
	MARK_MEMORY, /* `name` is the level, and `item` its bytes */
};

struct mark {
	enum mark_kind kind;
	uint32_t name;
	pid_t tid;
	uint32_t depth; /* how many spans were open around it; this is not kept */
	uint64_t began, ended, item;
};

/* Marks, each packed against the one before. */
struct chunk_of_marks {
	struct chunk_of_marks *next, *prev;
	uint64_t serial; /* rises over all recordings */
	uint64_t earliest, last_time;
	pid_t last_tid;
	uint32_t count, size;
	bool sealed; /* a save has taken it as it is */
	char bytes[CHUNK_BYTES];
};

struct span_figures {
	uint64_t count, total, self, min, max;
};

struct span_name {
	struct span_figures figures; /* of all its spans, those that aged out too */
	uint32_t number;
	UT_hash_handle hh;
	char name[];
};

/* What a thread needs while it lives. */
struct nesting {
	uint64_t inside[SPAN_DEPTH_MAX +
	                2]; /* by depth: the time of the spans that ended there, in the open one above */
	uint64_t spans;
	uint64_t latest, ahead; /* of a JSON client: its latest time, and what is added to its times */
	struct mark last[LAST_SPANS];
	struct mark open[SPAN_DEPTH_MAX]; /* `ended` is unused; `began` is 0 where that is not known */
	uint32_t depth;
	bool noted; /* `open` is a snapshot of a segment's, and not kept up by messages */
};

struct track {
	pid_t tid;
	char name[16];
	struct nesting *nesting;
	UT_hash_handle hh;
};

enum recording_state {
	RECORDING_ON,
	RECORDING_STOPPED,
	RECORDING_ENDED,
};

struct recording {
	struct entry entry; /* the id is its process's */
	pid_t pid;
	struct app *app;
	enum recording_state state;
	bool flight, stop_asked;
	uint64_t began, ended;
	uint64_t records, lost, aged_out;

	struct chunk_of_marks *chunks;
	size_t chunk_count;
	struct span_name *names_by_text;
	struct list names;
	struct track *tracks;
};

/* Replaces any recording that the process had. Returns 0, -EDQUOT or -ENOMEM. */
int recording_new(const struct process *process, bool flight, uint64_t now, struct recording **ret_recording);
void recording_free(struct recording *recording);
/* A process takes another app at exec, or with its hello. */
void recording_set_app(struct recording *recording, struct app *app);

/* Each finds or makes it, and gives NULL past a limit. A track that is given has its nesting. */
struct span_name *recording_name(struct recording *recording, const char *text);
struct track *recording_track(struct recording *recording, pid_t tid);
/* For a thread that has gone. Its name stays. */
void recording_rest_track(struct recording *recording, pid_t tid);

/* Keeps the marks, or counts them as lost. They come many at once, so that draining outruns the fastest thread. */
void recording_add(struct recording *recording, const struct mark *marks, size_t count);
/* The same for marks of one thread, among which there may be spans. */
void recording_add_to_track(struct recording *recording, struct track *track, const struct mark *marks, size_t count);

/* Sends later marks to a chunk of their own. */
void recording_seal(struct recording *recording);

/* Whether the thread's latest span began at this time. */
bool nesting_just_ended(const struct nesting *nesting, uint64_t began);
/* A span has ended. If the snapshot has it as open, that is so no longer. */
void nesting_close_noted(struct nesting *nesting, uint32_t depth, uint64_t began);

struct mark_reader {
	const char *at, *end;
	struct mark mark;
};

struct mark_reader chunk_read(const struct chunk_of_marks *chunk);
/* Sets `mark` to the next one. False at the end. */
bool mark_next(struct mark_reader *reader);
