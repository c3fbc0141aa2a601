#include "client/lib/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

int descriptor_adopt(struct descriptor *descriptor, int fd)
{
	AUTO(drop_fd) int ours = fd;
	struct stat status;

	/* A host that has closed its stdout must not print into our file. */
	if (fd >= 0 && fd <= STDERR_FILENO) {
		AUTO(drop_fd) int standard = ours;

		ours = fcntl(standard, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	}
	if (ours < 0 || fstat(ours, &status) < 0)
		return -errno;
	*descriptor = (struct descriptor){ take_fd(&ours), status.st_dev, status.st_ino };
	return 0;
}

bool descriptor_check(struct descriptor *descriptor)
{
	struct stat status;

	if (descriptor->fd && (fstat(descriptor->fd, &status) < 0 || status.st_dev != descriptor->device ||
	                       status.st_ino != descriptor->inode))
		descriptor->fd = 0;
	return descriptor->fd != 0;
}

void descriptor_close(struct descriptor *descriptor)
{
	if (descriptor_check(descriptor))
		close(descriptor->fd);
	descriptor->fd = 0;
}
