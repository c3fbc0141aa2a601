/* Boils a dump down to what top shows, a row at a time. The two *_add functions are rpc_visitors. */
#pragma once

#include <jansson.h>

#include "proto/base.h"

#define BUSIEST_MAX 50

/* Whether the filter, a glob in either case, occurs in what names a process, a series or a finding. */
bool row_matches(json_t *row, const char *filter);

/* 0 for no state at all. A process shows its most urgent one. */
int heartbeat_urgency(const char *state);

struct census {
	json_t *processes, *findings;
	json_t *charts, *earlier_charts; /* by the id of their process; the latter are borrowed */
	json_int_t at, interval;
};

struct census census_begin(json_t *earlier_charts, uint64_t interval);
void census_add(void *context, const char *part, json_t *row);
void census_clear(struct census *census);

struct ranking {
	const char *filter;
	json_int_t period;
	json_t *series; /* the busiest of those that match */
	size_t count;   /* of all that do */
};

void ranking_add(void *context, const char *part, json_t *series);
