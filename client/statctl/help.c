#include "client/statctl/help.h"

#include "client/statctl/arguments.h"

#define TERM_WIDTH 26

static void print_entry(FILE *out, const char *term, const char *meaning)
{
	fprintf(out, "  %-*s %s\n", TERM_WIDTH, term, meaning);
}

static void print_options(FILE *out, const struct option_spec specs[OPTIONS_MAX])
{
	for (const struct option_spec *spec = specs; spec < specs + OPTIONS_MAX && spec->name; spec++) {
		const char letter[] = { '-', spec->letter, ',', ' ', '\0' };
		char term[64];

		snprintf(term, sizeof(term), "%s--%s %s", spec->letter ? letter : "", spec->name,
		         spec->value ? spec->value : "");
		print_entry(out, term, spec->help);
	}
}

static void print_overview(FILE *out)
{
	fputs("Usage: statctl [OPTION...] COMMAND [ARGUMENT...]\n\n"
	      "Ask statd what processes have counted, how much memory they use, and what went wrong.\n\n"
	      "Commands:\n",
	      out);
	for (const struct command *const *command = commands; *command; command++)
		print_entry(out, (*command)->name, (*command)->summary);
	fputs("\nOptions:\n", out);
	print_options(out, common_options);
	fputs("\nExamples:\n"
	      "  statctl run -- make -j8\n"
	      "  statctl findings --since 1h\n"
	      "  statctl report 412\n\n"
	      "'statctl COMMAND --help' tells more.\n"
	      "Exit status: 0 done, 1 refused or failed, 2 bad usage, 3 no daemon.\n",
	      out);
}

void help_print(FILE *out, const struct command *command)
{
	if (!command) {
		print_overview(out);
		return;
	}
	fprintf(out, "Usage: statctl %s [OPTION...]%s%s\n\n%s.\n%s\nOptions:\n", command->name,
	        *command->operands ? " " : "", command->operands, command->summary, command->description);
	print_options(out, command->options);
	print_options(out, common_options);
	fprintf(out, "\nExamples:\n%s", command->examples);
}
