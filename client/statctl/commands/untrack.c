#include "client/statctl/arguments.h"

static int run(struct ctl *ctl)
{
	return request_for_pid(ctl, "untrack");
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
