/* Findings that the process raises itself. */
#pragma once

/* `name`, `op` and `details`, a JSON object with more members for the finding, may be NULL. */
struct report {
	const char *kind, *name, *op, *message, *details;
};

/* Takes the process's lock. Returns 0 or a negative errno. */
int report_raise(const struct report *report);
