/* What the tests of libstatd share: processes and threads that use it. */
#pragma once

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <statd.h>

#include "tests/support/worker.h"

#define NOBODY 65534
#define LABELS(...) ((const char *const[]){ __VA_ARGS__, nullptr })

/* For children and threads, where Check's own assertions are not safe. */
#define REQUIRE(condition) require(condition, #condition, __LINE__)
void require(bool holds, const char *condition, int line);

/* Runs `body` in a child, which then calls exit(0). */
pid_t client_start(void (*body)(void));
/* The same, and waits for it to succeed. */
pid_t client_run(void (*body)(void));

/* The child stops at a breakpoint, for the test to look at it. Its other threads run on. */
void client_breakpoint(void);
void client_await_breakpoint(void);
void client_resume(void);

[[noreturn]] void hang(void);

/* Runs `count` threads at once, each given its number, and joins them. */
void threads_run(size_t count, void (*body)(size_t number));

/* Adds to the counter of this name, with no labels. */
void count(const char *name, uint64_t amount);
/* Gets `series` counters of this name, and adds 1 to each. */
void count_many(const char *name, unsigned series);

/* The first series of this name in a dump, or NULL. */
json_t *series_of(const char *name);
/* The sum of all counters of this name. */
int64_t sum_of(const char *name);
size_t finding_count(const char *kind);
