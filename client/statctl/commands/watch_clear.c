#include "client/statctl/arguments.h"

static int run(struct ctl *ctl)
{
	return request_for_pid(ctl, "watch.clear");
}

const struct command command_watch_clear = {
	.name = "watch clear",
	.operands = "PID",
	.summary = "Remove a process's op rule and the watches that it made",
	.description = "This undoes 'statctl watch ops'. The program's own watches stay.\n",
	.examples = "  statctl watch clear 412\n",
	.operands_min = 1,
	.operands_max = 1,
	.run = run,
};
