#include "client/lib/ending.h"

#include <fcntl.h>
#include <sys/wait.h>

static uint64_t status_bytes(const char *status, const char *label)
{
	const char *line = strstr(status, label);

	return line ? strtoull(line + strlen(label), nullptr, 10) * KIB : 0;
}

void ending_measure(struct ending *ending)
{
	AUTO(drop_fd) int fd = open("/proc/thread-self/status", O_RDONLY | O_CLOEXEC);
	char status[4096];
	ssize_t size = fd < 0 ? -1 : read(fd, status, sizeof(status) - 1);

	ending->has_children = waitid(P_ALL, 0, &(siginfo_t){}, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
	if (size < 0)
		return;
	status[size] = '\0';
	ending->rss = status_bytes(status, "\nVmRSS:");
	ending->rss_peak = status_bytes(status, "\nVmHWM:");
}

void ending_mark(const struct ending *ending, struct segment *segment)
{
	struct segment_header *header = segment_header(&segment->map);

	header->exit_status = ending->status & 0xff;
	header->exit_rss = ending->rss;
	header->exit_rss_peak = ending->rss_peak;
	segment_flag(segment, SEGMENT_EXITED);
}
