/* Who started whom. */
#pragma once

#include <jansson.h>

/* Gives each process of the array a list of "children", oldest first. Returns an object whose children are those
 * with no parent in the array. */
json_t *lineage_build(json_t *processes);
