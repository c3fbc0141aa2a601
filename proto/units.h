/* Durations and sizes as people write and read them. For statd's own programs, which keep the C locale's numbers. */
#pragma once

#include "proto/base.h"

#define UNITS_TEXT_SIZE 48

/* Reads "250ms", "1.5 s", "1h30m" and the like: ns, us, ms, s, m, h, d, or their longer spellings. A number other
 * than 0 needs a unit. Returns 0, -EINVAL, or -ERANGE past 63 bits. */
int duration_parse(const char *text, uint64_t *ret_ns);

/* "1.25 ms", "3h 12m"; "512 B", "1.5 MiB". Both return `to`. */
char *duration_format(char to[UNITS_TEXT_SIZE], uint64_t ns);
char *bytes_format(char to[UNITS_TEXT_SIZE], uint64_t bytes);
