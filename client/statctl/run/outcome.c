#include "client/statctl/run/outcome.h"

#include "client/statctl/field.h"
#include "client/statctl/lineage.h"
#include "client/statctl/listing.h"

struct filter {
	const struct outcome *outcome;
	rpc_visitor *visit;
	void *context;
};

/* Ids rise, so whatever a shared daemon knew before the run is passed over without being kept. */
static void collect_candidate(void *context, const char *part, json_t *process)
{
	struct outcome *outcome = context;

	if (strcmp(part, "processes") == 0 && field_integer(process, "id") > outcome->root_id)
		json_array_append(outcome->processes, process);
}

static bool is_helper(const struct outcome *outcome, json_t *process)
{
	return outcome->keeper &&
	       (field_integer(process, "pid") == outcome->keeper || field_integer(process, "ppid") == outcome->keeper);
}

static void adopt(struct outcome *outcome, json_t *process)
{
	json_t *child;
	size_t i;

	json_array_append(outcome->processes, process);
	numbered_set(outcome->ids, field_integer(process, "id"), json_true());
	numbered_set(outcome->pids, field_integer(process, "pid"), json_true());
	json_array_foreach(field(process, "children"), i, child)
		adopt(outcome, child);
	json_object_del(process, "children");
}

int outcome_load(struct outcome *outcome)
{
	outcome->processes = must(json_array());
	outcome->ids = must(json_object());
	outcome->pids = must(json_object());

	int r = rpc_walk(outcome->rpc, "dump", only_part(json_pack("{s:b}", "all", true), "processes"),
	                 collect_candidate, outcome);
	AUTO(drop_json) json_t *top = lineage_build(outcome->processes);
	json_t *process;
	size_t i;

	json_array_clear(outcome->processes);
	json_array_foreach(field(top, "children"), i, process)
		if (outcome->keeper ? !is_helper(outcome, process) : field_integer(process, "ppid") == getpid())
			adopt(outcome, process);
	return r;
}

static bool belongs(const struct outcome *outcome, json_t *row)
{
	if (outcome->keeper)
		return true;
	if (field(row, "process"))
		return numbered_get(outcome->ids, field_integer(row, "process"));
	return numbered_get(outcome->pids, field_integer(row, "pid"));
}

static void visit_if_ours(void *context, const char *part, json_t *row)
{
	const struct filter *filter = context;

	if (json_is_object(row) && belongs(filter->outcome, row))
		filter->visit(filter->context, part, row);
}

int outcome_walk(const struct outcome *outcome, const char *part, rpc_visitor *visit, void *context)
{
	if (strcmp(part, "processes") == 0) {
		for (size_t i = 0; i < json_array_size(outcome->processes); i++)
			visit(context, part, json_array_get(outcome->processes, i));
		return 0;
	}

	/* In a shared daemon, an app's totals hold other runs too. */
	json_t *params = json_pack("{s:b,s:s}", "all", true, "by", outcome->keeper ? "app" : "process");

	return rpc_walk(outcome->rpc, "dump", only_part(params, part), visit_if_ours,
	                &(struct filter){ outcome, visit, context });
}

void outcome_clear(struct outcome *outcome)
{
	json_decref(outcome->processes);
	json_decref(outcome->ids);
	json_decref(outcome->pids);
}
