#include <string.h>

#include "client/statctl/arguments.h"
#include "client/statctl/field.h"
#include "client/statctl/listing.h"

static const char *const groupings[] = { "app", "process", "name", nullptr };

/* Prometheus lets a label hold any control character, and a terminal would obey it. */
static void print_metrics(void *on_terminal, const char *member, json_t *piece)
{
	if (strcmp(member, "text") != 0)
		return;
	if (*(const bool *)on_terminal)
		print_lines(stdout, field_text(piece, ""));
	else
		fputs(field_text(piece, ""), stdout);
}

static int show_metrics(struct ctl *ctl)
{
	static const char *const unfit[] = { "pid", "by", "all" };
	bool on_terminal = isatty(STDOUT_FILENO);
	json_t *params;

	for (size_t i = 0; i < LENGTH(unfit); i++)
		if (ctl_option(ctl, unfit[i]))
			return ctl_misused(ctl, "--%s does not go with the format prometheus, whose series are by app",
			                   unfit[i]);
	if (argument_selection(ctl, ctl->operands[0], &params) != EXIT_SUCCESS)
		return EXIT_USAGE;
	return ctl_status(ctl, rpc_walk(ctl_daemon(ctl), "metrics", params, print_metrics, &on_terminal));
}

static int run(struct ctl *ctl)
{
	const char *pattern = ctl->operands[0], *by = ctl_option(ctl, "by");
	json_t *params;

	if (ctl->format == FORMAT_PROMETHEUS)
		return show_metrics(ctl);
	if (by && choice_find(groupings, by) < 0)
		return ctl_misused(ctl, "--by takes app, process or name, not '%s'", by);

	int status = argument_selection(ctl, pattern, &params);

	if (status != EXIT_SUCCESS)
		return status;

	if (by)
		json_object_set_new(params, "by", json_string(groupings[choice_find(groupings, by)]));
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
	.description = "GLOB selects series and watches by name. CSV holds the series alone.\n"
		       "--format prometheus prints what a scrape of /metrics gives.\n",
	.options = { OPTION_APP,
	             OPTION_PID,
	             OPTION_USER,
	             { "by", "GROUP", "Add up series by app (the default), process or name", 0, groupings },
	             OPTION_ALL },
	.examples = "  statctl dump\n"
		    "  statctl dump 'queue.*' --by process\n"
		    "  statctl dump --app trainer --format csv >trainer.csv\n"
		    "  statctl dump --format prometheus | promtool check metrics\n",
	.operands_max = 1,
	.has_prometheus = true,
	.run = run,
};
