/* Watches: tensors that are checked at each end of every op, to name the op that stomps one or makes it NaN.
 * Included by statd.h, whose rules and errors for names hold here too. */
#ifndef STATD_WATCH_H
#define STATD_WATCH_H

#include <stdbool.h>

#include "tensor.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

#define STATD_FROZEN 1U       /* only an op that declares it as an output may change it */
#define STATD_ALLOW_INF 2U    /* infinities are no finding, however many there come to be */
#define STATD_STAYS_MAPPED 4U /* checks may read it directly; else they copy, which survives an unmapped buffer */

/* Watches a tensor, and checks it at once. The description is copied. Watching a name again starts it afresh.
 *
 * Its `read` is called by whichever thread checks, one call at a time: for `statctl watch check`, by a thread of the
 * library's. Within `read`, an op is only a span and the other calls here give -EDEADLK. A fork child has no watches.
 * Returns 0 or a negative errno:
 *   -EINVAL, -EFAULT  as for statd_scan(); or an unknown flag
 *   -ENOSPC           over 10,000 watches
 * Memory that cannot be read, now or later, is no error: the watch is `unreadable` until it can. */
int statd_watch(const char *name, const statd_tensor *tensor, unsigned flags);

/* Once this returns, no check touches the tensor. Returns 0, or -ENOENT. */
int statd_unwatch(const char *name);

/* Whether there is a watch or an op rule. If not, an op need not wait for its device, or list its outputs. */
bool statd_watching(void);

/* Whether the op rule has frozen an output that starts at this address. A program that recycles its buffers behind
 * the ops' backs can ask, and hold on to that one. */
bool statd_watch_ordered(const void *data);

/* These three check every watch, and return the number of new findings or a negative errno. */
int statd_check(void);

/* An op is a span with a check at each end. Ops nest, and each ends in the thread that began it. A begin that fails
 * opens no op. An end gives -EINVAL if none is open. A bad output gives statd_scan()'s error, but ends the op.
 *
 * `outputs` are the tensors that the op was meant to write. An op rule may go on reading them after the call, so their
 * `read` and `context` must stay usable, and `read` must fail rather than crash on memory that has been freed. */
int statd_op_begin(const char *op);
int statd_op_end(const statd_tensor *outputs, size_t count);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
