#include "client/statctl/top/digest.h"

#include <fnmatch.h>

#include "client/statctl/field.h"
#include "client/statctl/top/feed.h"
#include "proto/update.h"

#define NO_POINT (-1)

static bool text_matches(const char *text, const char *filter, const char *glob)
{
	/* As text too, for names such as x[0]. */
	return strcasestr(text, filter) || (strpbrk(filter, "*?[") && fnmatch(glob, text, FNM_CASEFOLD) == 0);
}

bool row_matches(json_t *row, const char *filter)
{
	static const char *const members[] = { "name", "app", "user", "kind", "op", "heartbeat" };
	char glob[FILTER_SIZE + 2], pid[24];
	const char *label;
	json_t *value;

	if (!*filter)
		return true;
	snprintf(glob, sizeof(glob), "*%s*", filter);
	for (size_t i = 0; i < LENGTH(members); i++)
		if (text_matches(field_text(row, members[i]), filter, glob))
			return true;
	json_object_foreach(field(row, "labels"), label, value) {
		char both[2 * LABEL_BYTES_MAX + 2];

		snprintf(both, sizeof(both), "%s=%s", label, field_text(value, ""));
		if (text_matches(both, filter, glob))
			return true;
	}
	snprintf(pid, sizeof(pid), "%" JSON_INTEGER_FORMAT, field_integer(row, "pid"));
	return field(row, "pid") && text_matches(pid, filter, glob);
}

struct census census_begin(json_t *earlier_charts, uint64_t interval)
{
	return (struct census){ .processes = must(json_array()),
		                .findings = must(json_array()),
		                .charts = must(json_object()),
		                .earlier_charts = earlier_charts,
		                .interval = (json_int_t)interval };
}

void census_clear(struct census *census)
{
	json_decref(census->processes);
	json_decref(census->findings);
	json_decref(census->charts);
}

/* The daemon's history has an interval of its own, which grows with the process's age. */
static json_t *history_at(json_t *history, json_int_t time)
{
	json_int_t age = time - field_integer(history, "started_at"), interval = field_integer(history, "interval_ns");

	return age >= 0 && interval > 0 ? json_array_get(field(history, "rss"), (size_t)(age / interval)) : nullptr;
}

static json_int_t point_of(json_t *figure)
{
	return json_is_integer(figure) ? json_integer_value(figure) : NO_POINT;
}

/* The feed keeps each chart as the bytes of an array, and the screen gets its own. */
static void add_recent(struct census *census, json_t *process)
{
	json_int_t id = field_integer(process, "id"), points[RECENT_POINTS];
	const char *earlier = json_string_value(numbered_get(census->earlier_charts, id));
	json_t *history = field(process, "history"), *recent = must(json_array());

	for (json_int_t i = 1; i < RECENT_POINTS; i++)
		points[i - 1] =
			history ? point_of(history_at(history, census->at - (RECENT_POINTS - i) * census->interval))
				: NO_POINT;
	if (earlier && !history)
		memcpy(points, earlier + sizeof(*points), sizeof(points) - sizeof(*points));
	points[RECENT_POINTS - 1] = point_of(field(process, "memory.rss.now"));

	AUTO(drop_json) json_t *kept = must(json_stringn_nocheck((const char *)points, sizeof(points)));

	numbered_set(census->charts, id, kept);
	for (size_t i = 0; i < RECENT_POINTS; i++)
		json_array_append_new(recent, points[i] == NO_POINT ? json_null() : json_integer(points[i]));
	json_object_set_new(process, "recent", recent);
}

static void add_live(json_t *process)
{
	uint64_t live = 0, bytes = 0;
	json_t *held;
	size_t i;

	json_array_foreach(field(process, "held"), i, held) {
		json_int_t count = field_integer(held, "live"), size = field_integer(held, "live_bytes");

		live = count_add(live, count > 0 ? (uint64_t)count : 0);
		bytes = count_add(bytes, size > 0 ? (uint64_t)size : 0);
	}
	if (live)
		json_object_set_new(process, "live", json_integer((json_int_t)live));
	if (bytes)
		json_object_set_new(process, "live_bytes", json_integer((json_int_t)bytes));
}

int heartbeat_urgency(const char *state)
{
	static const char *const states[] = { "idle", "waiting", "ok", "stalled" };
	int urgency = LENGTH(states);

	while (urgency && strcmp(state, states[urgency - 1]) != 0)
		urgency--;
	return urgency;
}

static void add_heartbeat(json_t *process)
{
	json_t *heartbeat;
	size_t i;

	json_array_foreach(field(process, "heartbeats"), i, heartbeat)
		if (heartbeat_urgency(field_text(heartbeat, "state")) >
		    heartbeat_urgency(field_text(process, "heartbeat")))
			json_object_set(process, "heartbeat", field(heartbeat, "state"));
}

void census_add(void *context, const char *part, json_t *row)
{
	static const char *const details[] = { "history", "threads", "last_spans", "earlier" };
	struct census *census = context;

	if (strcmp(part, "at") == 0) {
		census->at = json_integer_value(row);
	} else if (strcmp(part, "findings") == 0) {
		json_array_append(census->findings, row);
	} else if (strcmp(part, "processes") == 0) {
		add_recent(census, row);
		add_live(row);
		add_heartbeat(row);
		for (size_t i = 0; i < LENGTH(details); i++)
			json_object_del(row, details[i]);
		json_array_append(census->processes, row);
	}
}

/* Rates come only with the end of a period. Until then, and among the idle, the larger count leads. */
static bool busier(json_t *a, json_t *b)
{
	double rate = json_number_value(field(a, "rate")), other_rate = json_number_value(field(b, "rate"));

	return rate != other_rate ? rate > other_rate : field_integer(a, "total") > field_integer(b, "total");
}

void ranking_add(void *context, const char *part, json_t *series)
{
	struct ranking *ranking = context;
	size_t place = json_array_size(ranking->series);

	if (strcmp(part, "series") != 0 || !row_matches(series, ranking->filter))
		return;
	ranking->count++;
	if (field_is(series, "kind", "timer") && ranking->period > 0) {
		double count = (double)field_integer(series, "period.count");

		json_object_set_new(series, "rate", json_real(count * SECOND / (double)ranking->period));
		json_object_set(series, "total", field(series, "count"));
	} else if (field_is(series, "kind", "resource")) {
		json_object_set(series, "total", field(series, "acquired"));
	}
	while (place && busier(series, json_array_get(ranking->series, place - 1)))
		place--;
	if (place < BUSIEST_MAX)
		json_array_insert_new(ranking->series, place, json_deep_copy(series));
	json_array_remove(ranking->series, BUSIEST_MAX);
}
