/* Processes and driver files for the tests of memory sampling. */
#pragma once

#include <sys/types.h>

#include "tests/support/worker.h"

#define NOBODY 65534

/* A child that does what it is told, and ends with the test. */
struct puppet {
	pid_t pid;
	int fd;
};

struct puppet puppet_start(void);
/* Each returns once it is done. */
void puppet_hold(struct puppet puppet, size_t bytes);  /* makes this much more memory resident */
void puppet_spike(struct puppet puppet, size_t bytes); /* and gives it back */
void puppet_rename(struct puppet puppet, const char *name);
void puppet_end_main_thread(struct puppet puppet); /* another thread takes the orders from then on */
void puppet_exec_sleep(struct puppet puppet);
/* These leave a zombie. */
void puppet_exit(struct puppet puppet, int status);
void puppet_kill(struct puppet puppet, int signal);

/* Goes on as an ordinary user, if the test runs as root. */
void drop_root(void);

/* Replaces a file in one step, making its folders, so that no reader sees a part of it. */
void file_replace(const char *path, const char *text);
/* drivers/DRIVER/task/PID/summary */
char *driver_file(const char *driver, pid_t pid);

/* The xsmem file of a current driver with these rows. */
char *xsmem_text(const char *rows);

/* A puppet that the daemon tracks. */
struct puppet puppet_tracked(void);
/* The `rss`, `xsmem` or `device` of its memory, in a dump. */
json_t *figures_of(struct puppet puppet, const char *kind);
/* These wait for what they are given, and return the memory that had it. */
json_t *await_state(struct puppet puppet, const char *kind, const char *state);
json_t *await_now(struct puppet puppet, const char *kind, int64_t bytes);
