/* Turns verdicts into findings that name ops. All of it needs watching_lock().
 *
 * An op declares its outputs only as it ends. So a frozen tensor that is seen to have changed is at first a suspicion,
 * which any op that was open then can excuse. It is a stomp once all of those have ended. Meanwhile
 * its finding is held in the segment, for the daemon to raise if the program ends first. */
#pragma once

#include "client/lib/watch.h"

struct byte_range {
	uint64_t start, end;
};

void blame_suspect(struct watch *watch, const struct tensor_sample *sample, struct byte_range range,
                   const struct moment *moment);
/* The op of this number is ending. */
void blame_excuse(uint64_t op_number, const struct moment *moment);

/* Raises the stomps that no op can excuse any more, and returns how many. Of the ops that have ended since the last
 * call, none has a number below `op_number`. */
int blame_settle(uint64_t op_number);

/* Raises the finding at once. `moment` is NULL if the tensor came that way. */
void blame_nonfinite(const struct watch *watch, const struct tensor_sample *sample, const struct moment *moment);
