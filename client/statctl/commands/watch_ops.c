#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "client/statctl/arguments.h"
#include "client/statctl/terminal.h"
#include "proto/text.h"

static int read_from(const struct ctl *ctl, const char *text, json_t *params)
{
	size_t length = text_op_length(text);
	json_int_t output;

	if (!length)
		return ctl_misused(ctl, "--from needs the name of an op, as in matmul or matmul:0");
	json_object_set_new(params, "from", json_stringn(text, length));
	if (!text[length])
		return EXIT_SUCCESS;
	if (argument_count(ctl, "the output", text + length + 1, &output) != EXIT_SUCCESS)
		return EXIT_USAGE;
	json_object_set_new(params, "output", json_integer(output));
	return EXIT_SUCCESS;
}

/* The process has its own working directory, and perhaps its own user and mounts: it alone can tell whether it can
 * write there. */
static int read_folder(const struct ctl *ctl, const char *path, json_t *params)
{
	AUTO(drop_memory) char *here = *path == '/' ? nullptr : getcwd(nullptr, 0);
	struct stat status;

	if (!*path)
		return ctl_misused(ctl, "--full-content needs a folder");
	if (*path != '/' && !here)
		return ctl_fail("cannot find the working directory: %s", strerror(errno));
	if (here && !text_valid(here, strlen(here)))
		return ctl_fail("cannot use a folder under %s, whose name is not UTF-8", here);
	if (stat(path, &status) == 0 ? !S_ISDIR(status.st_mode) : errno == ENOTDIR)
		return ctl_fail("cannot write tensors to %s: it is not a folder", path);
	json_object_set_new(params, "full_content",
	                    must(here ? json_sprintf("%s/%s", here[1] ? here : "", path) : json_string(path)));
	return EXIT_SUCCESS;
}

static void describe(const struct ctl *ctl, json_t *)
{
	fputs("The rule is set. 'statctl findings --follow' shows what it finds, and 'statctl watch clear ", stdout);
	print_text(stdout, ctl->operands[0]);
	puts("' ends it.");
}

static int run(struct ctl *ctl)
{
	const char *from = ctl_option(ctl, "from"), *to = ctl_option(ctl, "to");
	const char *folder = ctl_option(ctl, "full-content");
	json_int_t pid;

	if (argument_pid(ctl, ctl->operands[0], &pid) != EXIT_SUCCESS)
		return EXIT_USAGE;
	if (!to || !*to)
		return ctl_misused(ctl, "watch ops needs --to OP, the op after which the watches end");

	AUTO(drop_json) json_t *params = must(json_pack("{s:I,s:s}", "pid", pid, "to", to));
	int status = from ? read_from(ctl, from, params) : EXIT_SUCCESS;

	if (status == EXIT_SUCCESS && folder)
		status = read_folder(ctl, folder, params);
	return status == EXIT_SUCCESS ? ctl_request(ctl, "watch.ops", json_incref(params), describe) : status;
}

const struct command command_watch_ops = {
	.name = "watch ops",
	.operands = "PID",
	.summary = "Freeze one op's outputs in a running process, until another op ends",
	.description = "Any op that changes them in between, without declaring it, raises a stomp finding. The rule arms again\n"
	               "at each --from op, and replaces an earlier rule. OP is a glob. The process must use libstatd.\n",
	.options = {
		{ "from", "OP[:OUTPUT]", "Freeze this op's outputs, or only the one numbered from 0", 0, nullptr },
		{ "to", "OP", "Let them go when this op has ended (required)", 0, nullptr },
		{ "full-content", "DIR", "Have the process write each checked tensor there, as a .npy file", 0, nullptr },
	},
	.examples = "  statctl watch ops 412 --from load_weights --to matmul2\n"
	            "  statctl watch ops 412 --from aten::addmm:0 --to 'aten::*_loss*' --full-content tensors\n",
	.operands_min = 1,
	.operands_max = 1,
	.run = run,
};
