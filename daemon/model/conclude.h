/* The rules and the words of the findings that the daemon raises itself. */
#pragma once

#include "daemon/model/process.h"

/* After a resource's counts changed. */
void conclude_over_release(struct part part);

/* These two take a sample each time they are called, `interval` apart. */
void conclude_rss_growth(struct process *process, uint64_t interval);
void conclude_resource_growth(struct share *share, uint64_t interval);

/* For a heartbeat past its deadline. `threads` is a snapshot of its process, here and below. */
void conclude_stall(struct heartbeat *heartbeat, struct thread *threads);

/* For a source whose process exited, leaving no child that shares its memory. */
void conclude_leaks(struct source *source);
void conclude_signaled(struct process *process, struct thread *threads);

/* Something of a user's was lost. `loss` is a limit or an enum loss; `process` may be NULL.
 * Losses of one sort that follow each other closely are added up in one finding. */
void conclude_dropped(struct user *user, struct process *process, unsigned loss, uint64_t count, const char *cause);
/* The same for the limit that has just refused something. */
void conclude_refused(struct user *user, struct process *process, uint64_t count);

/* "SIGKILL" and the like. Returns `to`. */
char *signal_name(char to[16], int signal);
