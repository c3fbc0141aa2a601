#include "client/statctl/arguments.h"
#include "client/statctl/field.h"

static void describe(const struct ctl *ctl, json_t *result)
{
	if (field_integer(result, "series"))
		printf("Reset %" JSON_INTEGER_FORMAT " series.\n", field_integer(result, "series"));
	else
		puts(ctl->operands[0] ? "No counter or timer matches." : "There is no counter or timer to reset.");
}

static int run(struct ctl *ctl)
{
	json_t *params;
	int status = argument_selection(ctl, ctl->operands[0], &params);

	return status == EXIT_SUCCESS ? ctl_request(ctl, "reset", params, describe) : status;
}

const struct command command_reset = {
	.name = "reset",
	.operands = "[GLOB]",
	.summary = "Count counters and timers from now",
	.description =
		"This changes what dumps show. The processes' own figures, gauges and resources stay as they are.\n",
	.options = { OPTION_APP, OPTION_USER },
	.examples = "  statctl reset\n"
		    "  statctl reset 'queue.*' --app trainer\n",
	.operands_max = 1,
	.run = run,
};
