#include <poll.h>

#include "client/statctl/arguments.h"
#include "client/statctl/field.h"
#include "client/statctl/listing.h"

#define POLL_MILLISECONDS 200

struct follower {
	struct ctl *ctl;
	struct listing listing;
	json_int_t revision; /* up to which findings have been shown */
	json_int_t asked_at; /* when they last were */
};

static void show_member(void *context, const char *part, json_t *value)
{
	struct follower *follower = context;

	if (strcmp(part, "revision") == 0)
		follower->revision = json_integer_value(value);
	else if (follower->ctl->format != FORMAT_JSON)
		listing_add(&follower->listing, part, value);
	else if (strcmp(part, "findings") == 0 && json_dumpf(value, stdout, JSON_COMPACT) == 0)
		putchar('\n');
}

static int show_news(struct follower *follower, json_t *params)
{
	json_object_set_new(params, "after", json_integer(follower->revision));

	int r = rpc_walk(&follower->ctl->rpc, "dump", json_incref(params), show_member, follower);

	listing_print(&follower->listing);
	/* --since is for the past. A stall from before then is news when it resolves. */
	if (r == 0) {
		json_object_del(params, "since_ns");
		follower->asked_at = (json_int_t)clock_ns(CLOCK_REALTIME);
	}
	return r;
}

/* A daemon that kept no findings over its restart counts revisions from the start again. */
static int reconnect(struct follower *follower)
{
	struct rpc *rpc = &follower->ctl->rpc;
	AUTO(drop_json) json_t *dump = nullptr;
	json_t *finding;
	size_t i;
	int r = rpc_connect(rpc, ctl_option(follower->ctl, "socket"));

	if (r == 0)
		r = rpc_call(rpc, "dump", only_part(json_object(), "findings"), &dump);
	if (r < 0) {
		rpc_close(rpc);
		return r;
	}
	if (field_integer(dump, "revision") < follower->revision)
		follower->revision = 0;
	json_array_foreach(field(dump, "findings"), i, finding)
		if (field_integer(finding, "at") > follower->asked_at &&
		    field_integer(finding, "revision") <= follower->revision)
			follower->revision = 0;
	return 0;
}

/* Returns false once nothing reads the output any more. */
static bool pause_while_read(void)
{
	struct pollfd output = { .fd = STDOUT_FILENO };

	return fflush(stdout) == 0 && poll(&output, 1, POLL_MILLISECONDS) <= 0;
}

static int follow(struct ctl *ctl, json_t *params)
{
	struct follower follower = { .ctl = ctl, .listing = { .out = stdout } };
	struct rpc *rpc = ctl_daemon(ctl);

	if (ctl->format == FORMAT_CSV)
		listing_start_csv(&follower.listing, "findings");
	do {
		if (!rpc->connected && reconnect(&follower) < 0)
			continue;

		int r = show_news(&follower, params);

		if (!rpc->connected)
			ctl_note("%s; waiting for it to return", rpc->message);
		else if (r < 0)
			return ctl_status(ctl, r);
	} while (pause_while_read());
	return EXIT_SUCCESS;
}

static int run(struct ctl *ctl)
{
	const char *since = ctl_option(ctl, "since");
	AUTO(drop_json) json_t *params = nullptr;
	json_int_t since_ns = 0;
	int status = since ? argument_duration(ctl, since, &since_ns) : EXIT_SUCCESS;

	if (status == EXIT_SUCCESS)
		status = argument_selection(ctl, nullptr, &params);
	if (status != EXIT_SUCCESS)
		return status;

	const char *if_empty = since || json_object_size(params) ? "No findings match." : "No findings.";

	only_part(params, "findings");
	if (since)
		json_object_set_new(params, "since_ns", json_integer(since_ns));
	if (ctl_option(ctl, "follow"))
		return follow(ctl, params);
	return listing_show(ctl, json_incref(params), "findings", if_empty);
}

const struct command command_findings = {
	.name = "findings",
	.operands = "",
	.summary = "List what went wrong: leaks, growth, stalls, deaths by signal",
	.description =
		"--follow prints a finding again when it changes, and outlasts a restart of the daemon. With --json\n"
		"it prints one finding a line.\n",
	.options = { { "since", "DURATION", "Only findings no older than this", 0, nullptr },
	             { "follow", nullptr, "Keep printing new findings", 'f', nullptr },
	             OPTION_APP,
	             OPTION_PID,
	             OPTION_USER },
	.examples = "  statctl findings --since 1h\n"
		    "  statctl findings --follow --json | jq -r .message\n",
	.run = run,
};
