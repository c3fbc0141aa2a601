#include "tests/trace/events.h"

#include <math.h>

static struct event *latest;

static int64_t nanoseconds(const json_t *event, const char *key)
{
	return llround(json_number_value(json_object_get(event, key)) * 1000);
}

static struct event event_from(json_t *json)
{
	const json_t *arguments = json_object_get(json, "args");
	struct event event = {
		.began = nanoseconds(json, "ts"),
		.ended = nanoseconds(json, "ts") + nanoseconds(json, "dur"),
		.item = json_integer_value(json_object_get(arguments, "item")),
		.open = json_is_true(json_object_get(arguments, "open")),
		.json = json,
	};
	const char *phase = "";
	double time;

	if (json_unpack(json, "{s:s,s:s,s:i,s:i,s:F}", "name", &event.name, "ph", &phase, "pid", &event.pid, "tid",
	                &event.tid, "ts", &time) < 0)
		ck_abort_msg("an event lacks a member: %s", json_dumps(json, 0));
	event.phase = phase[0];
	return event;
}

static int event_compare(const void *left, const void *right)
{
	const struct event *a = left, *b = right;
	const int64_t differences[] = { a->pid - b->pid, a->tid - b->tid, a->began - b->began, b->ended - a->ended };

	for (size_t i = 0; i < LENGTH(differences); i++)
		if (differences[i])
			return differences[i] < 0 ? -1 : 1;
	return 0;
}

static void find_parents(struct events events)
{
	const struct event *around = nullptr;

	for (struct event *span = events.items; span < events.items + events.count; span++) {
		if (span->phase != 'X')
			continue;
		while (around && (around->pid != span->pid || around->tid != span->tid || around->ended <= span->began))
			around = around->parent;
		if (around && span->ended > around->ended)
			ck_abort_msg("%s runs past %s", json_dumps(span->json, 0), json_dumps(around->json, 0));
		span->parent = around;
		around = span;
	}
}

struct events trace_save(const char *params)
{
	struct events events = { .trace = ask("profile.save", "%s", params) };
	const json_t *all = at(events.trace, "traceEvents");

	events.count = json_array_size(all);
	free(latest);
	events.items = latest = calloc(events.count + 1, sizeof(*latest));
	ck_assert_ptr_nonnull(latest);
	for (size_t i = 0; i < events.count; i++)
		events.items[i] = event_from(json_array_get(all, i));
	qsort(events.items, events.count, sizeof(*latest), event_compare);
	find_parents(events);
	return events;
}

static bool event_is(const struct event *event, char phase, const char *name)
{
	return event->phase == phase && strcmp(event->name, name) == 0;
}

size_t events_count(struct events events, char phase, const char *name)
{
	size_t count = 0;

	for (size_t i = 0; i < events.count; i++)
		count += event_is(&events.items[i], phase, name);
	return count;
}

const struct event *event_named(struct events events, char phase, const char *name)
{
	const struct event *event = events.items;
	size_t count = events_count(events, phase, name);

	ck_assert_msg(count == 1, "%zu events are named %s", count, name);
	while (!event_is(event, phase, name))
		event++;
	return event;
}

int64_t figure_of(const char *name, const char *figure)
{
	return integer_at(ask("profile.summary", "{}"), format("spans/name=%s/%s", name, figure));
}

void span_make(const char *name, uint64_t item)
{
	statd_span span = statd_span_get(name);

	statd_span_begin(span, item);
	statd_span_end(span);
}

void spin(uint64_t duration)
{
	for (uint64_t end = clock_ns(CLOCK_MONOTONIC) + duration; clock_ns(CLOCK_MONOTONIC) < end;)
		continue;
}
