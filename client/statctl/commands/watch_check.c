#include "client/statctl/arguments.h"
#include "client/statctl/listing.h"

static int run(struct ctl *ctl)
{
	json_int_t pid;
	int status = argument_pid(ctl, ctl->operands[0], &pid);

	if (status != EXIT_SUCCESS)
		return status;
	return listing_request(ctl, "watch.check", json_pack("{s:I}", "pid", pid), "findings",
	                       "The check raised no new finding.");
}

const struct command command_watch_check = {
	.name = "watch check",
	.operands = "PID",
	.summary = "Have a process check its watched tensors now",
	.description = "It prints the findings that this check raised. The process must use libstatd.\n",
	.examples = "  statctl watch check 412\n"
		    "  statctl watch check 412 --json | jq -e '.findings == []'\n",
	.operands_min = 1,
	.operands_max = 1,
	.run = run,
};
