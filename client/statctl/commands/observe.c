#include "client/statctl/arguments.h"
#include "client/statctl/push.h"

static int run(struct ctl *ctl)
{
	json_int_t ns;
	int status = argument_duration(ctl, ctl->operands[1], &ns);

	return status == EXIT_SUCCESS ? push(ctl, "timers", json_integer(ns), ctl->operands + 2) : status;
}

const struct command command_observe = {
	.name = "observe",
	.operands = "NAME DURATION [KEY=VALUE...]",
	.summary = "Record a duration in a timer",
	.description = "DURATION takes ns, us, ms, s, m, h and d. " PUSH_DESCRIPTION,
	.options = { PUSH_OPTION_APP },
	.examples = "  statctl observe checkpoint.save 1.5s\n"
		    "  statctl observe epoch 1h30m model=large\n",
	.operands_min = 2,
	.operands_max = OPERANDS_ANY,
	.run = run,
};
