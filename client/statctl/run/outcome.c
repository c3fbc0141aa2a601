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

/* For a process whose parent the daemon does not know. Its descendants go with it. */
static bool heads_our_family(const struct outcome *outcome, json_t *process)
{
	json_int_t pid = field_integer(process, "pid"), ppid = field_integer(process, "ppid");

	return outcome->keeper ? pid != outcome->keeper && ppid != outcome->keeper : ppid == getpid();
}

int outcome_load(struct outcome *outcome)
{
	AUTO(drop_json) json_t *candidates = outcome->processes = must(json_array());
	json_t *params = only_part(json_pack("{s:b}", "all", true), "processes");
	int r = rpc_walk(outcome->rpc, "dump", params, collect_candidate, outcome);
	AUTO(drop_memory) struct relative *lineage = lineage_list(candidates);
	bool ours = false;

	outcome->processes = must(json_array());
	outcome->ids = must(json_object());
	outcome->pids = must(json_object());
	for (const struct relative *relative = lineage; relative->process; relative++) {
		if (relative->depth == 0)
			ours = heads_our_family(outcome, relative->process);
		if (!ours)
			continue;
		json_array_append(outcome->processes, relative->process);
		numbered_set(outcome->ids, field_integer(relative->process, "id"), json_true());
		numbered_set(outcome->pids, field_integer(relative->process, "pid"), json_true());
	}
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
