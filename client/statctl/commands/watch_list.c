#include "client/statctl/arguments.h"
#include "client/statctl/listing.h"

static int run(struct ctl *ctl)
{
	json_t *params;
	int status = argument_selection(ctl, ctl->operands[0], &params);

	if (status != EXIT_SUCCESS)
		return status;

	const char *if_empty =
		json_object_size(params)
			? "No watch matches."
			: "No tensor is watched. Programs register them with statd_watch() or watch.add.";

	return listing_show(ctl, only_part(params, "watches"), "watches", if_empty);
}

const struct command command_watch_list = {
	.name = "watch list",
	.operands = "[GLOB]",
	.summary = "List watched tensors",
	.description = "GLOB selects them by name.\n",
	.options = { OPTION_APP, OPTION_PID, OPTION_USER },
	.examples = "  statctl watch list\n"
		    "  statctl watch list 'encoder.*' --pid 412\n",
	.operands_max = 1,
	.run = run,
};
