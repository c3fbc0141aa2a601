#include "client/statctl/lineage.h"

#include "client/statctl/ctl.h"
#include "client/statctl/field.h"

#define HALF_TICK ((json_int_t)(5 * MILLISECOND))

struct birth {
	json_int_t at, pid, ppid;
	json_t *process;
	struct birth *parent;
	size_t depth, family_size; /* the latter counts itself */
	size_t next_place, end;    /* the part of the list that is left for its descendants */
};

static int birth_compare(const void *left, const void *right)
{
	const struct birth *a = left, *b = right;

	return a->at != b->at ? (a->at > b->at) - (a->at < b->at) : (a->pid > b->pid) - (a->pid < b->pid);
}

/* The kernel keeps start times in ticks, so a parent and its child often share one, and their pids decide. The
 * daemon turns ticks into the time of day, which blurs them by a little. */
static void sort_births(struct birth *births, size_t count)
{
	qsort(births, count, sizeof(*births), birth_compare);
	for (size_t i = 1; i < count; i++)
		if (births[i].at - births[i - 1].at < HALF_TICK)
			births[i].at = births[i - 1].at;
	qsort(births, count, sizeof(*births), birth_compare);
}

/* In order of birth, a ppid means the latest process that had it, and no pid reuse can make a cycle. */
static void find_parents(struct birth *births, size_t count, struct birth *top)
{
	AUTO(drop_json) json_t *latest = must(json_object());

	sort_births(births, count);
	for (size_t i = 0; i < count; i++) {
		AUTO(drop_json) json_t *index = must(json_integer((json_int_t)i));
		json_t *parent = numbered_get(latest, births[i].ppid);

		births[i].parent = parent ? &births[json_integer_value(parent)] : top;
		births[i].depth = parent ? births[i].parent->depth + 1 : 0;
		numbered_set(latest, births[i].pid, index);
	}
	for (size_t i = count; i-- > 0;)
		births[i].parent->family_size += ++births[i].family_size;
}

struct relative *lineage_list(json_t *processes)
{
	size_t count = json_array_size(processes), i;
	AUTO(drop_memory) struct birth *births = must(calloc(count + 1, sizeof(*births)));
	struct relative *list = must(calloc(count + 1, sizeof(*list)));
	json_t *process;

	json_array_foreach(processes, i, process) {
		births[i].process = process;
		births[i].at = field_integer(process, "started_at");
		births[i].pid = field_integer(process, "pid");
		births[i].ppid = field_integer(process, "ppid");
	}
	find_parents(births, count, &births[count]);

	for (struct birth *birth = births; birth < births + count; birth++) {
		size_t place = birth->parent->next_place;

		birth->next_place = place + 1;
		birth->end = birth->parent->next_place = place + birth->family_size;
		list[place] = (struct relative){ birth->process, birth->depth, birth->end == birth->parent->end };
	}
	return list;
}
