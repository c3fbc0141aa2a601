#include "client/statctl/arguments.h"
#include "client/statctl/field.h"

static void describe(const struct ctl *, json_t *result)
{
	json_int_t series = field_integer(result, "series"), watches = field_integer(result, "watches");

	if (!series && !watches) {
		puts("Nothing that the daemon retains matches. A running process keeps its own series.");
		return;
	}
	printf("Forgot %" JSON_INTEGER_FORMAT " series", series);
	if (watches)
		printf(" and %" JSON_INTEGER_FORMAT " %s", watches, watches == 1 ? "watch" : "watches");
	puts(".");
}

static int run(struct ctl *ctl)
{
	json_t *params;
	int status = argument_selection(ctl, ctl->operands[0], &params);

	return status == EXIT_SUCCESS ? ctl_request(ctl, "forget", params, describe) : status;
}

const struct command command_forget = {
	.name = "forget",
	.operands = "GLOB",
	.summary = "Drop retained series and watches for good",
	.description =
		"That is what was pushed without a process, and what ended processes left. A running process keeps\n"
		"its own.\n",
	.options = { OPTION_APP, OPTION_USER },
	.examples = "  statctl forget jobs.done\n"
		    "  statctl forget '*' --app experiment-17\n",
	.operands_min = 1,
	.operands_max = 1,
	.run = run,
};
