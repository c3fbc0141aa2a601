#include "client/statctl/cells.h"
#include "client/statctl/ctl.h"
#include "client/statctl/field.h"

/* These limits count bytes. */
static enum style print_amount(FILE *out, json_t *limit, const char *member)
{
	bool bytes = field_is(limit, "name", "memory") || field_is(limit, "name", "buffers") ||
	             field_is(limit, "name", "recordings");

	return (bytes ? cell_bytes : cell_integer)(out, field(limit, member));
}

static enum style print_share(FILE *out, json_t *limit, const char *used, const char *allowed)
{
	print_amount(out, limit, used);
	fputs(" of ", out);
	print_amount(out, limit, allowed);
	return field_integer(limit, used) / 9 > field_integer(limit, allowed) / 10 ? STYLE_WARNING : STYLE_PLAIN;
}

static enum style cell_user_share(FILE *out, json_t *limit)
{
	return print_share(out, limit, "used", "limit");
}

static enum style cell_host_share(FILE *out, json_t *limit)
{
	return print_share(out, limit, "host_used", "host_limit");
}

static enum style cell_store(FILE *out, json_t *store)
{
	enum style style = cell_state(out, field(store, "state"));

	if (*field_text(store, "path")) {
		fputs(", ", out);
		cell_bytes(out, field(store, "size"));
		fputs(" in ", out);
		cell_text(out, field(store, "path"));
	}
	return style;
}

static const struct column daemon_lines[] = {
	{ "Version", "version", cell_text, 0 },
	{ "PID", "pid", cell_integer, 0 },
	{ "Socket", "socket", cell_text, 0 },
	{ "Started", "started_at", cell_time, 0 },
	{ "Uptime", "uptime_ns", cell_duration, 0 },
	{ "RSS", "rss", cell_bytes, 0 },
	{ "Store", "store", cell_store, 0 },
	{ "Sample interval", "sample_interval_ns", cell_duration, 0 },
	{ "Period", "period_ns", cell_duration, 0 },
	{ "Findings", "findings", cell_integer, 0 },
	{ "Bad notifications", "bad_notifications", cell_nonzero, 0 },
	{},
};

static const struct column limit_columns[] = {
	{ "LIMIT", "name", cell_text, ALIGN_LEFT },
	{ "USER", "", cell_user_share, ALIGN_RIGHT },
	{ "HOST", "", cell_host_share, ALIGN_RIGHT },
	{ "REFUSED", "refused", cell_integer, ALIGN_RIGHT },
	{},
};

static void describe(const struct ctl *ctl, json_t *status)
{
	AUTO(drop_json) json_t *limits = must(json_array());
	const char *name;
	json_t *limit;

	json_object_set_new(status, "socket", json_string_nocheck(ctl->rpc.address.sun_path));
	json_object_foreach(field(status, "limits"), name, limit) {
		json_object_set_new(limit, "name", json_string(name));
		json_array_append(limits, limit);
	}
	table_print_record(stdout, daemon_lines, status);
	table_print_array(stdout, limit_columns, limits);
}

static int run(struct ctl *ctl)
{
	return ctl_request(ctl, "status", json_object(), describe);
}

const struct command command_status = {
	.name = "status",
	.operands = "",
	.summary = "Show the daemon's health, its store and its limits",
	.description = "The exit status is 3 if no daemon answers.\n",
	.examples = "  statctl status\n"
		    "  statctl status --json | jq .limits.series\n",
	.run = run,
};
