/* What the program has got, as records in a segment. Each is made when first needed, so a fork child's fresh segment
 * fills as old handles are used. All of it needs the process's lock. NULL means failure, with errno set. */
#pragma once

#include "client/lib/names.h"
#include "client/lib/writer.h"

struct series_record *records_series(struct segment *segment, const struct entry *entry);
struct heartbeat_record *records_heartbeat(struct segment *segment, const struct entry *entry);

/* A new cell for one thread, or a gauge's only cell. */
struct cell_record *records_cell(struct segment *segment, const struct entry *entry);
struct octave_record *records_octave(struct segment *segment, const struct entry *entry, unsigned octave);

/* Publishes every span name so far. Returns 0 or a negative errno. */
int records_span_names(struct segment *segment);

/* Merges the series' figures in this segment and the older ones into `cell`. It allocates nothing if the cell already
 * has room for any figure. `segment` may be NULL. */
void records_read(const struct segment *segment, const struct entry *entry, union cell *cell);

/* Moves the gauges, heartbeats and step over from the older segment. Sums can stay where they are. */
void records_take_over(struct segment *segment);

/* Before a fork: notes on both sides how many of each resource are live. */
void records_bequeath(struct segment *segment);
/* When no child is left to hold them. */
void records_revoke_bequests(struct segment *segment);
