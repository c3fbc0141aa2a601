#include "client/statctl/run/outcome.h"

#include "client/statctl/field.h"
#include "client/statctl/lineage.h"
#include "client/statctl/rows.h"

struct filter {
	const struct outcome *outcome;
	rpc_visitor *visit;
	void *context;
};

/* Ids rise, so whatever a shared daemon knew before the run need not be fetched. */
static json_t *since_the_start(const struct outcome *outcome)
{
	return json_pack("{s:b,s:I}", "all", true, "after_process", outcome->root_id);
}

static void collect_candidate(void *candidates, const char *part, json_t *process)
{
	if (strcmp(part, "processes") == 0)
		json_array_append(candidates, process);
}

/* For a process whose parent the daemon does not know. Its descendants go with it. */
static bool heads_our_family(const struct outcome *outcome, json_t *process)
{
	json_int_t pid = field_integer(process, "pid"), ppid = field_integer(process, "ppid");

	return outcome->keeper ? pid != outcome->keeper && ppid != outcome->keeper : ppid == outcome->root_pid;
}

/* The kernel tells the peak of the job, but not whose it was. Whoever looks for it among the processes must find it. */
static void account_for_peak(struct outcome *outcome, uint64_t peak)
{
	uint64_t sampled = 0;
	json_t *process;
	size_t i;

	json_array_foreach(outcome->processes, i, process)
		sampled = greatest(sampled, (uint64_t)field_integer(process, "memory.rss.peak"));
	outcome->peak_rss = greatest(peak, sampled);
	if (peak <= sampled + greatest(sampled / 20, MIB))
		return;
	process = json_pack("{s:n,s:n,s:n,s:s,s:n,s:s,s:{s:{s:s,s:n,s:n,s:I,s:i}}}", "id", "pid", "ppid", "app",
	                    "(between samples)", "user", "state", "vanished", "memory", "rss", "state", "ok", "now",
	                    "avg", "peak", (json_int_t)peak, "samples", 0);
	json_array_append_new(outcome->processes, must(process));
}

/* A daemon of our own numbers nothing but our processes, and lists them in that order. */
static json_int_t count_gaps(json_t *candidates, json_int_t root_id)
{
	size_t count = json_array_size(candidates);

	return count ? field_integer(json_array_get(candidates, count - 1), "id") - root_id - (json_int_t)count : 0;
}

int outcome_load(struct outcome *outcome, uint64_t peak_rss)
{
	AUTO(drop_json) json_t *candidates = must(json_array());
	int r = rpc_walk(outcome->rpc, "dump", only_part(since_the_start(outcome), "processes"), collect_candidate,
	                 candidates);
	AUTO(drop_memory) struct relative *lineage = lineage_list(candidates);
	bool ours = false;

	outcome->processes = must(json_array());
	outcome->ids = must(json_object());
	outcome->pids = must(json_object());
	for (const struct relative *relative = lineage; relative->process; relative++) {
		if (relative->depth == 0)
			ours = heads_our_family(outcome, relative->process);
		numbered_set(outcome->ids, field_integer(relative->process, "id"), json_boolean(ours));
		if (!ours)
			continue;
		json_array_append(outcome->processes, relative->process);
		numbered_set(outcome->pids, field_integer(relative->process, "pid"), json_true());
	}
	outcome->processes_omitted = outcome->keeper ? count_gaps(candidates, outcome->root_id) : 0;
	account_for_peak(outcome, peak_rss);
	return r;
}

bool outcome_has(const struct outcome *outcome, json_int_t id)
{
	json_t *known = numbered_get(outcome->ids, id);

	/* In a private daemon, one whose report has made way for later ones is ours too. */
	return known ? json_is_true(known) : outcome->keeper != 0;
}

static bool belongs(const struct outcome *outcome, json_t *row)
{
	if (outcome->keeper)
		return true;
	if (field(row, "process"))
		return outcome_has(outcome, field_integer(row, "process"));
	return numbered_get(outcome->pids, field_integer(row, "pid"));
}

static void visit_if_ours(void *context, const char *part, json_t *row)
{
	const struct filter *filter = context;

	if (json_is_object(row) && belongs(filter->outcome, row))
		filter->visit(filter->context, part, row);
}

static void visit_unless_gauge(void *context, const char *part, json_t *row)
{
	if (!field_is(row, "kind", "gauge"))
		visit_if_ours(context, part, row);
}

/* An app's gauge is that of its running processes, and by now there are none. */
static int walk_private_series(struct filter *filter)
{
	struct rpc *rpc = filter->outcome->rpc;
	json_t *gauges = json_pack("{s:b,s:s,s:s}", "all", true, "by", "process", "kind", "gauge");
	int r = rows_walk(rpc, only_part(gauges, "series"), visit_if_ours, filter);

	return r < 0 ? r : rows_walk(rpc, only_part(json_object(), "series"), visit_unless_gauge, filter);
}

int outcome_walk(const struct outcome *outcome, const char *part, rpc_visitor *visit, void *context)
{
	if (strcmp(part, "processes") == 0) {
		for (size_t i = 0; i < json_array_size(outcome->processes); i++)
			visit(context, part, json_array_get(outcome->processes, i));
		return 0;
	}

	struct filter filter = { outcome, visit, context };

	if (outcome->keeper && strcmp(part, "series") == 0)
		return walk_private_series(&filter);

	/* In a shared daemon, an app's totals hold other runs too. */
	json_t *params = outcome->keeper ? json_pack("{s:b}", "all", true) : since_the_start(outcome);

	return rows_walk(outcome->rpc, only_part(params, part), visit_if_ours, &filter);
}

void outcome_clear(struct outcome *outcome)
{
	json_decref(outcome->processes);
	json_decref(outcome->ids);
	json_decref(outcome->pids);
}
