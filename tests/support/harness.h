/* What every test program shares. It defines test_suite(); each test runs in a process and a folder of its own. */
#pragma once

#include <check.h>

#include "proto/base.h"

Suite *test_suite(void);

/* A suite of one case with these tests. */
Suite *suite_of(const char *name, const TTest *const *tests, size_t count);
#define SUITE_OF(name, ...) \
	suite_of(name, (const TTest *const[]){ __VA_ARGS__ }, LENGTH(((const TTest *const[]){ __VA_ARGS__ })))

/* A string that lives until the test ends. */
PRINTF(1) char *format(const char *template, ...);

/* A path in the build folder, such as "bin/statd". The programs in bin/ are also first on $PATH. */
char *built(const char *path);

/* Files in the test's folder, which is its working directory. */
void file_write(const char *path, const char *text);
char *file_read(const char *path);

struct outcome {
	int status; /* as a shell gives it */
	char *out, *err;
};

/* Runs a line of sh to its end. */
PRINTF(1) struct outcome shell(const char *template, ...);

/* Waits for a child, and gives its status as a shell would. */
int child_wait(pid_t pid);

/* Repeatable random numbers. $STATD_TEST_SEED picks another sequence. */
uint64_t random_next(void);
uint64_t random_below(uint64_t bound);

#define WAIT_MAX (60 * SECOND)

/* Polls until the condition holds. The test fails if it never does. */
#define WAIT_UNTIL(condition)                                            \
	for (uint64_t began_ = clock_ns(CLOCK_MONOTONIC); !(condition);) \
	wait_more(began_, #condition, __LINE__)
void wait_more(uint64_t began, const char *condition, int line);

#define ASSERT_CONTAINS(text, part) assert_contains(text, part, __LINE__)
void assert_contains(const char *text, const char *part, int line);
