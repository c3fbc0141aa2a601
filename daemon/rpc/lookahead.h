/* Parsing is most of what a message costs. So when many lines arrive at once, a second thread parses a copy of them
 * from the last one backwards, while the loop works forwards. The loop never waits for it. */
#pragma once

#include "daemon/rpc/parser.h"

struct lookahead;

/* NULL if it would not pay, or if the thread is busy. */
struct lookahead *lookahead_start(const char *bytes, size_t size);
/* The tree of the line at this offset, or NULL if it has none yet. Offsets must rise. */
json_t *lookahead_take(struct lookahead *lookahead, size_t offset);
/* Frees its trees too. */
void lookahead_drop(struct lookahead **pointer);
