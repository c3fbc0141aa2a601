#include <math.h>

#include "client/statctl/arguments.h"
#include "client/statctl/push.h"

static json_t *encode(double value)
{
	return isfinite(value) ? json_real(value) : json_string(isnan(value) ? "NaN" : value > 0 ? "+Inf" : "-Inf");
}

static int run(struct ctl *ctl)
{
	double value;
	int status = argument_number(ctl, ctl->operands[1], &value);

	return status == EXIT_SUCCESS ? push(ctl, "gauges", encode(value), ctl->operands + 2) : status;
}

const struct command command_set = {
	.name = "set",
	.operands = "NAME VALUE [KEY=VALUE...]",
	.summary = "Set a gauge",
	.description = "VALUE is a number, nan or inf. " PUSH_DESCRIPTION,
	.options = { PUSH_OPTION_APP },
	.examples = "  statctl set queue.depth 7 queue=q17\n"
		    "  statctl set clock.offset -0.25\n",
	.operands_min = 2,
	.operands_max = OPERANDS_ANY,
	.run = run,
};
