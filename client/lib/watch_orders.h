/* What an operator may order of the watches. Call these without the process's lock. Each waits for a second at most,
 * and returns whether the order has been carried out. If not, call it again later. */
#pragma once

#include "proto/segment.h"

/* Replaces the op rule, and drops the watches of the one before. The rule's strings need not be terminated. */
bool watches_obey_rule(const struct op_rule *rule);
bool watches_obey_check(void);
