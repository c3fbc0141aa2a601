#include "daemon/input/procfs_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define FILE_BYTES_MAX MIB /* a status with 65,536 groups fits */

int procfs_read_fd(int fd, char **ret_text)
{
	AUTO(drop_memory) char *text = nullptr;
	size_t length = 0, capacity = 0;

	for (ssize_t got = 1; got > 0; length += (size_t)got) {
		if (length + 1 >= capacity) {
			if (capacity >= FILE_BYTES_MAX)
				return -EFBIG;
			capacity = greatest(4 * KIB, 2 * capacity);

			char *larger = realloc(text, capacity);

			if (!larger)
				return -ENOMEM;
			text = larger;
		}
		got = pread(fd, text + length, capacity - length - 1, (off_t)length);
		if (got < 0)
			return -errno;
	}
	text[length] = '\0';
	*ret_text = text;
	text = nullptr;
	return (int)length;
}

int procfs_read(char **ret_text, const char *path_format, ...)
{
	char path[PATH_MAX];
	va_list arguments;

	va_start(arguments, path_format);
	int length = vsnprintf(path, sizeof(path), path_format, arguments);
	va_end(arguments);
	if (length >= (int)sizeof(path))
		return -ENAMETOOLONG;

	AUTO(drop_fd) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

	return fd < 0 ? -errno : procfs_read_fd(fd, ret_text);
}

int procfs_reread(int fd, char *text, size_t capacity)
{
	ssize_t length = pread(fd, text, capacity - 1, 0);

	if (length < 0)
		return -errno;
	text[length] = '\0';
	return 0;
}

int procfs_explain(int error, pid_t pid)
{
	/* With hidepid=invisible another user's process looks gone, but a signal still finds it. */
	if (error == -ENOENT)
		return pid > 0 && kill(pid, 0) < 0 && errno == EPERM ? -EACCES : -ESRCH;
	return error == -EPERM ? -EACCES : error;
}

const char *procfs_field(const char *text, const char *key)
{
	for (const char *found = strstr(text, key); found; found = strstr(found + 1, key))
		if (found == text || found[-1] == '\n')
			return found + strlen(key);
	return nullptr;
}

pid_t procfs_last_id(const char *text, const char *key)
{
	const char *field = procfs_field(text, key);
	const char *last = field ? memrchr(field, '\t', strcspn(field, "\n")) : nullptr;

	return last ? (pid_t)strtol(last, nullptr, 10) : 0;
}

pid_t procfs_next_id(DIR *folder)
{
	for (const struct dirent *entry; (entry = readdir(folder));)
		if (entry->d_name[0] >= '1' && entry->d_name[0] <= '9')
			return (pid_t)strtol(entry->d_name, nullptr, 10);
	return 0;
}

int procfs_open_tasks(pid_t pid, DIR **ret_folder)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/task", pid);

	DIR *folder = opendir(path);

	if (!folder)
		return procfs_explain(-errno, pid);
	*ret_folder = folder;
	return 0;
}
