#include "daemon/log.h"

#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#include "proto/text.h"

#define LINE_SIZE 4000 /* a pipe takes this much whole */
#define FIELDS_MAX 12

static struct {
	bool quiet, journal;
	unsigned long lost;
} state;

static bool stderr_is_journal(void)
{
	const char *stream = getenv("JOURNAL_STREAM");
	struct stat status;
	char own[48];

	if (!stream || fstat(STDERR_FILENO, &status) < 0)
		return false;
	snprintf(own, sizeof(own), "%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
	return strcmp(own, stream) == 0;
}

void log_open(bool quiet)
{
	state.quiet = quiet;
	state.journal = stderr_is_journal();
}

static void to_stderr(const char *message)
{
	struct pollfd room = { .fd = STDERR_FILENO, .events = POLLOUT };
	char escaped[LINE_SIZE];

	if (poll(&room, 1, 0) != 1) {
		state.lost++;
		return;
	}
	text_escape(escaped, sizeof(escaped), message);
	if (state.lost)
		dprintf(STDERR_FILENO, "statd: %lu lines were lost while nobody read the log\nstatd: %s\n", state.lost,
		        escaped);
	else
		dprintf(STDERR_FILENO, "statd: %s\n", escaped);
	state.lost = 0;
}

static void to_journal(int priority, const char *message, const struct log_field *fields, size_t count)
{
	char level[] = { (char)('0' + priority), '\0' }, texts[FIELDS_MAX][LINE_SIZE];
	struct log_field all[FIELDS_MAX] = { { "MESSAGE", message }, { "PRIORITY", level } };
	struct iovec vectors[FIELDS_MAX];
	int used = 0;

	for (size_t i = 0; i < count && i + 2 < FIELDS_MAX; i++)
		all[i + 2] = fields[i];
	for (size_t i = 0; i < FIELDS_MAX; i++) {
		if (!all[i].value)
			continue;

		size_t start = (size_t)snprintf(texts[i], LINE_SIZE, "%s=", all[i].name);

		text_escape(texts[i] + start, LINE_SIZE - start, all[i].value);
		vectors[used++] = (struct iovec){ texts[i], strlen(texts[i]) };
	}
	sd_journal_sendv(vectors, used);
}

void log_fields(int priority, const char *message, const struct log_field *fields, size_t count)
{
	if (state.quiet && priority > LOG_ERR)
		return;
	if (state.journal)
		to_journal(priority, message, fields, count);
	else
		to_stderr(message);
}

[[gnu::format(printf, 2, 0)]] static void log_formatted(int priority, const char *format, va_list arguments)
{
	char message[LINE_SIZE];

	vsnprintf(message, sizeof(message), format, arguments);
	log_fields(priority, message, nullptr, 0);
}

void log_line(int priority, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	log_formatted(priority, format, arguments);
	va_end(arguments);
}

int log_failure(int error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	log_formatted(LOG_ERR, format, arguments);
	va_end(arguments);
	return error;
}

bool log_due(uint64_t *last)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);

	if (*last && now - *last < 60 * SECOND)
		return false;
	*last = now;
	return true;
}
