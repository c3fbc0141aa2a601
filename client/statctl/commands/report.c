#include "client/statctl/report.h"
#include "client/statctl/arguments.h"

static int run(struct ctl *ctl)
{
	const char *pid = ctl->operands[0], *id = ctl_option(ctl, "process");
	json_int_t number;

	if (!pid == !id)
		return ctl_misused(ctl, "report needs either a PID or --process ID");

	int status = pid ? argument_pid(ctl, pid, &number) : argument_count(ctl, "the process id", id, &number);

	if (status != EXIT_SUCCESS)
		return status;

	json_t *params = report_params(pid ? "pid" : "process", number);

	if (ctl->format != FORMAT_TABLE)
		return ctl_request(ctl, "dump", params, nullptr);
	return ctl_status(ctl, report_print(stdout, ctl_daemon(ctl), params));
}

const struct command command_report = {
	.name = "report",
	.operands = "PID",
	.summary = "Show all that is known of a process, running or ended",
	.description =
		"That is how it ended, its memory over time, what it holds, its heartbeats, threads, spans,\n"
		"series and findings. If the pid was reused, the report is of the latest process, and names the\n"
		"earlier ones.\n",
	.options = { { "process", "ID", "Report on the process with this id, instead of a PID", 0, nullptr } },
	.examples = "  statctl report 412\n"
		    "  statctl report 412 --json | jq '.processes[0].threads'\n",
	.operands_max = 1,
	.run = run,
};
