/* What the tests of watches share. */
#pragma once

#include <math.h>
#include <string.h>

#include "tests/programs/client.h"

#define BLOCK ((size_t)4096)

/* Zeroed pages of its own. */
statd_tensor tensor_new(size_t size, statd_dtype dtype);
/* The same, watched. */
statd_tensor watched(const char *name, size_t size, statd_dtype dtype, unsigned flags);

#define BYTES_OF(tensor) ((uint8_t *)(tensor).data)
#define FLOATS_OF(tensor) ((float *)(tensor).data)

/* Runs an op that flips a bit of `byte` and declares `output`; either may be NULL. Returns its new findings. */
int op_run(const char *name, uint8_t *byte, const statd_tensor *output);

/* This process's watch of that name, or NULL; and its samples. */
json_t *watch_of(const char *name);
json_t *history_of(const char *name);

/* The one finding of this kind, which there must be. */
json_t *only_finding(const char *kind);
/* As JSON text, which lives until the test ends. */
char *text_of(json_t *value);
/* The strings of an array, with spaces between. */
char *joined(json_t *strings);
