#include "daemon/output/trace.h"

#include "daemon/model/memory.h"

#define LAST_SPANS_MAX 1024 /* of a whole process */

static uint64_t open_began(const struct recording *recording, const struct mark *span)
{
	return span->began ? span->began : recording->began;
}

uint64_t recording_start(const struct recording *recording)
{
	uint64_t start = recording->aged_out ? recording->ended : recording->began;

	for (const struct chunk_of_marks *chunk = recording->chunks; chunk; chunk = chunk->next)
		start = least(start, chunk->earliest);
	for (const struct track *track = recording->tracks; track; track = track->hh.next)
		if (track->nesting && track->nesting->depth)
			start = least(start, open_began(recording, &track->nesting->open[0]));
	return start;
}

static const char *name_of(const struct recording *recording, const struct mark *mark)
{
	return ((const struct span_name *)recording->names.items[mark->name])->name;
}

static void write_microseconds(struct writer *writer, const char *key, uint64_t ns)
{
	char fraction[] = { '.', (char)('0' + ns / 100 % 10), (char)('0' + ns / 10 % 10), (char)('0' + ns % 10) };

	write_count(writer, key, ns / 1000);
	buffer_put(writer->out, fraction, sizeof(fraction));
}

/* Readers add "ts" and "dur" as doubles. If the sum missed the end by one bit, a span that ends just as its parent
 * does, or as the next begins, would seem to overlap it. */
static void write_duration(struct writer *writer, uint64_t began, uint64_t ended)
{
	double from = (double)began / 1000, to = (double)ended / 1000;

	if (from + (double)(ended - began) / 1000 == to)
		write_microseconds(writer, "dur", ended - began);
	else
		write_real(writer, "dur", to - from);
}

static void event_open(const struct trace *trace, const char *name, const char *phase, pid_t pid, pid_t tid,
                       uint64_t time)
{
	struct writer *writer = trace->writer;

	write_open(writer, nullptr, '{');
	write_text(writer, "name", name);
	write_raw(writer, "ph", phase, 3);
	write_integer(writer, "pid", pid);
	write_integer(writer, "tid", tid);
	write_microseconds(writer, "ts", count_subtract(time, trace->start));
}

static void event_close(const struct trace *trace)
{
	write_close(trace->writer, '}');
	write_close(trace->writer, '}');
}

static void trace_name(const struct trace *trace, const char *what, pid_t pid, pid_t tid, const char *name)
{
	event_open(trace, what, "\"M\"", pid, tid, 0);
	write_open(trace->writer, "args", '{');
	write_text(trace->writer, "name", name);
	event_close(trace);
}

void trace_process(const struct trace *trace, const struct recording *recording)
{
	trace_name(trace, "process_name", recording->pid, recording->pid, recording->app->name);
}

/* Leaves its "args" open. */
static void trace_span(const struct trace *trace, const struct recording *recording, const struct mark *span)
{
	event_open(trace, name_of(recording, span), "\"X\"", recording->pid, span->tid, span->began);
	write_duration(trace->writer, count_subtract(span->began, trace->start),
	               count_subtract(greatest(span->began, span->ended), trace->start));
	write_open(trace->writer, "args", '{');
	write_count(trace->writer, "item", span->item);
}

void trace_track(const struct trace *trace, const struct recording *recording, const struct track *track)
{
	if (track->name[0])
		trace_name(trace, "thread_name", recording->pid, track->tid, track->name);
}

void trace_open_span(const struct trace *trace, const struct recording *recording, struct mark span)
{
	span.began = open_began(recording, &span);
	trace_span(trace, recording, &span);
	write_flag(trace->writer, "open", true);
	event_close(trace);
}

static void trace_mark(const struct trace *trace, const struct recording *recording, const struct mark *mark)
{
	struct writer *writer = trace->writer;

	if (mark->kind == MARK_SPAN) {
		trace_span(trace, recording, mark);
	} else if (mark->kind == MARK_MEMORY) {
		event_open(trace, level_names[mark->name], "\"C\"", recording->pid, recording->pid, mark->ended);
		write_open(writer, "args", '{');
		write_count(writer, "bytes", mark->item);
	} else {
		bool step = mark->kind == MARK_STEP;

		event_open(trace, step ? "step" : name_of(recording, mark), "\"i\"", recording->pid, mark->tid,
		           mark->ended);
		write_text(writer, "s", step ? "p" : "t");
		write_open(writer, "args", '{');
		write_count(writer, step ? "step" : "item", mark->item);
	}
	event_close(trace);
}

void trace_chunk(const struct trace *trace, const struct recording *recording, const struct chunk_of_marks *chunk)
{
	for (struct mark_reader reader = chunk_read(chunk); mark_next(&reader);)
		trace_mark(trace, recording, &reader.mark);
}

void trace_finding(const struct trace *trace, const struct finding *finding, uint64_t time)
{
	event_open(trace, finding->texts[FINDING_KIND], "\"i\"", finding->pid, finding->pid, time);
	write_text(trace->writer, "cat", "finding");
	write_text(trace->writer, "s", "p");
	write_open(trace->writer, "args", '{');
	write_text(trace->writer, "message", finding->texts[FINDING_MESSAGE]);
	event_close(trace);
}

void write_last_spans(struct writer *writer, const struct recording *recording, uint64_t wall_ahead)
{
	size_t count = 0;

	write_open(writer, "last_spans", '[');
	for (const struct track *track = recording->tracks; track && count < LAST_SPANS_MAX; track = track->hh.next) {
		uint64_t spans = track->nesting ? track->nesting->spans : 0;

		for (uint64_t i = count_subtract(spans, LAST_SPANS); i < spans; i++, count++) {
			const struct mark *span = &track->nesting->last[i % LAST_SPANS];

			write_open(writer, nullptr, '{');
			write_integer(writer, "tid", span->tid);
			write_text(writer, "name", name_of(recording, span));
			write_count(writer, "item", span->item);
			write_count(writer, "ended_at", span->ended + wall_ahead);
			write_count(writer, "duration_ns", span->ended - span->began);
			write_close(writer, '}');
		}
	}
	write_close(writer, ']');
}
