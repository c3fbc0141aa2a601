#include "tests/soak/levels.h"

#include <sys/stat.h>

#include "proto/units.h"

#define QUARTERS 4
#define MEMORY_SLACK (1 * MIB)
#define DESCRIPTORS_SLACK 24 /* what the jobs that run at one time can hold */

/* The store keeps 10,000 ordinary reports and 2,000 others, the ids of 100,000 segments, and a log that is rewritten
 * at 8 MiB. Some processes end unseen, hence the tenth more. */
#define ORDINARY_REPORTS 11000
#define NOTABLE_REPORTS 2200
#define SEGMENT_IDS 110000
#define SEGMENT_ID_BYTES 48
#define LOG_BYTES (10 * MIB)

/* Memory and descriptors rise and fall with the work, so it is their floor that must stay level. */
static struct level floors[QUARTERS];

static struct {
	uint64_t store, processes;
} when_full, latest;

struct level level_of(pid_t daemon)
{
	struct stat store;

	ck_assert_int_eq(stat("state/statd.db", &store), 0);
	return (struct level){ memory_of(daemon, "RssAnon"), descriptors_of(daemon), (uint64_t)store.st_size };
}

void levels_note(struct level level, double share)
{
	struct level *floor = &floors[least((uint64_t)(share * QUARTERS), QUARTERS - 1)];

	floor->memory = floor->memory ? least(floor->memory, level.memory) : level.memory;
	floor->descriptors = floor->descriptors ? least(floor->descriptors, level.descriptors) : level.descriptors;
	latest.store = level.store;
	latest.processes = soak->processes;
	if (!when_full.store && soak->notable_processes > NOTABLE_REPORTS &&
	    soak->processes - soak->notable_processes > ORDINARY_REPORTS)
		when_full = latest;
}

static void judge_store(void)
{
	char from[UNITS_TEXT_SIZE], to[UNITS_TEXT_SIZE];
	uint64_t ids = least(latest.processes, SEGMENT_IDS) - least(when_full.processes, SEGMENT_IDS);

	bytes_format(to, latest.store);
	if (!when_full.store) {
		printf("store        %s; not judged, since its tables of reports are not yet full\n", to);
		return;
	}
	printf("store        %s when its tables of reports were full, and %s after %ju more processes\n",
	       bytes_format(from, when_full.store), to, (uintmax_t)(latest.processes - when_full.processes));
	ck_assert_msg(latest.store <= when_full.store + ids * SEGMENT_ID_BYTES + LOG_BYTES, "the store keeps growing");
}

/* The first quarter is for warming up. */
void levels_judge(void)
{
	struct level early = floors[1], late = floors[QUARTERS - 1];
	char from[UNITS_TEXT_SIZE], to[UNITS_TEXT_SIZE];

	if (!early.memory || !late.memory) {
		printf("levels       not judged: the run was too short\n");
		return;
	}
	printf("memory       its floor was %s in the second quarter of the long life, and %s in the last\n",
	       bytes_format(from, early.memory), bytes_format(to, late.memory));
	printf("descriptors  %ju and %ju\n", (uintmax_t)early.descriptors, (uintmax_t)late.descriptors);
	ck_assert_msg(!MEMORY_IS_TRUE || late.memory <= early.memory + MEMORY_SLACK,
	              "the daemon's memory keeps growing");
	ck_assert_msg(late.descriptors <= early.descriptors + DESCRIPTORS_SLACK, "the daemon's descriptors pile up");
	judge_store();
}
