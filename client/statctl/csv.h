/* CSV as in RFC 4180, with LF line ends and raw units. `paths` are those of field.h, and end with NULL. */
#pragma once

#include <jansson.h>
#include <stdio.h>

void csv_print_header(FILE *out, const char *const *paths);
void csv_print_row(FILE *out, const char *const *paths, json_t *row);

/* Any result, as the two columns field and value. */
void csv_print_fields(FILE *out, json_t *result);
