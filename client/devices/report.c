/* One source's loop: read the driver, tell the daemon, sleep. */
#include <string.h>

#include "client/devices/source.h"
#include "client/rpc/rpc.h"
#include "proto/text.h"

/* With more processes than this, those that the daemon does not track are left out to keep the request small. */
#define UNFILTERED_MAX 64

/* The log gets a line when this changes, not one a round. */
struct trouble {
	char text[256];
};

struct reporter {
	const struct source *source;
	const struct options *options;
	void *state;
	struct rpc rpc;
	json_t *tracked; /* the pids of the daemon's last answer */
	struct trouble driver, daemon;
};

static void note(const struct reporter *reporter, struct trouble *trouble, const char *problem, const char *relief)
{
	struct trouble now;

	text_escape(now.text, sizeof(now.text), problem ? problem : "");
	if (strcmp(now.text, trouble->text) != 0)
		fprintf(stderr, "statd-devices: %s: %s\n", reporter->source->name, problem ? now.text : relief);
	*trouble = now;
}

static json_t *read_processes(struct reporter *reporter)
{
	AUTO(drop_json) json_t *tally = json_object();
	json_t *processes = json_array(), *process, *pid;
	const char *key;
	size_t i;

	note(reporter, &reporter->driver, reporter->source->read(reporter->state, tally), "the driver answers again");
	if (json_object_size(tally) <= UNFILTERED_MAX) {
		json_object_foreach(tally, key, process)
			json_array_append(processes, process);
		return processes;
	}
	json_array_foreach(reporter->tracked, i, pid)
		if ((process = tally_find(tally, (pid_t)json_integer_value(pid))))
			json_array_append(processes, process);
	return processes;
}

static int send_update(struct reporter *reporter, json_t *processes)
{
	AUTO(drop_json) json_t *result = nullptr;
	json_t *params = json_pack("{s:s,s:I,s:o}", "source", reporter->source->name, "interval_ns",
	                           (json_int_t)reporter->options->interval, "processes", processes);
	int r = rpc_call(&reporter->rpc, "devices.update", params, &result);

	json_decref(reporter->tracked);
	reporter->tracked = json_incref(json_object_get(result, "pids"));
	return r;
}

static int report_once(struct reporter *reporter)
{
	int r = reporter->rpc.connected ? 0 : rpc_connect(&reporter->rpc, reporter->options->socket);

	/* The driver is left alone until the daemon tracks a process. */
	if (r == 0 && !json_array_size(reporter->tracked))
		r = send_update(reporter, json_array());
	if (r == 0 && json_array_size(reporter->tracked))
		return send_update(reporter, read_processes(reporter));
	if (reporter->source->rest)
		reporter->source->rest(reporter->state);
	return r;
}

void report_source(const struct source *source, const struct options *options)
{
	struct reporter reporter = { .source = source, .options = options, .state = source->find(options) };

	while (reporter.state) {
		uint64_t next = clock_ns(CLOCK_MONOTONIC) + options->interval;
		struct timespec wake = timespec_of(next);

		note(&reporter, &reporter.daemon, report_once(&reporter) < 0 ? reporter.rpc.message : nullptr,
		     "the daemon takes the figures again");
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &wake, nullptr);
	}
}
