/* profile.summary: the figures of each span name, added up one recording at a time. */
#include <errno.h>

#include "daemon/rpc/methods.h"
#include "daemon/rpc/peer.h"
#include "daemon/rpc/selection.h"

#define SUMMARY_NAMES_MAX 100000 /* they are sorted and written in one turn */

struct summary {
	struct selection selection;
	uint64_t recording; /* the last that is added */
	struct span_name *names;
};

static void summary_drop(void *job)
{
	struct summary *summary = job;
	struct span_name *name = summary->names;

	HASH_CLEAR(hh, summary->names);
	for (struct span_name *next; name; name = next) {
		next = name->hh.next;
		free(name);
	}
}

static int add_name(struct call *call, struct summary *summary, const struct span_name *name)
{
	size_t size = sizeof(*name) + strlen(name->name) + 1;
	struct span_name *sum;

	HASH_FIND_STR(summary->names, name->name, sum);
	if (sum) {
		sum->figures.count += name->figures.count;
		sum->figures.total = count_add(sum->figures.total, name->figures.total);
		sum->figures.self = count_add(sum->figures.self, name->figures.self);
		sum->figures.min = least(sum->figures.min, name->figures.min);
		sum->figures.max = greatest(sum->figures.max, name->figures.max);
		return 0;
	}
	if (HASH_COUNT(summary->names) == SUMMARY_NAMES_MAX)
		return call_fail(call, RPC_LIMIT,
		                 "past the limit of %d span names in one summary; pick a pid or an app",
		                 SUMMARY_NAMES_MAX);
	sum = malloc(size);
	if (!sum)
		return -ENOMEM;
	memcpy(sum, name, size);
	HASH_ADD_STR(summary->names, name, sum);
	call->peer->exchange.job_size += size;
	return 0;
}

static int add_recording(struct call *call, struct summary *summary, const struct recording *recording)
{
	int r = summary->names && peer_buffers_full(call->peer) ? -EDQUOT : 0;

	for (size_t i = 0; i < recording->names.count && r == 0; i++) {
		const struct span_name *name = recording->names.items[i];

		r = name->figures.count ? add_name(call, summary, name) : 0;
	}
	summary->recording = recording->entry.id;
	return r;
}

static void write_recording(struct writer *writer, const struct recording *recording)
{
	static const char *const states[] = { "recording", "stopped", "ended" };

	write_open(writer, nullptr, '{');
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

static void write_span(struct writer *writer, const struct span_name *name)
{
	write_open(writer, nullptr, '{');
	write_text(writer, "name", name->name);
	write_count(writer, "count", name->figures.count);
	write_count(writer, "total_ns", name->figures.total);
	write_count(writer, "self_ns", name->figures.self);
	write_count(writer, "mean_ns", name->figures.total / name->figures.count);
	write_count(writer, "min_ns", name->figures.min);
	write_count(writer, "max_ns", name->figures.max);
	write_close(writer, '}');
}

static int name_compare(const struct span_name *a, const struct span_name *b)
{
	return strcmp(a->name, b->name);
}

static void write_summary(struct call *call, struct summary *summary)
{
	struct writer *writer = call_result(call);

	write_open(writer, nullptr, '{');
	write_open(writer, "recordings", '[');
	for (const struct recording *recording = selected_after(call, 0); recording;
	     recording = selected_after(call, recording->entry.id))
		write_recording(writer, recording);
	write_close(writer, ']');
	write_open(writer, "spans", '[');
	HASH_SORT(summary->names, name_compare);
	for (const struct span_name *name = summary->names; name; name = name->hh.next)
		write_span(writer, name);
	write_close(writer, ']');
	write_close(writer, '}');
}

int method_profile_summary(struct call *call, uint64_t deadline)
{
	int r = selection_prepare(call, sizeof(struct summary), false);
	struct summary *summary = call->job;

	if (r != PROGRESS_DONE)
		return r;
	call->drop_job = summary_drop;
	for (const struct recording *recording; (recording = selected_after(call, summary->recording));) {
		if (summary->recording && past(deadline))
			return PROGRESS_MORE;
		r = add_recording(call, summary, recording);
		if (r < 0)
			return r;
	}
	if (!summary->recording)
		return fail_no_recording(call);
	write_summary(call, summary);
	return 0;
}
