#include <ctype.h>
#include <string.h>

#include "client/statctl/arguments.h"
#include "client/statctl/push.h"

static bool looks_like_label(const char *word)
{
	size_t length = 0;

	while (isalnum((unsigned char)word[length]) || word[length] == '_' || word[length] == '.')
		length++;
	return length && word[length] == '=';
}

static int run(struct ctl *ctl)
{
	bool has_amount = ctl->operands[1] && !strchr(ctl->operands[1], '=');

	if (!has_amount && looks_like_label(ctl->operands[0]))
		return ctl_misused(ctl, "add needs NAME before the label '%s'; if that is the name, give N after it",
		                   ctl->operands[0]);

	json_int_t amount = 1;
	int status = has_amount ? argument_count(ctl, "the amount", ctl->operands[1], &amount) : EXIT_SUCCESS;

	return status == EXIT_SUCCESS ? push(ctl, "counters", json_integer(amount), ctl->operands + 1 + has_amount)
	                              : status;
}

const struct command command_add = {
	.name = "add",
	.operands = "NAME [N] [KEY=VALUE...]",
	.summary = "Add to a counter",
	.description = "N is a whole number, and 1 by default. " PUSH_DESCRIPTION,
	.options = { PUSH_OPTION_APP },
	.examples = "  statctl add jobs.done\n"
		    "  statctl add bytes.copied 4096 disk=nvme0 --app backup\n",
	.operands_min = 1,
	.operands_max = OPERANDS_ANY,
	.run = run,
};
