/* Child processes for the daemon to track, and what a test can see of the daemon from outside. */
#pragma once

#include "tests/support/daemon.h"

/* A fork() whose child ends with the test, and keeps Check's signal handlers out of the way. */
pid_t child_start(void);
/* Stops a child, such as the daemon, and waits until it has stopped. SIGCONT resumes it. */
void process_pause(pid_t child);

/* The child connects and then only waits. The test speaks for it, since identity is fixed by connect(). */
struct worker {
	pid_t pid;
	struct connection connection;
};

/* With an app, the worker has said hello. It ends with the test at the latest. */
struct worker worker_start(const char *app);
/* Both end the worker, reap it and close its connection. */
void worker_exit(struct worker worker, uint8_t status);
void worker_kill(struct worker worker, int signal);

/* The process in a dump, with detail, running or not. */
json_t *process_of(pid_t pid);
/* Waits until the daemon has seen the process end. */
json_t *process_ended(pid_t pid);
/* The findings of one kind, as an array. */
json_t *findings_of(const char *kind);

/* Sends the text with copies of these descriptors. */
void send_descriptors(struct connection connection, const char *text, const int *fds, size_t count);

size_t descriptors_of(pid_t pid);
/* A figure in bytes from /proc/PID/status, such as "RssAnon". */
uint64_t memory_of(pid_t pid, const char *field);

/* The sanitizers keep freed memory, so sizes say little under them. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define MEMORY_IS_TRUE false
#else
#define MEMORY_IS_TRUE true
#endif
