/* What the kernel tells about other processes. Nothing here reads their memory or waits for their locks on it.
 * Failures are negative errno: -ESRCH if the process is gone, -EACCES if /proc hides it from us. */
#pragma once

#include <sys/types.h>

#include "proto/base.h"

#define PROCFS_NAME_SIZE 16
#define PROCFS_WCHAN_SIZE 64
#define PROCFS_BOOT_ID_SIZE 37

/* Identity */

struct procfs_identity {
	pid_t pid, ppid;
	pid_t container_pid;         /* in its innermost pid namespace; 0 if that is ours */
	unsigned nesting;            /* of that namespace in ours */
	uid_t uid, real_uid;         /* `uid` is the effective one, as in peer credentials */
	uint64_t start_ticks;        /* with the boot id and the pid, this names a process for good */
	char name[PROCFS_NAME_SIZE]; /* valid UTF-8 */
	bool zombie;                 /* all its threads have ended, and it waits for its parent */
	int wait_status;             /* of a zombie that we may inspect; else -1 */
};

/* The id of a thread other than the main one is no pid: -ESRCH. */
int procfs_identity(pid_t pid, struct procfs_identity *ret_identity);

/* Start ticks as nanoseconds of CLOCK_BOOTTIME, rounded down to a tick (10 ms). */
uint64_t procfs_ticks_to_ns(uint64_t ticks);

int procfs_boot_id(char ret_id[PROCFS_BOOT_ID_SIZE]);

/* The wait status of a process that its parent has reaped. -EAGAIN until then; -EOPNOTSUPP before Linux 6.15. */
int procfs_pidfd_wait_status(int pidfd, int *ret_status);

/* Threads */

struct procfs_thread {
	pid_t tid;
	pid_t own_tid; /* what gettid() gives in the thread: it differs from `tid` in a container */
	char state;    /* R, S, D, T, Z... */
	char name[PROCFS_NAME_SIZE];
	char wchan[PROCFS_WCHAN_SIZE]; /* empty if it runs, or if the kernel does not tell us */
};

/* Up to `limit` threads, oldest first, at about 30 us each. Returns how many. The caller frees the array. */
int procfs_threads(pid_t pid, size_t limit, struct procfs_thread **ret_threads);

/* Resident memory */

/* Holds two descriptors. It follows its process across exec and past the end of the main thread, and never mistakes
 * a later process with the same pid for it. */
struct rss_probe {
	int fd, status_fd;
	pid_t pid;
	uint64_t start_ticks;
	uint64_t peak;
	uint64_t cpu_at_peak; /* the process's CPU time when its high-water mark was last read */
	unsigned samples_since_peak;
	uint64_t resident, cpu_at_resident; /* the last reading */
	unsigned samples_since_resident;
	bool renamed; /* set when `name`, which comes with the mark, changes; for the owner to clear */
	char name[2 * PROCFS_NAME_SIZE]; /* with the kernel's escapes */
};

#define RSS_PROBE_CLOSED ((struct rss_probe){ .fd = -1, .status_fd = -1 })

struct rss_sample {
	uint64_t now;
	uint64_t peak; /* over the process's life, spikes between samples included; it never falls */
};

/* On failure the probe is left closed, and sampling it tries again. */
int rss_probe_open(struct rss_probe *probe, pid_t pid, uint64_t start_ticks);
void rss_probe_close(struct rss_probe *probe);

/* The one call of the sampling loop. The kernel's high-water mark costs several times a sample, so it is read only if
 * the process has used CPU time since the last reading. -ESRCH also for a process that is exiting or a zombie. */
int rss_probe_sample(struct rss_probe *probe, struct rss_sample *ret_sample);

/* The same, but always reads the high-water mark: for a report, or when a process says that it is about to end. */
int rss_probe_sample_fully(struct rss_probe *probe, struct rss_sample *ret_sample);

/* Cgroups */

/* The OOM kills in a process's memory cgroup, v1 or v2. Starts zeroed, and holds no descriptor. */
struct oom_watch {
	char *cgroup; /* its path at the last update, as valid UTF-8; NULL if unknown */
	struct oom_counter {
		char *path;
		uint64_t earlier, latest;
	} own, parent;
};

/* Call it when tracking starts, and then every ten seconds or so: that follows a move to another cgroup, and lets
 * the kills of other processes age out. */
int oom_watch_update(struct oom_watch *watch, pid_t pid);
/* For after the death: 1 if the count rose since the last update but one, 0 if not, negative if nobody knows. */
int oom_watch_rose(const struct oom_watch *watch);
void oom_watch_clear(struct oom_watch *watch);

/* Finding processes */

/* Parents are visited before their children. */
typedef void procfs_visitor(void *context, pid_t pid, pid_t ppid);

/* Visits every process, at about 10 us each. */
int procfs_list(procfs_visitor *visit, void *context);

/* Our pid for the process that `viewer` knows as `pid`, or 0. In a container, it must be related to the viewer there:
 * nothing else tells an unprivileged reader which processes share a namespace. */
pid_t procfs_translate(const struct procfs_identity *viewer, pid_t pid);

/* Finds new processes. To follow a tree, make the scanner first, and then call procfs_list() for those already there.
 */
struct procfs_scanner;

int procfs_scanner_new(struct procfs_scanner **ret_scanner);
void procfs_scanner_free(struct procfs_scanner *scanner);

/* Visits the processes that appeared since the last scan, and rarely some older ones again. When nothing was started
 * on the host it costs one read. */
int procfs_scan(struct procfs_scanner *scanner, procfs_visitor *visit, void *context);
