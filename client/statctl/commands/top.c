#include <string.h>

#include "client/statctl/arguments.h"
#include "client/statctl/top/screen.h"
#include "proto/text.h"

#define DEFAULT_INTERVAL "1s"
#define SORT_KEYS "rss, xsmem, device, live, heartbeat, pid or app"

static int print_once(const struct ctl *ctl, struct feed *feed, struct outlook *outlook)
{
	AUTO(snapshot_clear) struct snapshot snapshot = {};
	int status = feed_once(feed, &snapshot);

	if (status != EXIT_SUCCESS)
		return status;

	AUTO(drop_json) json_t *processes = outlook_processes(outlook, &snapshot);

	if (ctl->format == FORMAT_TABLE) {
		frame_print(stdout, &(struct frame){}, outlook, &snapshot, processes);
		return EXIT_SUCCESS;
	}

	AUTO(drop_json)
	json_t *frame = must(json_pack("{s:O,s:O,s:o}", "processes", processes, "series", snapshot.series, "findings",
	                               outlook_findings(outlook, &snapshot)));

	ctl_print(ctl, frame, nullptr);
	return EXIT_SUCCESS;
}

/* Once the screen is up, a failure is waited out. One that lies in the selection, such as an unknown user, never ends.
 */
static int check_selection(struct ctl *ctl, json_t *selection)
{
	struct rpc *rpc = ctl_daemon(ctl);
	json_t *params = must(json_pack("{s:[]}", "parts"));

	json_object_update(params, selection);
	return ctl_status(ctl, rpc_call(rpc, "dump", params, nullptr));
}

static int run(struct ctl *ctl)
{
	const char *sort = ctl_option(ctl, "sort"), *filter = ctl_option(ctl, "filter");
	const char *interval = ctl_option(ctl, "interval");
	struct outlook outlook = { .sort = sort ? choice_find(sort_keys, sort) : 0 };
	json_int_t interval_ns;
	AUTO(drop_json) json_t *selection = nullptr;

	if (argument_duration(ctl, interval ? interval : DEFAULT_INTERVAL, &interval_ns) != EXIT_SUCCESS)
		return EXIT_USAGE;
	if (interval_ns < (json_int_t)(100 * MILLISECOND) || interval_ns > (json_int_t)(3600 * SECOND))
		return ctl_misused(ctl, "--interval must be from 100ms to 1h");
	if (outlook.sort < 0)
		return ctl_misused(ctl, "--sort takes " SORT_KEYS ", not '%s'", sort);
	if (filter && text_copy(outlook.wishes.filter, FILTER_SIZE, filter, strlen(filter)) < strlen(filter))
		return ctl_misused(ctl, "--filter takes at most %d bytes", FILTER_SIZE - 1);
	if (argument_selection(ctl, nullptr, &selection) != EXIT_SUCCESS)
		return EXIT_USAGE;

	int status = check_selection(ctl, selection);

	if (status != EXIT_SUCCESS)
		return status;

	struct feed *feed = feed_new(ctl, json_incref(selection), (uint64_t)interval_ns, &outlook.wishes);

	return ctl->format == FORMAT_TABLE && screen_possible() ? screen_run(feed, &outlook)
	                                                        : print_once(ctl, feed, &outlook);
}

const struct command command_top = {
	.name = "top",
	.operands = "",
	.summary = "Follow processes, the busiest series and the latest findings",
	.description = "Keys: arrows select a process and Enter opens its report; s sorts, r reverses, / filters, Esc goes back\n"
	               "and q quits. Off a terminal it prints one frame.\n",
	.options = {
		{ "interval", "DURATION", "How often to refresh (" DEFAULT_INTERVAL ")", 0, nullptr },
		{ "sort", "KEY", "Sort by " SORT_KEYS, 0, sort_keys },
		{ "filter", "TEXT", "Only what has this text or glob in a name, label or pid", 0, nullptr },
		OPTION_APP,
		OPTION_USER,
	},
	.examples = "  statctl top\n"
	            "  statctl top --app trainer --sort device\n"
	            "  statctl top --filter stalled | cat\n",
	.run = run,
};
