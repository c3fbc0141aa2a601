#include "client/statctl/run/timeline.h"

#include "client/statctl/field.h"
#include "client/statctl/trace.h"

#define TIME_DIGITS 15 /* microseconds with three decimals, for eleven days */

struct timeline {
	const struct outcome *outcome;
	json_t *ours, *others; /* recordings */
	json_int_t job_started_at;

	FILE *out;
	json_int_t skipped_us; /* from the start of the daemon's trace to that of ours */
	const char *separator;
};

static void timeline_clear(struct timeline *timeline)
{
	json_decref(timeline->ours);
	json_decref(timeline->others);
}

static void sort_recording(void *context, const char *member, json_t *recording)
{
	struct timeline *timeline = context;

	if (strcmp(member, "recordings") != 0)
		return;
	json_array_append(outcome_has(timeline->outcome, field_integer(recording, "process")) ? timeline->ours
	                                                                                      : timeline->others,
	                  recording);
}

/* A refusal only means that there was nothing to stop. */
static void drop_recordings(struct rpc *rpc, json_t *recordings)
{
	for (size_t i = 0; i < json_array_size(recordings); i++) {
		json_t *recording = json_array_get(recordings, i);
		json_int_t pid = field_integer(recording, "pid");

		if (field_is(recording, "state", "recording"))
			rpc_call(rpc, "profile.stop", json_pack("{s:I}", "pid", pid), nullptr);
		rpc_call(rpc, "profile.clear", json_pack("{s:I}", "pid", pid), nullptr);
	}
}

static void write_head(struct timeline *timeline, json_int_t started_at)
{
	AUTO(drop_json) json_t *total = recordings_total(timeline->ours);

	if (timeline->job_started_at > started_at)
		timeline->skipped_us = (timeline->job_started_at - started_at) / (json_int_t)MICROSECOND;
	json_object_set_new(total, "started_at",
	                    json_integer(started_at + timeline->skipped_us * (json_int_t)MICROSECOND));
	fputs("{\"otherData\":", timeline->out);
	json_dumpf(total, timeline->out, JSON_COMPACT);
	fputs(",\"displayTimeUnit\":\"ns\",\"traceEvents\":[", timeline->out);
}

static void write_if_ours(void *context, const char *member, json_t *value)
{
	struct timeline *timeline = context;

	if (strcmp(member, "otherData") == 0)
		write_head(timeline, field_integer(value, "started_at"));
	if (strcmp(member, "traceEvents") != 0 || !numbered_get(timeline->outcome->pids, field_integer(value, "pid")))
		return;
	if (!field_is(value, "ph", "M")) {
		double time = json_number_value(field(value, "ts")) - (double)timeline->skipped_us;

		/* An earlier process had this pid. */
		if (time < 0)
			return;
		json_object_set_new(value, "ts", json_real((double)(uint64_t)(time * 1000 + 0.5) / 1000));
	}
	fputs(timeline->separator, timeline->out);
	json_dumpf(value, timeline->out, JSON_COMPACT | JSON_REAL_PRECISION(TIME_DIGITS));
	timeline->separator = ",";
}

/* One request gives one clock, so the job's events are picked from all. Copying is far quicker, where it will do. */
static int write_trace(void *context, FILE *out)
{
	struct timeline *timeline = context;
	struct rpc *rpc = timeline->outcome->rpc;

	if (timeline->outcome->keeper || !json_array_size(timeline->others))
		return rpc_copy(rpc, "profile.save", json_object(), out);
	timeline->out = out;
	timeline->separator = "";

	int r = rpc_walk(rpc, "profile.save", json_object(), write_if_ours, timeline);

	fputs("]}\n", out);
	return r;
}

int timeline_save(struct ctl *ctl, const struct job *job, const struct outcome *outcome, const char *path)
{
	AUTO(timeline_clear)
	struct timeline timeline = { .outcome = outcome, .ours = must(json_array()), .others = must(json_array()) };
	AUTO(drop_json) json_t *saved = nullptr;
	int r = rpc_walk(outcome->rpc, "profile.summary", json_object(), sort_recording, &timeline);

	if (r < 0)
		return ctl_fail("cannot save the trace: %s", outcome->rpc->message);
	/* In a private daemon, the others are its own helpers. */
	if (outcome->keeper)
		drop_recordings(outcome->rpc, timeline.others);
	timeline.job_started_at =
		(json_int_t)(clock_ns(CLOCK_REALTIME) - (clock_ns(CLOCK_MONOTONIC) - job->began) - MILLISECOND);
	if (trace_save(ctl, path, write_trace, &timeline, outcome->keeper ? "" : RECORDING_IS_KEPT, &saved) !=
	    EXIT_SUCCESS)
		return EXIT_FAILURE;
	if (!outcome->keeper)
		drop_recordings(outcome->rpc, timeline.ours);
	if (ctl->format == FORMAT_TABLE) {
		fputc('\n', stderr);
		print_saved(stderr, saved);
	}
	return EXIT_SUCCESS;
}
