#include "client/statctl/arguments.h"

static int run(struct ctl *ctl)
{
	json_int_t pid;
	int status = argument_pid(ctl, ctl->operands[0], &pid);

	return status == EXIT_SUCCESS ? ctl_request(ctl, "untrack", json_pack("{s:I}", "pid", pid), NULL) : status;
}

const struct command command_untrack = {
	.name = "untrack",
	.operands = "PID",
	.summary = "Stop tracking a process",
	.description = "This undoes 'statctl track'. What was sampled stays in the process's report.\n",
	.examples = "  statctl untrack 412\n",
	.operands_min = 1,
	.operands_max = 1,
	.run = run,
};
