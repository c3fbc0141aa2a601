/* Arrays of JSON objects. */
#pragma once

#include <jansson.h>

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

typedef int row_order(json_t *a, json_t *b, const void *context);

/* A new array, in which equal rows keep their order. */
json_t *rows_sorted(json_t *rows, row_order *order, const void *context);
