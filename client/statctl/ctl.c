#include "client/statctl/ctl.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

#include "client/statctl/csv.h"
#include "client/statctl/terminal.h"

const char *ctl_option(const struct ctl *ctl, const char *name)
{
	const char *value = nullptr;

	for (const struct given_option *option = ctl->options; option->name; option++)
		if (strcmp(option->name, name) == 0)
			value = option->value;
	return value;
}

[[gnu::format(printf, 1, 0)]] static void complain(const char *format, va_list arguments)
{
	char message[PRINTED_TEXT_MAX];

	vsnprintf(message, sizeof(message), format, arguments);
	fflush(stdout);
	fputs("statctl: ", stderr);
	print_text(stderr, message);
	fputc('\n', stderr);
	fflush(stderr);
}

void ctl_note(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	complain(format, arguments);
	va_end(arguments);
}

int ctl_fail(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	complain(format, arguments);
	va_end(arguments);
	return EXIT_FAILURE;
}

int ctl_misused(const struct ctl *ctl, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	complain(format, arguments);
	va_end(arguments);
	fprintf(stderr, "Try 'statctl %s%s--help'.\n", ctl->command ? ctl->command->name : "", ctl->command ? " " : "");
	return EXIT_USAGE;
}

void *must(void *memory)
{
	if (!memory)
		exit(ctl_fail("out of memory"));
	return memory;
}

int ctl_status(const struct ctl *ctl, int r)
{
	if (r >= 0)
		return EXIT_SUCCESS;
	if (r == -ENOENT || r == -ECONNREFUSED) {
		ctl_note("%s; try 'systemctl start statd', or --socket", ctl->rpc.message);
		return EXIT_NO_DAEMON;
	}
	ctl_note("%s", ctl->rpc.message);
	return r == -ETIMEDOUT ? EXIT_NO_DAEMON : EXIT_FAILURE;
}

struct rpc *ctl_daemon(struct ctl *ctl)
{
	int r = ctl->rpc.connected ? 0 : rpc_connect(&ctl->rpc, ctl_option(ctl, "socket"));

	if (r < 0)
		exit(ctl_status(ctl, r));
	return &ctl->rpc;
}

void ctl_print(const struct ctl *ctl, json_t *result, describer *describe)
{
	if (ctl->format == FORMAT_JSON) {
		json_dumpf(result, stdout, JSON_COMPACT);
		putchar('\n');
	} else if (ctl->format == FORMAT_CSV) {
		csv_print_fields(stdout, result);
	} else if (describe) {
		describe(ctl, result);
	}
}

int ctl_request(struct ctl *ctl, const char *method, json_t *params, describer *describe)
{
	if (ctl->format == FORMAT_JSON)
		return ctl_status(ctl, rpc_copy(ctl_daemon(ctl), method, params, stdout));

	AUTO(drop_json) json_t *result = nullptr;
	int r = rpc_call(ctl_daemon(ctl), method, params, &result);

	if (r == 0)
		ctl_print(ctl, result, describe);
	return ctl_status(ctl, r);
}
