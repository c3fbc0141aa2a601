#include "tests/statctl/lines.h"

#include <stdarg.h>
#include <string.h>

#define PANE_PATIENCE (20 * SECOND)

char *output(const char *template, ...)
{
	AUTO(drop_memory) char *line = NULL;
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

pid_t background(const char *line)
{
	pid_t pid = child_start();

	if (pid == 0) {
		execl("/bin/sh", "sh", "-c", format("exec %s </dev/null >background.log 2>&1", line), NULL);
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

static char *await(const char *text, bool shown)
{
	for (uint64_t began = clock_ns(CLOCK_MONOTONIC);; usleep(10000)) {
		char *screen = pane_text();

		if ((strstr(squeezed(format("%s", screen)), text) != NULL) == shown)
			return screen;
		if (clock_ns(CLOCK_MONOTONIC) - began > PANE_PATIENCE)
			ck_abort_msg("\"%s\" never %s:\n%.2500s", text, shown ? "showed" : "went", screen);
	}
}

char *pane_await(const char *text)
{
	return await(text, true);
}

char *pane_await_gone(const char *text)
{
	return await(text, false);
}
