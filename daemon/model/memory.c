#include "daemon/model/memory.h"

#include <utlist.h>

#include "proto/update.h"

const char *const level_names[LEVELS] = { "rss", "xsmem", "device" };
const char *const level_state_names[LEVEL_STATES] = { "absent", "ok", "denied", "unreadable", "stale" };

static void figures_add(struct figures *figures, uint64_t bytes, uint64_t peak)
{
	figures->now = least(bytes, COUNT_MAX);
	figures->peak = least(greatest(figures->peak, greatest(bytes, peak)), COUNT_MAX);
	figures->sum += (double)figures->now;
	figures->samples++;
}

uint64_t figures_average(const struct figures *figures)
{
	return figures->samples ? least((uint64_t)(figures->sum / (double)figures->samples), figures->peak) : 0;
}

static void history_halve(struct history *history)
{
	for (size_t kind = 0; kind < LEVELS; kind++) {
		uint64_t *points = history->points[kind];

		for (size_t i = 0; i < HISTORY_POINTS; i++)
			points[i] = 2 * i < HISTORY_POINTS ? greatest(points[2 * i], points[2 * i + 1]) : 0;
	}
	history->count = (history->count + 1) / 2;
	history->interval *= 2;
}

static void history_add(struct history *history, enum level_kind kind, uint64_t bytes, uint64_t now)
{
	uint64_t elapsed = count_subtract(now, history->began);

	while (elapsed >= history->interval * HISTORY_POINTS)
		history_halve(history);

	size_t point = elapsed / history->interval;

	history->points[kind][point] = greatest(history->points[kind][point], count_add(bytes, 1));
	history->count = greatest(history->count, point + 1);
}

void memory_sample(struct memory *memory, enum level_kind kind, uint64_t bytes, uint64_t peak, uint64_t now)
{
	struct level *level = &memory->levels[kind];

	level->state = LEVEL_OK;
	level->sampled_at = now;
	figures_add(&level->figures, bytes, peak);
	history_add(&memory->history, kind, bytes, now);
}

static size_t group_size(const char *name)
{
	return sizeof(struct memory_group) + strlen(name) + 1;
}

void memory_free(struct memory *memory, struct user *user)
{
	for (size_t kind = 0; kind < LEVELS; kind++) {
		struct memory_group *group, *next;

		LL_FOREACH_SAFE(memory->levels[kind].groups, group, next)
			user_free(user, group, group_size(group->name));
	}
}

struct memory_group *level_group(struct level *level, struct user *user, const char *name, unsigned origin)
{
	struct memory_group **link = &level->groups;

	for (size_t count = 0; *link; link = &(*link)->next)
		if (strcmp((*link)->name, name) == 0)
			return *link;
		else if (++count == GROUPS_MAX)
			return nullptr;
	if (user_allocate(user, group_size(name), link) < 0)
		return nullptr;
	(*link)->origin = origin;
	memcpy((*link)->name, name, strlen(name));
	return *link;
}

void level_tell(struct level *level, struct user *user, const char *name, unsigned origin, uint64_t bytes,
                uint64_t peak)
{
	struct memory_group *group = level_group(level, user, name, origin);

	if (!group)
		return;
	figures_add(&group->figures, bytes, peak);
	group->told = true;
}

void level_told_all(struct level *level, unsigned origin)
{
	for (struct memory_group *group = level->groups; group; group = group->next) {
		if (group->origin == origin && !group->told)
			group->figures.now = 0;
		group->told = false;
	}
}
