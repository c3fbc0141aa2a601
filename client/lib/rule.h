/* The op rule: an operator's order to freeze the outputs of one op until another ends. It needs watching_lock(). */
#pragma once

#include "client/lib/watch.h"

struct rule {
	struct op_rule order;
	bool armed;
	uint64_t files, bytes; /* of full content so far */
};

/* Reads $STATD_WATCH_OPS and $STATD_WATCH_FULL_CONTENT into the zeroed `order`. */
void rule_load_environment(struct op_rule *order);

void rule_replace(const struct op_rule *order);

/* An op has ended, and the watches have been checked. Returns the number of new findings. */
int rule_apply(const struct moment *moment);

/* Writes the tensor to the rule's folder, if it has one. */
void rule_keep_content(const struct watch *watch, const struct moment *moment);

/* The library prints nothing, so what an operator must know is a `dropped` finding. */
PRINTF(2) void rule_complain(const char *name, const char *format, ...);
