/* Clients in processes of their own, and as other users. */
#pragma once

#include "tests/support/worker.h"

/* Forks a child that calls `body` with random numbers of its own, and exits with 0. It ends with its parent. */
pid_t child_run(void (*body)(void));
/* Fails if it has ended, with the child's own message if it left one. */
void child_assert_running(pid_t child);
/* For a body that has done its part: it waits for a signal. */
[[noreturn]] void child_linger(void);

/* Programs that the test runs from now on load this file of tests/system/preload. */
void preload(const char *name);

/* From now on the test's connections and children are this user's; 0 goes back to root. Only root can do this. */
void become(uid_t user);
