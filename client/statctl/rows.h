/* The JSON objects that a dump lists. */
#pragma once

#include "client/rpc/rpc.h"

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

typedef int row_order(json_t *a, json_t *b, const void *context);

/* A new array, in which equal rows keep their order. */
json_t *rows_sorted(json_t *rows, row_order *order, const void *context);

/* Makes `params` ask for one part of the dump, and returns it. */
json_t *only_part(json_t *params, const char *part);

/* Walks a dump, as rpc_walk() does but with half the text to parse. A series is good only during its visit. */
int rows_walk(struct rpc *rpc, json_t *params, rpc_visitor *visit, void *context);
