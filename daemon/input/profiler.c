#include "daemon/input/profiler.h"

#include <errno.h>
#include <utlist.h>

#include "daemon/input/sampler.h"
#include "daemon/model/conclude.h"

static struct profiler *profiler_of(const struct tracker *tracker)
{
	return tracker->manager->sampler->profiler;
}

struct profiler *profiler_new(void)
{
	struct profiler *profiler = calloc(1, sizeof(*profiler));

	if (profiler)
		trace_clock_init(&profiler->clock);
	return profiler;
}

uint64_t profiler_wall_ahead(struct profiler *profiler)
{
	uint64_t now = trace_now(&profiler->clock);

	return clock_ns(CLOCK_REALTIME) - now;
}

void profiler_free(struct profiler *profiler)
{
	if (profiler)
		sessions_end(profiler, (struct reach){ .everyone = true }, "");
	free(profiler);
}

size_t sessions_end(struct profiler *profiler, struct reach reach, const char *app)
{
	size_t count = 0;

	for (struct session **link = &profiler->sessions, *session; (session = *link);) {
		if ((reach.everyone || session->reach.uid == reach.uid) && (!*app || strcmp(session->app, app) == 0)) {
			*link = session->next;
			free(session);
			count++;
		} else {
			link = &session->next;
		}
	}
	return count;
}

int session_begin(struct profiler *profiler, struct reach reach, const char *app, bool flight)
{
	struct session *session;
	size_t count = 0;

	LL_FOREACH(profiler->sessions, session) {
		if (session->reach.uid == reach.uid && strcmp(session->app, app) == 0) {
			session->flight = flight;
			return 0;
		}
		count += session->reach.uid == reach.uid;
	}
	if (count == SESSIONS_MAX)
		return -E2BIG;
	session = calloc(1, sizeof(*session));
	if (!session)
		return -ENOMEM;
	session->reach = reach;
	session->flight = flight;
	memcpy(session->app, app, strlen(app));
	LL_PREPEND(profiler->sessions, session);
	return 0;
}

static void amend_profile(struct segment_orders *orders, const void *order)
{
	orders->profile = *(const uint32_t *)order;
}

static void order_recording(struct tracker *tracker)
{
	uint32_t order = tracker->recording->flight ? PROFILE_FLIGHT : PROFILE_DRAINED;

	tracker_order(tracker, amend_profile, &order);
}

static int begin_recording(struct tracker *tracker, bool flight, uint64_t ago)
{
	uint64_t began = count_subtract(trace_now(&profiler_of(tracker)->clock), ago);
	int r = recording_new(tracker->process, flight, began, &tracker->recording);

	if (r < 0)
		return r;
	for (struct source *source = tracker->process->sources; source; source = source->next)
		if (source->segment)
			segment_forget_names(source->segment);
	for (enum level_kind kind = 0; kind < LEVELS; kind++)
		if (tracker->process->memory.levels[kind].state == LEVEL_OK)
			profile_note_memory(tracker, kind);
	return 0;
}

static int record_on(struct tracker *tracker, bool flight, uint64_t ago)
{
	int r = tracker->recording ? 0 : begin_recording(tracker, flight, ago);

	if (r < 0)
		return r;
	tracker->recording->flight = flight;
	tracker->recording->stop_asked = false;
	order_recording(tracker);
	return 0;
}

int profile_start(struct tracker *tracker, bool flight)
{
	for (struct source *source = tracker->process->sources; source && !tracker->recording; source = source->next)
		if (source->segment)
			segment_skip_spans(source->segment);
	return record_on(tracker, flight, 0);
}

static const struct session *session_for(const struct tracker *tracker)
{
	const struct process *process = tracker->process;
	const struct session *session = profiler_of(tracker)->sessions;

	while (session && (!reaches(session->reach, process->entry.user) ||
	                   (session->app[0] && strcmp(session->app, process->app->name) != 0)))
		session = session->next;
	return session;
}

/* How its segments say that it records: by its environment, or by the orders of an earlier daemon. */
static enum profile_order own_order(const struct process *process)
{
	for (const struct source *source = process->sources; source; source = source->next) {
		if (!source->segment || source->retired)
			continue;

		uint32_t order = segment_orders(source->segment).profile;

		if (order != PROFILE_OFF && (SHARED(segment_header(&source->segment->map)->flags) & SEGMENT_RECORDING))
			return order == PROFILE_FLIGHT ? PROFILE_FLIGHT : PROFILE_DRAINED;
	}
	return PROFILE_OFF;
}

/* A segment that has had no order yet has been recording since it was made. */
static uint64_t head_start(const struct process *process)
{
	uint64_t now = clock_ns(CLOCK_BOOTTIME), longest = 0;

	for (const struct source *source = process->sources; source; source = source->next)
		if (source->segment && !source->retired && !segment_orders(source->segment).sequence)
			longest = greatest(longest, count_subtract(now, source->segment->created_at));
	return longest;
}

void profile_greet(struct tracker *tracker)
{
	const struct session *session = session_for(tracker);
	enum profile_order own = own_order(tracker->process);
	int r = 0;

	if (tracker->recording && !tracker->recording->stop_asked)
		order_recording(tracker);
	else if (!tracker->recording && (session || tracker->records_tree || own != PROFILE_OFF))
		r = record_on(tracker, session ? session->flight : own == PROFILE_FLIGHT, head_start(tracker->process));
	if (r == -EDQUOT)
		conclude_refused(tracker->process->entry.user, tracker->process, 1);
}

/* Once it has obeyed, its stacks move on and the times of their spans do not. */
void profile_order_stop(struct tracker *tracker)
{
	tracker->records_tree = false;
	profile_note_open(tracker);
	tracker_order(tracker, amend_profile, &(uint32_t){ PROFILE_OFF });
}

void profile_note_open(struct tracker *tracker)
{
	struct trace_clock *clock = &profiler_of(tracker)->clock;

	tracker->recording->ended = trace_now(clock);
	if (tracker->recording->stop_asked)
		return;
	for (struct track *track = tracker->recording->tracks; track; track = track->hh.next)
		if (track->nesting && track->nesting->noted)
			track->nesting->depth = 0;
	for (struct source *source = tracker->process->sources; source; source = source->next)
		if (source->segment && !source->retired)
			segment_note_open(source->segment, tracker->recording, clock);
}

void profile_finish(struct tracker *tracker, enum recording_state state)
{
	struct recording *recording = tracker->recording;

	if (!recording)
		return;
	profile_note_open(tracker);
	if (tracker->exited)
		recording->ended -= clock_ns(CLOCK_MONOTONIC) - tracker->exited_at;
	recording->state = state;
	tracker->recording = nullptr;
	if (recording->lost)
		conclude_dropped(recording->entry.user, tracker->process, LOSS_SPANS, recording->lost,
		                 "its recording is full, or spans came faster than they were read");
}

void profile_note_memory(struct tracker *tracker, enum level_kind kind)
{
	if (!tracker->recording)
		return;

	uint64_t now = trace_now(&profiler_of(tracker)->clock);
	struct mark mark = { .kind = MARK_MEMORY, .name = kind, .began = now, .ended = now };

	mark.item = tracker->process->memory.levels[kind].figures.now;
	recording_add(tracker->recording, &mark, 1);
}
