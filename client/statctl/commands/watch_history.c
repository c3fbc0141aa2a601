#include "client/statctl/arguments.h"
#include "client/statctl/listing.h"

static int run(struct ctl *ctl)
{
	const char *name = ctl->operands[ctl->operand_count - 1];
	json_int_t pid = 0;

	if (ctl->operand_count > 1 && argument_pid(ctl, ctl->operands[0], &pid) != EXIT_SUCCESS)
		return EXIT_USAGE;
	return listing_request(ctl, "watch.history",
	                       json_pack("{s:s,s:o*}", "name", name, "pid", pid ? json_integer(pid) : nullptr),
	                       "samples", "This tensor has not been checked yet.");
}

const struct command command_watch_history = {
	.name = "watch history",
	.operands = "[PID] NAME",
	.summary = "Show a watched tensor's last samples",
	.description = "The oldest comes first. Without a PID, NAME is a watch that the daemon owns.\n",
	.examples = "  statctl watch history 412 encoder.weight\n"
		    "  statctl watch history 412 encoder.weight --format csv >weight.csv\n",
	.operands_min = 1,
	.operands_max = 2,
	.run = run,
};
