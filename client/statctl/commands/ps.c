#include "client/statctl/arguments.h"
#include "client/statctl/field.h"
#include "client/statctl/lineage.h"
#include "client/statctl/listing.h"

#define DEPTH_DRAWN_MAX 24

struct strokes {
	const char *fork, *corner, *trunk;
};

static void add_tree(struct listing *listing, const struct relative *relative)
{
	static const struct strokes lines = { "\u251c\u2500", "\u2514\u2500", "\u2502 " }, ascii = { "|-", "`-", "| " };
	const struct strokes *strokes = terminal_draws() ? &lines : &ascii;
	bool youngest[DEPTH_DRAWN_MAX + 1] = {}; /* of the ancestor at each depth */

	for (; relative->process; relative++) {
		size_t depth = least(relative->depth, DEPTH_DRAWN_MAX);
		char branch[DEPTH_DRAWN_MAX * sizeof("\u251c\u2500")] = "", *end = branch;

		for (size_t i = 1; i < depth; i++)
			end = stpcpy(end, youngest[i] ? "  " : strokes->trunk);
		if (depth)
			stpcpy(end, relative->youngest ? strokes->corner : strokes->fork);
		youngest[depth] = relative->youngest;
		json_object_set_new(relative->process, "branch", json_string(branch));
		listing_add(listing, "processes", relative->process);
	}
}

static int show_tree(struct ctl *ctl, json_t *params, const char *if_empty)
{
	AUTO(listing_clear) struct listing listing = { .out = stdout };
	AUTO(drop_json) json_t *dump = nullptr;
	int r = rpc_call(ctl_daemon(ctl), "dump", params, &dump);

	if (r < 0)
		return ctl_status(ctl, r);

	AUTO(drop_memory) struct relative *lineage = lineage_list(field(dump, "processes"));

	add_tree(&listing, lineage);
	if (!listing_print(&listing))
		puts(if_empty);
	return EXIT_SUCCESS;
}

static int run(struct ctl *ctl)
{
	const char *if_empty = ctl_option(ctl, "all") ? "No process has been tracked. Try 'statctl track PID'."
	                                              : "No tracked process is running. --all shows ended ones too.";
	json_t *params;
	int status = argument_selection(ctl, nullptr, &params);

	if (status != EXIT_SUCCESS)
		return status;
	only_part(params, "processes");
	if (ctl_option(ctl, "tree") && ctl->format == FORMAT_TABLE)
		return show_tree(ctl, params, if_empty);
	return listing_show(ctl, params, "processes", if_empty);
}

const struct command command_ps = {
	.name = "ps",
	.operands = "",
	.summary = "List tracked processes and their memory",
	.description = "A process is tracked once it uses libstatd, says hello, or is named to 'statctl track'.\n",
	.options = { OPTION_ALL,
	             { "tree", nullptr, "Show children under their parents", 0, nullptr },
	             OPTION_APP,
	             OPTION_PID,
	             OPTION_USER },
	.examples = "  statctl ps\n"
		    "  statctl ps --all --tree\n",
	.run = run,
};
