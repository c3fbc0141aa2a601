#include "daemon/input/devices.h"

#include "daemon/input/profiler.h"
#include "daemon/input/sampler.h"

#define MISSED_UPDATES 3
#define LATENESS_ALLOWED (500 * MILLISECOND)

void devices_told(struct tracker *tracker, unsigned origin, enum level_state state)
{
	struct memory *memory = &tracker->process->memory;
	struct level *level = &memory->levels[LEVEL_DEVICE];
	uint64_t sum = 0, peak = 0, now = clock_ns(CLOCK_BOOTTIME);
	unsigned others = tracker->device_origins & ~(1U << origin);

	tracker->device_origins = state == LEVEL_ABSENT ? others : others | 1U << origin;
	level_told_all(level, origin);
	if (state != LEVEL_OK) {
		if (!others)
			level->state = state;
		return;
	}
	for (const struct memory_group *group = level->groups; group; group = group->next) {
		sum = count_add(sum, group->figures.now);
		peak = greatest(peak, group->figures.peak);
	}
	memory_sample(memory, LEVEL_DEVICE, sum, peak, now);
	profile_note_memory(tracker, LEVEL_DEVICE);
	devices_check_age(tracker, now);
}

void devices_check_age(struct tracker *tracker, uint64_t now)
{
	struct level *level = &tracker->process->memory.levels[LEVEL_DEVICE];

	for (unsigned origin = 0; origin < DEVICE_ORIGINS && level->state == LEVEL_OK; origin++) {
		const struct device_feed *feed = &tracker->manager->sampler->feeds[origin];

		if ((tracker->device_origins & 1U << origin) &&
		    count_subtract(now, feed->updated_at + LATENESS_ALLOWED) / MISSED_UPDATES > feed->interval) {
			level->state = LEVEL_STALE;
			level->sampled_at = least(level->sampled_at, feed->updated_at);
		}
	}
}
