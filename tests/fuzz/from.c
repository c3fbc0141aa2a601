/* The input is the --from of `statctl watch ops`. The request is checked, and goes nowhere. */
#include "client/statctl/ctl.h"
#include "proto/text.h"
#include "tests/fuzz/fuzz.h"

extern const struct command command_watch_ops;
const struct command *const commands[] = { &command_watch_ops, nullptr };

typeof(ctl_request) __wrap_ctl_request;

/* The op and the output must add up to what was typed. */
int __wrap_ctl_request(struct ctl *ctl, const char *, json_t *params, describer *)
{
	const char *typed = ctl_option(ctl, "from"), *op = json_string_value(json_object_get(params, "from"));
	const json_t *output = json_object_get(params, "output");

	REQUIRE(op && *op && strncmp(typed, op, strlen(op)) == 0);

	const char *rest = typed + strlen(op);

	REQUIRE(output ? *rest == ':' && strtoll(rest + 1, nullptr, 10) == json_integer_value(output) : !*rest);
	json_decref(params);
	return EXIT_SUCCESS;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(drop_memory) char *text = fuzz_expand(data, size, nullptr);
	struct given_option options[] = { { "from", text }, { "to", "loss" }, { nullptr, nullptr } };
	char *operands[] = { "1", nullptr };
	struct ctl ctl = { .command = commands[0], .options = options, .operands = operands, .operand_count = 1 };

	/* statctl refuses any other argument before the command runs. */
	if (!text_valid(text, strlen(text)))
		return 0;

	int status = ctl.command->run(&ctl);

	REQUIRE(status == EXIT_SUCCESS || status == EXIT_USAGE);
	return 0;
}
