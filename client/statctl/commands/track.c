#include "client/statctl/arguments.h"

static int run(struct ctl *ctl)
{
	json_int_t pid;
	int status = argument_pid(ctl, ctl->operands[0], &pid);

	if (status != EXIT_SUCCESS)
		return status;
	return ctl_request(ctl, "track",
	                   json_pack("{s:I,s:b,s:s*}", "pid", pid, "tree", ctl_option(ctl, "tree") != nullptr, "app",
	                             ctl_option(ctl, "app")),
	                   nullptr);
}

const struct command command_track = {
	.name = "track",
	.operands = "PID",
	.summary = "Sample the memory of a process that knows nothing of statd",
	.description = "It then shows in 'statctl ps', and leaves a report when it ends.\n",
	.options = { { "tree", nullptr, "Also its descendants, now and later", 0, nullptr },
	             { "app", "APP", "File it under this app instead of its program's name", 0, nullptr } },
	.examples = "  statctl track 412\n"
		    "  statctl track \"$(pgrep -o torchrun)\" --tree --app trainer\n",
	.operands_min = 1,
	.operands_max = 1,
	.run = run,
};
