#include "client/statctl/outfile.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#define DRAFT_NAME ".statctl.XXXXXX"

static const int fatal_signals[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE };
static const char *volatile open_draft;

static void remove_draft_and_die(int signal)
{
	if (open_draft)
		unlink(open_draft);
	raise(signal);
}

static void guard_draft(const char *draft)
{
	const struct sigaction removal = { .sa_handler = remove_draft_and_die, .sa_flags = SA_RESETHAND };
	struct sigaction before;

	open_draft = draft;
	for (size_t i = 0; i < LENGTH(fatal_signals); i++)
		if (sigaction(fatal_signals[i], nullptr, &before) == 0 && before.sa_handler == SIG_DFL)
			sigaction(fatal_signals[i], &removal, nullptr);
}

bool outfile_is_stdout(const char *path)
{
	struct stat named, out;

	return strcmp(path, "-") == 0 || (stat(path, &named) == 0 && fstat(STDOUT_FILENO, &out) == 0 &&
	                                  named.st_dev == out.st_dev && named.st_ino == out.st_ino);
}

static bool is_stream(const char *path)
{
	struct stat status;

	return outfile_is_stdout(path) ||
	       (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode));
}

/* The permissions that the file has, or would get; or why it cannot be written. */
static int mode_for(const char *path)
{
	mode_t mask = umask(0);
	struct stat status;

	umask(mask);
	if (stat(path, &status) < 0)
		return errno == ENOENT && *path ? (int)(DEFFILEMODE & ~mask) : -errno;
	if (S_ISDIR(status.st_mode))
		return -EISDIR;
	return access(path, W_OK) < 0 ? -errno : (int)(status.st_mode & ACCESSPERMS);
}

/* The draft lies beside the file that a link points to, so that the link stays one. */
static int open_draft_for(struct outfile *file)
{
	int mode = mode_for(file->path);

	if (mode < 0)
		return mode;

	char *resolved = realpath(file->path, nullptr), *draft;

	file->target = resolved ? resolved : must(strdup(file->path));

	const char *slash = strrchr(file->target, '/');

	if (asprintf(&draft, "%.*s" DRAFT_NAME, slash ? (int)(slash + 1 - file->target) : 0, file->target) < 0)
		return -ENOMEM;
	file->fd = mkostemp(draft, O_CLOEXEC);
	if (file->fd < 0) {
		int error = errno;

		free(draft);
		return -error;
	}
	file->draft = draft;
	guard_draft(draft);
	/* Some file systems have no permissions. */
	fchmod(file->fd, (mode_t)mode);
	return 0;
}

int outfile_open(struct outfile *file, const char *path)
{
	*file = (struct outfile){ .path = path, .fd = -1 };
	if (!is_stream(path))
		return open_draft_for(file);
	file->fd = outfile_is_stdout(path) ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
	                                   : open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
	return file->fd < 0 ? -errno : 0;
}

int outfile_commit(struct outfile *file)
{
	if (!file->draft)
		return 0;
	/* A network file system may tell of a full disk no sooner. */
	if (fsync(file->fd) < 0 || rename(file->draft, file->target) < 0)
		return -errno;
	open_draft = nullptr;
	return 0;
}

void outfile_close(struct outfile *file)
{
	if (open_draft)
		unlink(open_draft);
	open_draft = nullptr;
	drop_fd(&file->fd);
	free(file->draft);
	free(file->target);
}

int outfile_check(const char *path)
{
	AUTO(outfile_close) struct outfile file = { .fd = -1 };
	int r = 0;

	/* Opening a pipe would wait for its reader, and closing it would end that. */
	if (!is_stream(path))
		r = outfile_open(&file, path);
	else if (!outfile_is_stdout(path) && access(path, W_OK) < 0)
		r = -errno;
	return r < 0 ? ctl_fail("cannot write '%s': %s", path, strerror(-r)) : EXIT_SUCCESS;
}
