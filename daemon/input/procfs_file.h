/* Reading and picking apart the kernel's text files. For procfs*.c and xsmem.c only. */
#pragma once

#include <dirent.h>

#include "daemon/input/procfs.h"

/* Reads a whole file of up to 1 MiB, and ends it with a NUL. Returns its length. The caller frees the text. */
PRINTF(2) int procfs_read(char **ret_text, const char *path_format, ...);
int procfs_read_fd(int fd, char **ret_text);

/* Reads a one-line file again from its start, cut to fit and ended with a NUL. */
int procfs_reread(int fd, char *text, size_t capacity);

/* Turns the failure to open a file of this process into -ESRCH or -EACCES, where one of those is the cause. */
int procfs_explain(int error, pid_t pid);

/* What follows `key` on the line that starts with it, or NULL. */
const char *procfs_field(const char *text, const char *key);

/* The last number after `key`, or 0. */
pid_t procfs_last_id(const char *text, const char *key);

/* The next entry of a folder whose name is a number; 0 at its end. */
pid_t procfs_next_id(DIR *folder);

static inline void drop_folder(DIR **folder)
{
	if (*folder)
		closedir(*folder);
}

int procfs_open_tasks(pid_t pid, DIR **ret_folder);

/* What we use of /proc/PID/task/TID/stat. Unlike /proc/PID/stat, it does not sum over all threads. */
struct procfs_stat {
	char name[PROCFS_NAME_SIZE];
	char state;
	bool main_thread, exiting;
	pid_t ppid;
	unsigned threads;
	uint64_t start_ticks;
};

int procfs_stat(pid_t pid, pid_t tid, struct procfs_stat *ret_stat);
