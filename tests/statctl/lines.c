#include "tests/statctl/lines.h"

#include <stdarg.h>
#include <string.h>

#define ANYTHING "..."

char *output(const char *template, ...)
{
	AUTO(drop_memory) char *line = nullptr;
	va_list arguments;

	va_start(arguments, template);
	ck_assert_int_ge(vasprintf(&line, template, arguments), 0);
	va_end(arguments);

	struct outcome outcome = shell("%s", line);

	ck_assert_msg(outcome.status == 0 && !*outcome.err, "%s gave %d: %s", line, outcome.status, outcome.err);
	return outcome.out;
}

char *squeezed(char *text)
{
	char *to = text;

	for (const char *from = text; *from; from++)
		if (from[0] != ' ' || from[1] != ' ')
			*to++ = *from;
	*to = '\0';
	return text;
}

size_t occurrences(const char *text, const char *part)
{
	size_t count = 0;

	for (; (text = strstr(text, part)); text++)
		count++;
	return count;
}

static bool matches(const char *text, const char *pattern)
{
	for (const char *gap; (gap = strstr(pattern, ANYTHING)); pattern = gap + strlen(ANYTHING)) {
		size_t length = (size_t)(gap - pattern);

		text = memmem(text, strlen(text), pattern, length);
		if (!text)
			return false;
		text += length;
	}
	return strstr(text, pattern);
}

const char *first_missing(const char *text, const char *const *patterns)
{
	const char *plain = squeezed(format("%s", text));

	while (*patterns && matches(plain, *patterns))
		patterns++;
	return *patterns;
}

pid_t background(const char *line)
{
	pid_t pid = child_start();

	if (pid == 0) {
		execl("/bin/sh", "sh", "-c", format("exec %s </dev/null >background.log 2>&1", line), nullptr);
		_exit(127);
	}
	return pid;
}

void pane_start(unsigned columns, unsigned lines, const char *line)
{
	setenv("LC_ALL", "C.UTF-8", true);
	setenv("SHELL", "/bin/sh", true);
	unsetenv("NO_COLOR");
	/* A report would only be painted over. */
	setenv("TSAN_OPTIONS", "halt_on_error=1", true);
	file_write("pane.sh", line);
	background(TMUX "-D");
	WAIT_UNTIL(shell(TMUX "-N set -g status off").status == 0);
	output(TMUX "new-session -d -x %u -y %u 'sh pane.sh; echo \"ended with $?\"; cat'", columns, lines);
}

char *pane_text(void)
{
	return output(TMUX "capture-pane -p");
}

void pane_keys(const char *keys)
{
	output(TMUX "send-keys %s", keys);
}

static char *await(const char *const *patterns, bool shown)
{
	for (uint64_t began = clock_ns(CLOCK_MONOTONIC);; usleep(10000)) {
		char *screen = pane_text();
		const char *missing = first_missing(screen, patterns);

		if (!missing == shown)
			return screen;
		if (clock_ns(CLOCK_MONOTONIC) - began > WAIT_MAX)
			ck_abort_msg("\"%s\" never %s:\n%.2500s", shown ? missing : *patterns,
			             shown ? "showed" : "went", screen);
	}
}

char *pane_await_all(const char *const *patterns)
{
	return await(patterns, true);
}

char *pane_await_gone(const char *pattern)
{
	return await(PATTERNS(pattern), false);
}
