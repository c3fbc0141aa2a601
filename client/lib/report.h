/* Findings that the process raises itself. */
#pragma once

#include "proto/segment.h"

/* `name`, `op` and `details`, a JSON object with more members for the finding, may be NULL. */
struct report {
	const char *kind, *name, *op, *message, *details;
};

/* Takes the process's lock. Returns 0 or a negative errno. */
int report_raise(const struct report *report);

/* Room for findings that the daemon raises only if they are still there when the program ends. NULL if there is none.
 */
struct held_record *report_held_new(void);
/* It must have a free slot. */
struct finding_slot *report_hold(struct held_record *held, const struct report *report);
void report_withdraw(struct finding_slot *slot);
