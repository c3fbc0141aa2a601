#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "client/statctl/arguments.h"
#include "client/statctl/complete.h"
#include "client/statctl/help.h"
#include "client/statctl/terminal.h"

/* A new command is a file that defines command_NAME, and a row here. The help lists them in this order. */
// clang-format off
#define COMMANDS(ROW) \
	ROW(run) \
	ROW(status) \
	ROW(dump) \
	ROW(ps) \
	ROW(top) \
	ROW(report) \
	ROW(findings) \
	ROW(watch_list) \
	ROW(watch_check) \
	ROW(watch_history) \
	ROW(watch_ops) \
	ROW(watch_clear) \
	ROW(profile_start) \
	ROW(profile_stop) \
	ROW(profile_save) \
	ROW(profile_summary) \
	ROW(profile_clear) \
	ROW(add) \
	ROW(set) \
	ROW(observe) \
	ROW(reset) \
	ROW(forget) \
	ROW(track) \
	ROW(untrack)
// clang-format on

#define DECLARE(name) extern const struct command command_##name;
#define POINT_AT(name) &command_##name,

COMMANDS(DECLARE)
const struct command *const commands[] = { COMMANDS(POINT_AT) nullptr };

/* A socket must not land on a closed stdout. Writing there still fails, and a program we run finds it closed. */
static void reserve_standard_descriptors(void)
{
	int fd;

	do
		fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
	while (fd >= 0 && fd <= STDERR_FILENO);
	drop_fd(&fd);
}

static int dispatch(struct ctl *ctl, int argc, char **argv)
{
	if (argc > 1 && strcmp(argv[1], COMPLETE_COMMAND) == 0) {
		complete(argv + 2);
		return EXIT_SUCCESS;
	}

	int status = arguments_parse(ctl, argc, argv);

	if (status != EXIT_SUCCESS)
		return status;
	if (ctl_option(ctl, "version")) {
		puts("statctl " STATD_RELEASE);
		return EXIT_SUCCESS;
	}
	if (ctl_option(ctl, "help")) {
		help_print(stdout, ctl->command);
		return EXIT_SUCCESS;
	}
	if (!ctl->command) {
		help_print(stderr, nullptr);
		return EXIT_USAGE;
	}
	status = arguments_check(ctl);
	return status == EXIT_SUCCESS ? ctl->command->run(ctl) : status;
}

int main(int argc, char **argv)
{
	struct ctl ctl = {};

	reserve_standard_descriptors();
	/* The report of a run goes there, and may be long. */
	setvbuf(stderr, nullptr, _IOFBF, BUFSIZ);
	terminal_init();

	int status = dispatch(&ctl, argc, argv);

	if (fflush(stdout) == EOF || ferror(stdout))
		status = ctl_fail("cannot write the output: %s", strerror(errno));
	rpc_close(&ctl.rpc);
	free(ctl.options);
	free(ctl.operands);
	return status;
}
