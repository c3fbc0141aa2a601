/* Writes a trace to a file as it comes, with progress on a terminal. */
#pragma once

#include "client/statctl/ctl.h"

#define RECORDING_IS_KEPT "; the recording is kept for 'statctl profile save -o FILE'"

/* Writes the whole trace, with "otherData" as its first member. Returns what rpc functions do. */
typedef int trace_source(void *context, FILE *out);

/* What was saved is {file, size, records, lost, aged_out}. `advice` ends the message if the file cannot be written. */
int trace_save(struct ctl *ctl, const char *path, trace_source *source, void *context, const char *advice,
               json_t **ret_saved);

/* Adds up the records, lost and aged_out of a summary's recordings. */
json_t *recordings_total(json_t *recordings);
/* Tells people what is missing from those, if anything. */
void print_losses(FILE *out, json_t *total);
void print_saved(FILE *out, json_t *saved);
