#include "client/statctl/lineage.h"

#include "client/statctl/ctl.h"
#include "client/statctl/field.h"

struct birth {
	json_int_t at, pid, ppid;
	json_t *process;
};

/* The kernel keeps start times in ticks, so a parent and its child often share one. */
static int birth_compare(const void *left, const void *right)
{
	const struct birth *a = left, *b = right;

	return a->at != b->at ? (a->at > b->at) - (a->at < b->at) : (a->pid > b->pid) - (a->pid < b->pid);
}

/* In order of birth, a ppid means the latest process that had it, and no pid reuse can make a cycle. */
json_t *lineage_build(json_t *processes)
{
	size_t count = json_array_size(processes), i;
	AUTO(drop_memory) struct birth *births = must(calloc(count + 1, sizeof(*births)));
	AUTO(drop_json) json_t *latest = must(json_object());
	json_t *top = must(json_pack("{s:[]}", "children")), *process;

	json_array_foreach(processes, i, process)
		births[i] = (struct birth){ field_integer(process, "started_at"), field_integer(process, "pid"),
			                    field_integer(process, "ppid"), process };
	qsort(births, count, sizeof(*births), birth_compare);

	for (const struct birth *birth = births; birth < births + count; birth++) {
		json_t *parent = numbered_get(latest, birth->ppid);

		json_object_set_new(birth->process, "children", must(json_array()));
		json_array_append(field(parent ? parent : top, "children"), birth->process);
		numbered_set(latest, birth->pid, birth->process);
	}
	return top;
}
