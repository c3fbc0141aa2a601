/* Runs the manual's examples, against a daemon of its own that tracks one process, of the app "worker".
 *
 * A C block with a main() is built and run. A shell line runs if it needs only statd and what its page has built. Any
 * other statctl line must at least parse. tests/python runs the Python page. */
#include <glob.h>
#include <regex.h>
#include <signal.h>

#include "proto/address.h"
#include "tests/support/worker.h"

#define VARIABLES "^([A-Z_]+=[^ ]* +)*"
#define RUNS VARIABLES "(statctl|cc|echo|build/[^ ]*|\\./[^ ]*)( |$)"
#define NEEDS_A_PID "\\<(PID|(report|track|untrack|watch [a-z]+|--pid) [0-9]+)\\>"
#define NEEDS_MORE NEEDS_A_PID "|\\<(sudo|systemctl|make|jq|promtool|python3?)\\>|--follow|&$"
#define NEEDS_A_PROGRAM "(^| )(cc |\\./)"

struct page {
	const char *path;
	const char *program; /* the latest whole C program */
};

static size_t programs_run, lines_run, lines_parsed, failures;

/* The first match, or NULL. */
static char *find(const char *text, const char *pattern)
{
	regex_t compiled;
	regmatch_t match;

	ck_assert_int_eq(regcomp(&compiled, pattern, REG_EXTENDED), 0);
	bool found = regexec(&compiled, text, 1, &match, 0) == 0;

	regfree(&compiled);
	return found ? format("%.*s", (int)(match.rm_eo - match.rm_so), text + match.rm_so) : nullptr;
}

static char *replace(const char *text, const char *old, const char *new)
{
	const char *done = "";

	for (const char *found; (found = strstr(text, old)); text = found + strlen(old))
		done = format("%s%.*s%s", done, (int)(found - text), text, new);
	return format("%s%s", done, text);
}

static void run(const struct page *page, const char *line, const char *shown)
{
	const char *contained = replace(replace(line, "/tmp/", "$PWD/"), SYSTEM_SOCKET, "$STATD_SOCKET");
	struct outcome outcome =
		shell("cc() { command cc -Wall -Wextra -Werror " SANITIZERS " \"$@\"; }\n%s", contained);
	bool as_asked = outcome.status == 0 || (outcome.status == 4 && strstr(line, "--fail-on"));

	if (as_asked && !strstr(outcome.out, "\"error\":") && strstr(outcome.out, shown))
		return;
	fprintf(stderr, "%s: %s\nstatus %d, and printed:\n%s%s\n", page->path, line, outcome.status, outcome.out,
	        outcome.err);
	failures++;
}

static void try_program(struct page *page, const char *code)
{
	if (!strstr(code, "int main("))
		return;
	page->program = code;
	file_write("example.c", code);
	run(page, "cc example.c $(pkg-config --cflags --libs statd) -o example && ./example", "");
	programs_run++;
}

/* What statctl shows has times and pids in it, so only other programs are held to the output that the page shows. */
static void try_line(const struct page *page, const char *line, const char *shown)
{
	const char *statctl = find(line, "\\<statctl [-a-z][^|>#&;)`]*");

	if (find(line, RUNS) && !find(line, NEEDS_MORE) && (page->program || !find(line, NEEDS_A_PROGRAM))) {
		const char *source = find(line, "\\<[a-z]+\\.c\\>");

		if (source && page->program)
			file_write(source, page->program);
		run(page, line, statctl ? "" : shown);
		lines_run++;
	} else if (statctl) {
		run(page, format("statctl --help%s", statctl + strlen("statctl")), "");
		lines_parsed++;
	}
}

/* If a block has prompts, its other lines are output. */
static void try_shell(const struct page *page, char *code)
{
	bool has_prompts = strncmp(code, "$ ", 2) == 0;

	while (code) {
		const char *line = strsep(&code, "\n");

		if (!has_prompts)
			try_line(page, line, "");
		else if (strncmp(line, "$ ", 2) == 0)
			try_line(page, line + 2, find(code, "^([^$.][^\n]*\n)*"));
	}
}

static void try_page(const char *path)
{
	struct page page = { .path = path + strlen(CHECKOUT "/") };
	char *rest = file_read(path);

	while ((rest = strstr(rest, "\n```"))) {
		rest += strlen("\n```");

		const char *language = strsep(&rest, "\n"), *end = strstr(rest, "\n```");

		ck_assert_msg(end, "%s has a block with no end", page.path);

		const char *code = format("%.*s\n", (int)(end - rest), rest);

		if (strcmp(language, "c") == 0)
			try_program(&page, code);
		else if (find(language, "^(sh|console)?$") && !strstr(code, "COMMAND"))
			try_shell(&page, replace(code, "\\\n", ""));
		rest += end - rest + strlen("\n```");
	}
}

START_TEST(the_examples_work)
{
	glob_t pages;

	ck_assert_int_eq(symlink(built("."), "build"), 0);
	setenv("PKG_CONFIG_PATH", built("manual/lib/pkgconfig"), 1);
	setenv("LD_LIBRARY_PATH", built("manual/lib"), 1);

	pid_t daemon = daemon_start("");
	struct worker worker = worker_start("worker");

	ck_assert_int_eq(glob(CHECKOUT "/{README.md,docs/*.md}", GLOB_BRACE, nullptr, &pages), 0);
	for (size_t i = 0; i < pages.gl_pathc; i++)
		if (!strstr(pages.gl_pathv[i], "docs/python.md"))
			try_page(pages.gl_pathv[i]);
	globfree(&pages);
	worker_exit(worker, 0);
	daemon_stop(daemon, SIGTERM);

	printf("Ran %zu programs and %zu lines, and parsed %zu more.\n", programs_run, lines_run, lines_parsed);
	ck_assert_uint_eq(failures, 0);
	ck_assert(programs_run > 0 && lines_run > 0 && lines_parsed > 0);
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("manual_examples", the_examples_work);
}
