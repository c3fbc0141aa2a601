/* All that is known of one process, for people. */
#pragma once

#include "client/statctl/ctl.h"

/* The parameters of its dump. `by` is "pid" or "process". */
json_t *report_params(const char *by, json_int_t number);
/* Returns what rpc functions do. */
int report_print(FILE *out, struct rpc *rpc, json_t *params);
/* The daemon keeps only so many series of an ended process. Says so, unless `series` is 0. */
void report_print_omitted(FILE *out, json_int_t series);
