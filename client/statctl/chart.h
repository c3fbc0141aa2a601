#pragma once

#include <jansson.h>
#include <stdint.h>
#include <stdio.h>

/* Draws an array of sizes, `interval_ns` apart, after an empty line. A null is a gap. Nothing if all are null. */
void chart_print(FILE *out, const char *title, json_t *points, uint64_t interval_ns);
/* The same within one line, of at most 60 columns, and with no newline. */
void chart_print_line(FILE *out, json_t *points, size_t width);
