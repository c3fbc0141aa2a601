#include <errno.h>

#include "client/statctl/arguments.h"
#include "client/statctl/field.h"
#include "client/statctl/outfile.h"
#include "client/statctl/run/private.h"
#include "client/statctl/run/summary.h"
#include "client/statctl/run/timeline.h"
#include "client/statctl/suggest.h"

#define DEFAULT_LINGER "2s"
#define DEFAULT_SAMPLE_INTERVAL "10ms"
#define DEFAULT_GROWTH_INTERVAL "1s" /* at a sample's pace, loading a large library would pass for growth */

static const char *const kinds[] = { "any",      "leak",  "over_release", "growth",  "stall",
	                             "signaled", "stomp", "nonfinite",    "dropped", nullptr };

struct run {
	struct ctl *ctl;
	json_t *fail_on; /* an object with a member for each kind */
	json_int_t linger;
	const char *sample_interval, *growth_interval, *trace;
	FILE *report;

	struct private_daemon daemon;
	char *socket_path;
	struct job job;
	struct outcome outcome;
	size_t failing_findings;
};

static void run_clear(struct run *run)
{
	outcome_clear(&run->outcome);
	private_daemon_stop(&run->daemon);
	rpc_close(&run->job.rpc);
	if (run->report && run->report != stdout)
		fclose(run->report);
	json_decref(run->fail_on);
	free(run->socket_path);
}

/* Programs raise kinds of their own, so any word may be one. But a mistyped kind would pass every run unnoticed. */
static int add_kind(struct run *run, const char *kind)
{
	struct suggestion suggestion = { .typed = kind };

	for (size_t i = 0; kinds[i]; i++)
		suggestion_offer(&suggestion, kinds[i]);
	if (suggestion.best && suggestion.distance > 0)
		return ctl_misused(run->ctl, "unknown kind of finding '%s'; did you mean '%s'?", kind, suggestion.best);
	if (!suggestion.best)
		ctl_note("statd never raises '%s' itself, so only the program's own report can", kind);
	json_object_set_nocheck(run->fail_on, suggestion.best ? suggestion.best : kind, json_true());
	return EXIT_SUCCESS;
}

static int add_kinds(struct run *run, const char *list)
{
	AUTO(drop_memory) char *copy = must(strdup(list));
	char *rest, *kind = strtok_r(copy, ", ", &rest);

	if (!kind)
		return ctl_misused(run->ctl, "--fail-on needs a kind of finding, such as leak");
	for (; kind; kind = strtok_r(nullptr, ", ", &rest))
		if (add_kind(run, kind) != EXIT_SUCCESS)
			return EXIT_USAGE;
	return EXIT_SUCCESS;
}

static int read_options(struct run *run)
{
	const struct ctl *ctl = run->ctl;
	const char *linger = ctl_option(ctl, "linger"), *interval = ctl_option(ctl, "sample-interval");
	json_int_t interval_ns;

	run->sample_interval = interval ? interval : DEFAULT_SAMPLE_INTERVAL;
	run->growth_interval = interval ? interval : DEFAULT_GROWTH_INTERVAL;
	run->trace = ctl_option(ctl, "trace");
	run->fail_on = must(json_object());
	for (const struct given_option *option = ctl->options; option->name; option++)
		if (strcmp(option->name, "fail-on") == 0 && add_kinds(run, option->value) != EXIT_SUCCESS)
			return EXIT_USAGE;
	if (argument_duration(ctl, linger ? linger : DEFAULT_LINGER, &run->linger) != EXIT_SUCCESS ||
	    argument_duration(ctl, run->sample_interval, &interval_ns) != EXIT_SUCCESS)
		return EXIT_USAGE;
	if (interval_ns < (json_int_t)MILLISECOND)
		return ctl_misused(ctl, "--sample-interval must be at least 1ms");
	if (interval && ctl_option(ctl, "attach"))
		return ctl_misused(ctl, "--sample-interval cannot change the running daemon that --attach uses");
	return EXIT_SUCCESS;
}

/* The job may change its directory, so the path is absolute. */
static int find_daemon(struct run *run)
{
	if (ctl_option(run->ctl, "attach")) {
		const char *path = ctl_daemon(run->ctl)->address.sun_path;

		run->socket_path = *path == '/' ? strdup(path) : realpath(path, nullptr);
		return run->socket_path ? EXIT_SUCCESS : ctl_fail("cannot find %s: %s", path, strerror(errno));
	}
	if (private_daemon_start(&run->daemon, run->sample_interval, run->growth_interval) != EXIT_SUCCESS)
		return EXIT_FAILURE;
	run->socket_path = must(strdup(run->daemon.address.sun_path));
	return EXIT_SUCCESS;
}

static int track_descendants(struct run *run)
{
	struct rpc *rpc = &run->ctl->rpc;
	AUTO(drop_json) json_t *result = nullptr;
	int r = rpc_reconnect(rpc, run->socket_path);

	if (r == 0)
		r = rpc_call(rpc, "track",
		             json_pack("{s:i,s:b,s:b}", "pid", getpid(), "descendants_only", true, "record",
		                       run->trace != nullptr),
		             &result);
	/* So that libstatd records before the daemon has answered it. */
	if (run->trace)
		setenv("STATD_PROFILE", "1", true);
	run->job.socket_path = run->socket_path;
	run->outcome = (struct outcome){ .rpc = rpc,
		                         .keeper = run->daemon.keeper,
		                         .root_id = field_integer(result, "id"),
		                         .root_pid = field_integer(result, "pid") };
	return r < 0 ? ctl_fail("cannot track the job: %s", rpc->message) : EXIT_SUCCESS;
}

/* Before the job, so that a wrong path does not cost hours. */
static int open_report(struct run *run)
{
	const char *path = ctl_option(run->ctl, "report");

	if (path && !(run->report = outfile_is_stdout(path) ? stdout : fopen(path, "we")))
		return ctl_fail("cannot write %s: %s", path, strerror(errno));
	return EXIT_SUCCESS;
}

static void count_if_failing(void *context, const char *, json_t *finding)
{
	struct run *run = context;

	if (json_object_get(run->fail_on, "any") || json_object_get(run->fail_on, field_text(finding, "kind")))
		run->failing_findings++;
}

static int print_summary(const struct run *run)
{
	if (run->ctl->format == FORMAT_JSON)
		return summary_write_json(stderr, &run->job, &run->outcome);
	if (run->ctl->format == FORMAT_CSV)
		return summary_write_csv(stderr, &run->outcome);
	return summary_print(stderr, &run->job, &run->outcome);
}

static int report(struct run *run)
{
	struct ctl *ctl = run->ctl;
	int r = rpc_reconnect(&ctl->rpc, run->socket_path);

	if (r == 0)
		r = outcome_load(&run->outcome, run->job.peak_rss);
	if (r == 0 && run->report)
		r = summary_write_json(run->report, &run->job, &run->outcome);
	if (r == 0)
		r = print_summary(run);
	if (r == 0 && json_object_size(run->fail_on))
		r = outcome_walk(&run->outcome, "findings", count_if_failing, run);
	if (r < 0)
		return ctl_fail("cannot report on the job: %s", ctl->rpc.message);
	if (run->trace && timeline_save(ctl, &run->job, &run->outcome, run->trace) != EXIT_SUCCESS)
		return EXIT_FAILURE;
	if (run->report && (fflush(run->report) == EOF || ferror(run->report))) {
		clearerr(run->report);
		return ctl_fail("cannot write %s: %s", ctl_option(ctl, "report"), strerror(errno));
	}
	return run->failing_findings ? EXIT_FINDING : EXIT_SUCCESS;
}

static int run_job(struct ctl *ctl)
{
	AUTO(run_clear) struct run run = { .ctl = ctl };
	int status = read_options(&run);

	if (status == EXIT_SUCCESS && run.trace)
		status = outfile_check(run.trace);
	if (status != EXIT_SUCCESS)
		return status;
	job_prepare(&run.job);
	status = find_daemon(&run);
	if (status == EXIT_SUCCESS)
		status = track_descendants(&run);
	if (status == EXIT_SUCCESS)
		status = open_report(&run);
	if (status == EXIT_SUCCESS)
		status = job_start(&run.job, ctl->operands);
	if (status != EXIT_SUCCESS)
		return status;

	job_wait(&run.job, (uint64_t)run.linger);
	status = report(&run);
	return job_status(&run.job) ? job_status(&run.job) : status;
}

const struct command command_run = {
	.name = "run",
	.operands = "-- CMD...",
	.summary = "Run a program, then report its memory, series and findings",
	.description = "It needs no root and no daemon: a private one follows CMD's whole tree. The report goes to stderr.\n"
	               "The exit status is CMD's (128 + signal), or 4 if CMD succeeded and a --fail-on finding was raised.\n",
	.options = {
		{ "attach", nullptr, "Use the running daemon, which keeps the results", 0, nullptr },
		{ "fail-on", "KIND,...", "Exit with 4 after such a finding: leak, growth, stall, ..., or any", 0, kinds },
		{ "report", "FILE", "Also write the report there, as JSON in the shape of a dump; - is stdout", 0, nullptr },
		{ "trace", "FILE", "Record the whole run, and write it there as Chrome trace JSON", 0, nullptr },
		{ "linger", "DURATION", "How long to wait for what CMD leaves running (" DEFAULT_LINGER ")", 0, nullptr },
		{ "sample-interval", "DURATION", "How often the private daemon samples (" DEFAULT_SAMPLE_INTERVAL ")", 0, nullptr },
	},
	.examples = "  statctl run -- make -j8\n"
	            "  statctl run --fail-on leak,stall --report run.json -- ./train --epochs 1\n"
	            "  statctl run --trace trace.json -- ./train\n",
	.operands_min = 1,
	.operands_max = OPERANDS_ANY,
	.runs_program = true,
	.run = run_job,
};
