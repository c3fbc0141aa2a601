/* profile.save and profile.summary. */
#include <errno.h>

#include "daemon/output/trace.h"
#include "daemon/rpc/methods.h"
#include "daemon/rpc/peer.h"
#include "daemon/rpc/selection.h"

#define TRACKS_AT_ONCE 256
#define SUMMARY_NAMES_MAX 100000 /* they are sorted and written in one turn */

struct saving {
	struct selection selection;
	struct trace trace;
	uint64_t last_chunk; /* those after it came after the request */
	uint64_t wall_ahead;

	uint64_t recording; /* the last that is done */
	bool named;
	pid_t next_tid; /* of the next track; 0 when they are done */
	uint64_t chunk, finding;
};

static int save_begin(struct call *call, struct saving *saving)
{
	struct model *model = &call->manager->model;
	uint64_t start = UINT64_MAX, records = 0, lost = 0, aged_out = 0;

	for (struct recording *recording = NULL;
	     (recording = selected_after(call, recording ? recording->entry.id : 0));) {
		if (recording->state == RECORDING_ON)
			profile_note_open(process_running(model, recording->entry.id)->tracker);
		recording_seal(recording);
		start = least(start, recording_start(recording));
		records += recording->records;
		lost = count_add(lost, recording->lost);
		aged_out = count_add(aged_out, recording->aged_out);
	}
	if (!selected_after(call, 0))
		return fail_no_recording(call);

	struct writer *writer = call_result(call);

	saving->trace = (struct trace){ writer, start };
	saving->last_chunk = model->last_chunk;
	saving->wall_ahead = profiler_wall_ahead(call->manager->sampler->profiler);
	write_open(writer, NULL, '{');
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
	for (size_t i = 0; track && i < TRACKS_AT_ONCE; i++, track = track->hh.next)
		trace_track(&saving->trace, recording, track);
	saving->next_tid = track ? track->tid : 0;
}

/* Writes chunks until it should pause. False when none is left. */
static bool save_chunks(struct call *call, struct saving *saving, const struct recording *recording, uint64_t deadline)
{
	const struct chunk_of_marks *chunk = recording->chunks;

	while (chunk && chunk->serial <= saving->chunk)
		chunk = chunk->next;
	for (; chunk && chunk->serial <= saving->last_chunk; chunk = chunk->next) {
		trace_chunk(&saving->trace, recording, chunk);
		saving->chunk = chunk->serial;
		if (peer_backed_up(call->peer) || past(deadline))
			return true;
	}
	return false;
}

static void save_findings(struct call *call, const struct saving *saving)
{
	const struct model *model = &call->manager->model;

	for (size_t i = 0; i < model->findings.entries.count; i++) {
		const struct finding *finding = model->findings.entries.items[i];
		const struct recording *recording = roster_find(&model->recordings, finding->process);
		uint64_t time = finding->at - saving->wall_ahead;

		if (recording && selected_after(call, finding->process - 1) == recording &&
		    time >= saving->trace.start && (recording->state != RECORDING_STOPPED || time <= recording->ended))
			trace_finding(&saving->trace, finding, time);
	}
}

int method_profile_save(struct call *call, uint64_t deadline)
{
	int r = selection_prepare(call, sizeof(struct saving), false);
	struct saving *saving = call->job;

	if (r == PROGRESS_DONE && !saving->trace.writer)
		r = save_begin(call, saving);
	if (r != PROGRESS_DONE || !call->id || call->peer->deaf)
		return r;

	const struct recording *recording = selected_after(call, saving->recording);

	if (!recording || recording->entry.id > saving->selection.catch_up.last) {
		save_findings(call, saving);
		write_close(saving->trace.writer, ']');
		write_close(saving->trace.writer, '}');
		return PROGRESS_DONE;
	}
	if (recording->entry.id != saving->recording + 1) {
		saving->recording = recording->entry.id - 1;
		saving->named = false;
		saving->chunk = 0;
	}
	if (!saving->named || saving->next_tid) {
		save_tracks(saving, recording);
	} else if (!save_chunks(call, saving, recording, deadline)) {
		saving->recording++;
		saving->named = false;
		saving->chunk = 0;
	}
	return PROGRESS_MORE;
}

static void write_recording(struct writer *writer, const struct recording *recording)
{
	static const char *const states[] = { "recording", "stopped", "ended" };

	write_open(writer, NULL, '{');
	write_integer(writer, "pid", recording->pid);
	write_count(writer, "process", recording->entry.id);
	write_text(writer, "app", recording->app->name);
	write_text(writer, "state", states[recording->state]);
	write_flag(writer, "flight", recording->flight);
	write_count(writer, "records", recording->records);
	write_count(writer, "lost", recording->lost);
	write_count(writer, "aged_out", recording->aged_out);
	write_close(writer, '}');
}

static int name_compare(const void *a, const void *b)
{
	return strcmp((*(struct span_name *const *)a)->name, (*(struct span_name *const *)b)->name);
}

/* `names` is sorted. */
static void write_span_figures(struct writer *writer, const struct list *names)
{
	struct span_figures sum = { 0 };

	for (size_t i = 0; i < names->count; i++) {
		const struct span_name *name = names->items[i];

		sum.min = sum.count ? least(sum.min, name->figures.min) : name->figures.min;
		sum.max = greatest(sum.max, name->figures.max);
		sum.count += name->figures.count;
		sum.total = count_add(sum.total, name->figures.total);
		sum.self = count_add(sum.self, name->figures.self);
		if (i + 1 < names->count && name_compare(&names->items[i], &names->items[i + 1]) == 0)
			continue;
		write_open(writer, NULL, '{');
		write_text(writer, "name", name->name);
		write_count(writer, "count", sum.count);
		write_count(writer, "total_ns", sum.total);
		write_count(writer, "self_ns", sum.self);
		write_count(writer, "mean_ns", sum.total / greatest(sum.count, 1));
		write_count(writer, "min_ns", sum.min);
		write_count(writer, "max_ns", sum.max);
		write_close(writer, '}');
		sum = (struct span_figures){ 0 };
	}
}

int method_profile_summary(struct call *call, uint64_t deadline)
{
	AUTO(list_free) struct list names = { 0 };
	int r = selection_prepare(call, sizeof(struct selection), false);
	const struct recording *first = r == PROGRESS_DONE ? selected_after(call, 0) : NULL;

	(void)deadline;
	if (!first)
		return r != PROGRESS_DONE ? r : fail_no_recording(call);
	for (const struct recording *recording = first; recording;
	     recording = selected_after(call, recording->entry.id)) {
		if (names.count + recording->names.count > SUMMARY_NAMES_MAX)
			return call_fail(call, RPC_LIMIT,
			                 "past the limit of %d span names in one summary; pick a pid or an app",
			                 SUMMARY_NAMES_MAX);
		if (list_reserve(&names, recording->names.count) < 0)
			return -ENOMEM;
		for (size_t i = 0; i < recording->names.count; i++)
			if (((struct span_name *)recording->names.items[i])->figures.count)
				list_put(&names, recording->names.items[i]);
	}
	if (names.count)
		qsort(names.items, names.count, sizeof(void *), name_compare);

	struct writer *writer = call_result(call);

	write_open(writer, NULL, '{');
	write_open(writer, "recordings", '[');
	for (const struct recording *recording = first; recording;
	     recording = selected_after(call, recording->entry.id))
		write_recording(writer, recording);
	write_close(writer, ']');
	write_open(writer, "spans", '[');
	write_span_figures(writer, &names);
	write_close(writer, ']');
	write_close(writer, '}');
	return 0;
}
