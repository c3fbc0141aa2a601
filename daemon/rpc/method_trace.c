/* profile.save: the selected recordings as one trace, no faster than the client reads. */
#include <errno.h>

#include "daemon/output/trace.h"
#include "daemon/rpc/methods.h"
#include "daemon/rpc/peer.h"
#include "daemon/rpc/selection.h"

#define EVENTS_AT_ONCE 256

/* A copy, since a span that closes during the save goes from its stack to a chunk that the save leaves out. */
struct open_span {
	uint64_t recording, recording_began;
	struct mark mark;
};

struct saving {
	struct selection selection;
	bool noted;
	struct catch_up drained;
	struct trace trace;
	uint64_t last_chunk; /* those after it came after the request */
	uint64_t wall_ahead;

	uint64_t recording; /* the last that is done */
	bool named;
	pid_t next_tid;                     /* of the next track; 0 when they are done */
	const struct chunk_of_marks *chunk; /* the last that is written, */
	uint64_t serial;                    /* and its number */

	struct buffer open_spans;
	size_t open_written; /* bytes of those */
};

static void saving_drop(void *job)
{
	buffer_free(&((struct saving *)job)->open_spans);
}

/* Stacks are noted before the rings are read once more, so that a span that closes meanwhile is in one or the other. */
static bool save_drained(struct call *call, struct saving *saving)
{
	for (const struct recording *recording = nullptr;
	     !saving->noted && (recording = selected_after(call, recording ? recording->entry.id : 0));)
		if (recording->state == RECORDING_ON)
			profile_note_open(process_running(&call->manager->model, recording->entry.id)->tracker);
	saving->noted = true;
	return sampler_caught_up(call->manager->sampler, &saving->drained, &saving->selection.filter, false);
}

static void copy_open_spans(struct buffer *out, const struct recording *recording)
{
	for (const struct track *track = recording->tracks; track; track = track->hh.next) {
		for (size_t i = 0; track->nesting && i < track->nesting->depth; i++) {
			struct open_span span = { recording->entry.id, recording->began, track->nesting->open[i] };

			span.mark.ended = recording->ended;
			buffer_put(out, &span, sizeof(span));
		}
	}
}

static int save_begin(struct call *call, struct saving *saving)
{
	struct model *model = &call->manager->model;
	uint64_t start = UINT64_MAX, records = 0, lost = 0, aged_out = 0;

	call->drop_job = saving_drop;
	for (struct recording *recording = nullptr;
	     (recording = selected_after(call, recording ? recording->entry.id : 0));) {
		if (recording->state == RECORDING_ON)
			recording->ended = trace_now(&call->manager->sampler->profiler->clock);
		recording_seal(recording);
		copy_open_spans(&saving->open_spans, recording);
		start = least(start, recording_start(recording));
		records += recording->records;
		lost = count_add(lost, recording->lost);
		aged_out = count_add(aged_out, recording->aged_out);
	}
	if (!selected_after(call, 0))
		return fail_no_recording(call);
	if (saving->open_spans.failed)
		return -ENOMEM;
	call->peer->exchange.job_size += saving->open_spans.capacity;

	struct writer *writer = call_result(call);

	saving->trace = (struct trace){ writer, start };
	saving->last_chunk = model->last_chunk;
	saving->wall_ahead = profiler_wall_ahead(call->manager->sampler->profiler);
	write_open(writer, nullptr, '{');
	write_open(writer, "otherData", '{');
	write_count(writer, "records", records);
	write_count(writer, "lost", lost);
	write_count(writer, "aged_out", aged_out);
	write_count(writer, "started_at", start + saving->wall_ahead);
	write_close(writer, '}');
	write_text(writer, "displayTimeUnit", "ns");
	write_open(writer, "traceEvents", '[');
	return 0;
}

static void save_tracks(struct saving *saving, const struct recording *recording)
{
	const struct track *track = recording->tracks;

	if (saving->named)
		HASH_FIND_INT(recording->tracks, &saving->next_tid, track);
	else
		trace_process(&saving->trace, recording);
	saving->named = true;
	for (size_t i = 0; track && i < EVENTS_AT_ONCE; i++, track = track->hh.next)
		trace_track(&saving->trace, recording, track);
	saving->next_tid = track ? track->tid : 0;
}

/* Writes chunks until it should pause. False when none is left. */
static bool save_chunks(struct call *call, struct saving *saving, const struct recording *recording, uint64_t deadline)
{
	const struct chunk_of_marks *chunk = recording->chunks;

	/* Chunks go oldest first, so the last one written is still there unless all are newer. */
	if (chunk && chunk->serial <= saving->serial)
		chunk = saving->chunk->next;
	for (; chunk && chunk->serial <= saving->last_chunk; chunk = chunk->next) {
		trace_chunk(&saving->trace, recording, chunk);
		saving->chunk = chunk;
		saving->serial = chunk->serial;
		if (peer_backed_up(call->peer) || past(deadline))
			return true;
	}
	return false;
}

/* False when none is left. A recording may have been cleared or started again since they were copied. */
static bool save_open_spans(const struct model *model, struct saving *saving)
{
	for (size_t i = 0; i < EVENTS_AT_ONCE && saving->open_written < saving->open_spans.size; i++) {
		const struct open_span *span = (const void *)(saving->open_spans.bytes + saving->open_written);
		const struct recording *recording = roster_find(&model->recordings, span->recording);

		if (recording && recording->began == span->recording_began)
			trace_open_span(&saving->trace, recording, span->mark);
		saving->open_written += sizeof(*span);
	}
	return saving->open_written < saving->open_spans.size;
}

static void save_findings(struct call *call, const struct saving *saving)
{
	const struct model *model = &call->manager->model;

	for (size_t i = 0; i < model->findings.entries.count; i++) {
		const struct finding *finding = model->findings.entries.items[i];
		const struct recording *recording = roster_find(&model->recordings, finding->process);
		uint64_t time = finding->at - saving->wall_ahead;

		if (recording && recording_selected(call, recording) && time >= saving->trace.start &&
		    (recording->state != RECORDING_STOPPED || time <= recording->ended))
			trace_finding(&saving->trace, finding, time);
	}
}

static void save_go_past(struct saving *saving, uint64_t recording)
{
	saving->recording = recording;
	saving->named = false;
	saving->serial = 0;
}

int method_profile_save(struct call *call, uint64_t deadline)
{
	int r = selection_prepare(call, sizeof(struct saving), false);
	struct saving *saving = call->job;

	if (r == PROGRESS_DONE && !saving->trace.writer)
		r = save_drained(call, saving) ? save_begin(call, saving) : PROGRESS_WAIT;
	if (r != PROGRESS_DONE || !call->id || call->peer->deaf)
		return r;

	const struct recording *recording = selected_after(call, saving->recording);

	if (!recording || recording->entry.id > saving->selection.catch_up.last) {
		if (save_open_spans(&call->manager->model, saving))
			return PROGRESS_MORE;
		save_findings(call, saving);
		write_close(saving->trace.writer, ']');
		write_close(saving->trace.writer, '}');
		return PROGRESS_DONE;
	}
	if (recording->entry.id != saving->recording + 1)
		save_go_past(saving, recording->entry.id - 1);
	if (!saving->named || saving->next_tid)
		save_tracks(saving, recording);
	else if (!save_chunks(call, saving, recording, deadline))
		save_go_past(saving, recording->entry.id);
	return PROGRESS_MORE;
}
