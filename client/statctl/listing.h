/* The parts of a dump, as tables and as CSV. */
#pragma once

#include "client/statctl/ctl.h"
#include "client/statctl/rows.h"
#include "client/statctl/table.h"

enum view {
	VIEW_COUNTERS,
	VIEW_GAUGES,
	VIEW_TIMERS,
	VIEW_RESOURCES,
	VIEW_PROCESSES,
	VIEW_WATCHES,
	VIEW_FINDINGS,
	VIEW_SAMPLES,
	VIEWS,
};

/* Set `out`, and zero the rest. */
struct listing {
	FILE *out;
	const char *csv_part; /* if set, this part is printed as CSV as it comes, and the others are passed over */
	unsigned omitted;     /* as in a table */
	bool spaced;          /* an empty line comes before the first table too */
	struct table tables[VIEWS];
};

/* Switches to CSV, and prints the header. */
void listing_start_csv(struct listing *listing, const char *part);
/* An rpc_visitor, whose context is the listing. */
void listing_add(void *context, const char *part, json_t *row);
/* Prints the tables that have rows, and empties them. Returns whether any had. */
bool listing_print(struct listing *listing);
void listing_clear(struct listing *listing);

/* Calls the method and prints its result in the chosen format. CSV holds `part` alone. People see `if_empty` instead of
 * no table at all. */
int listing_request(struct ctl *ctl, const char *method, json_t *params, const char *part, const char *if_empty);
/* The same for a dump. */
int listing_show(struct ctl *ctl, json_t *params, const char *part, const char *if_empty);
