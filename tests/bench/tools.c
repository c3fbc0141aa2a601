/* Processes, sockets and figures, as both sides of a row need them. */
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "proto/address.h"
#include "tests/bench/bench.h"

#define CONNECT_PATIENCE (10 * SECOND)

static int compare_values(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double quantile(double *values, size_t count, double share)
{
	qsort(values, count, sizeof(*values), compare_values);
	return values[(size_t)(share * (double)count)];
}

[[gnu::format(printf, 2, 0)]] static pid_t spawn_to(int out, const char *format, va_list arguments)
{
	AUTO(drop_memory) char *line = nullptr;

	REQUIRE(vasprintf(&line, format, arguments) > 0);

	pid_t child = fork();

	if (child == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		dup2(out, STDOUT_FILENO);
		execl("/bin/sh", "sh", "-c", line, nullptr);
		_exit(127);
	}
	REQUIRE(child > 0);
	return child;
}

pid_t spawn(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	pid_t child = spawn_to(STDERR_FILENO, format, arguments);
	va_end(arguments);
	return child;
}

double number_from(const char *format, ...)
{
	char text[256] = "", *end;
	int ends[2], status;
	va_list arguments;

	REQUIRE(pipe2(ends, O_CLOEXEC) == 0);
	va_start(arguments, format);
	pid_t child = spawn_to(ends[1], format, arguments);
	va_end(arguments);
	close(ends[1]);
	REQUIRE(waitpid(child, &status, 0) == child && status == 0 && read(ends[0], text, sizeof(text) - 1) > 0);
	close(ends[0]);

	double number = strtod(text, &end);

	REQUIRE(end > text);
	return number;
}

double status_field(pid_t pid, const char *folder, const char *field)
{
	return number_from("awk '/^%s:/ { sum += $2; found = 1 } END { if (found) print sum }' /proc/%d/%s/status",
	                   field, pid, folder);
}

double rss_of(pid_t pid)
{
	return status_field(pid, ".", "VmRSS") * KIB;
}

int connect_to(const char *path)
{
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct sockaddr_un address;
	double began = now();

	REQUIRE(fd >= 0 && address_from_path(path, &address) == 0);
	while (connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0) {
		if (now() - began > CONNECT_PATIENCE)
			err(EXIT_FAILURE, "cannot connect to %s", path);
		usleep(1000);
	}
	return fd;
}

void send_all(int fd, const char *bytes, size_t size)
{
	REQUIRE(send(fd, bytes, size, MSG_NOSIGNAL) == (ssize_t)size);
}

size_t skip_line(int fd)
{
	char buffer[256 * KIB];

	for (size_t size = 0;;) {
		ssize_t got = recv(fd, buffer, sizeof(buffer), 0);

		REQUIRE(got > 0);
		size += (size_t)got;
		if (buffer[got - 1] == '\n')
			return size;
	}
}
