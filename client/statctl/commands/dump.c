#include <string.h>

#include "client/statctl/arguments.h"
#include "client/statctl/listing.h"

static int run(struct ctl *ctl)
{
	const char *pattern = ctl->operands[0], *by = ctl_option(ctl, "by");
	json_t *params;

	if (by && strcmp(by, "app") != 0 && strcmp(by, "process") != 0 && strcmp(by, "name") != 0)
		return ctl_misused(ctl, "--by takes app, process or name, not '%s'", by);

	int status = argument_selection(ctl, pattern, &params);

	if (status != EXIT_SUCCESS)
		return status;

	/* A pattern selects nothing among processes and findings, and they would bury what it does select. */
	if (pattern && ctl->format == FORMAT_TABLE)
		json_object_set_new(params, "parts", json_pack("[s,s]", "series", "watches"));
	return listing_show(ctl, params, "series",
	                    json_object_size(params) ? "Nothing matches. 'statctl dump' alone shows all there is."
	                                             : "Nothing has been counted yet. Try 'statctl add jobs.done'.");
}

const struct command command_dump = {
	.name = "dump",
	.operands = "[GLOB]",
	.summary = "Show series, processes, watches and findings",
	.description = "GLOB selects series and watches by name. CSV holds the series alone.\n",
	.options = { OPTION_APP,
	             OPTION_PID,
	             OPTION_USER,
	             { "by", "GROUP", "Add up series by app (the default), process or name", 0 },
	             OPTION_ALL },
	.examples = "  statctl dump\n"
		    "  statctl dump 'queue.*' --by process\n"
		    "  statctl dump --app trainer --format csv >trainer.csv\n",
	.operands_max = 1,
	.run = run,
};
