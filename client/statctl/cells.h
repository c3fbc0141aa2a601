/* How values look in a table. */
#pragma once

#include "client/statctl/table.h"

cell_writer cell_text, cell_integer, cell_nonzero, cell_number, cell_rate, cell_bytes, cell_duration, cell_time,
	cell_yes;

/* A word such as "ok" or "stalled", coloured by how good it is. */
cell_writer cell_state;
/* Of a row with a name and labels: name{label=value,...}. */
cell_writer cell_series;
/* Of a process: how it ended, and for how long it ran. */
cell_writer cell_fate, cell_lifetime;
/* Of a source of memory: the figure, or why there is none. Empty if the source is absent. */
cell_writer cell_memory_now, cell_memory_average, cell_memory_peak;
/* Of a finding: its kind, and whether it has resolved. */
cell_writer cell_finding_kind;
