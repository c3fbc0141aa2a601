#include "tests/support/harness.h"

#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define TEST_SECONDS_MAX 120

/* Everything handed out stays reachable, so that the leak checker reports only the product's leaks. */
static char **strings;
static size_t string_count;

static char *build_folder;
static char scratch[] = "/tmp/statd-test.XXXXXX";
static uint64_t random_state = 1;

static char *keep(char *string)
{
	strings = reallocarray(strings, string_count + 1, sizeof(*strings));
	if (!strings || !string)
		abort();
	return strings[string_count++] = string;
}

[[gnu::format(printf, 1, 0)]] static char *format_list(const char *template, va_list arguments)
{
	char *text;

	return keep(vasprintf(&text, template, arguments) < 0 ? nullptr : text);
}

char *format(const char *template, ...)
{
	va_list arguments;

	va_start(arguments, template);
	char *text = format_list(template, arguments);
	va_end(arguments);
	return text;
}

char *built(const char *path)
{
	return format("%s/%s", build_folder, path);
}

void file_write(const char *path, const char *text)
{
	FILE *file = fopen(path, "we");

	ck_assert_msg(file && fputs(text, file) >= 0 && fclose(file) == 0, "cannot write %s", path);
}

char *file_read(const char *path)
{
	FILE *file = fopen(path, "re");
	char *text = nullptr;
	size_t capacity = 0;

	ck_assert_msg(file, "cannot read %s", path);
	bool empty = getdelim(&text, &capacity, '\0', file) < 0;

	fclose(file);
	if (empty)
		free(text);
	return keep(empty ? strdup("") : text);
}

int child_wait(pid_t pid)
{
	int status = 0;

	ck_assert_int_eq(waitpid(pid, &status, 0), pid);
	return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

struct outcome shell(const char *template, ...)
{
	va_list arguments;

	va_start(arguments, template);
	char *line = format("{ %s\n} </dev/null >.out 2>.err", format_list(template, arguments));
	va_end(arguments);

	pid_t pid = fork();

	if (pid == 0) {
		execl("/bin/sh", "sh", "-c", line, nullptr);
		_exit(127);
	}
	int status = child_wait(pid);

	return (struct outcome){ status, file_read(".out"), file_read(".err") };
}

uint64_t random_next(void)
{
	uint64_t bits = random_state += UINT64_C(0x9e3779b97f4a7c15);

	bits = (bits ^ bits >> 32) * UINT64_C(0xd6e8feb86659fd93);
	return bits ^ bits >> 32;
}

uint64_t random_below(uint64_t bound)
{
	return random_next() % bound;
}

void wait_more(uint64_t began, const char *condition, int line)
{
	if (clock_ns(CLOCK_MONOTONIC) - began > WAIT_MAX)
		ck_abort_msg("line %d: never true: %s", line, condition);
	usleep(2000);
}

void assert_contains(const char *text, const char *part, int line)
{
	ck_assert_msg(text && strstr(text, part), "line %d: no \"%s\" in: %.1500s", line, part, text ? text : "NULL");
}

/* $STATD_SOCKET always points into the test's folder, so that no test reaches a daemon that it did not start. */
static void enter_folder(void)
{
	char *folder = format("%s/XXXXXX", scratch);

	ck_assert(mkdtemp(folder) && chmod(folder, 0755) == 0 && chdir(folder) == 0);
	setenv("STATD_SOCKET", format("%s/statd.sock", folder), 1);
}

Suite *suite_of(const char *name, const TTest *const *tests, size_t count)
{
	Suite *suite = suite_create(name);
	TCase *all = tcase_create(name);

	tcase_add_checked_fixture(all, enter_folder, nullptr);
	tcase_set_timeout(all, TEST_SECONDS_MAX);
	for (size_t i = 0; i < count; i++)
		tcase_add_test(all, tests[i]);
	suite_add_tcase(suite, all);
	return suite;
}

static int remove_entry(const char *path, const struct stat *, int, struct FTW *)
{
	return remove(path);
}

int main(void)
{
	const char *seed = getenv("STATD_TEST_SEED");

	if (seed)
		random_state = strtoull(seed, nullptr, 0);
	build_folder = dirname(dirname(keep(realpath("/proc/self/exe", nullptr))));
	if (!mkdtemp(scratch) || chmod(scratch, 0755) < 0)
		return EXIT_FAILURE;
	setenv("PATH", format("%s:%s", built("bin"), getenv("PATH")), 1);
	unsetenv("STATD_APP");

	SRunner *runner = srunner_create(test_suite());

	srunner_run_all(runner, CK_ENV);
	int failed = srunner_ntests_failed(runner);

	srunner_free(runner);
	nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
