#include "daemon/input/procfs.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>

#include "daemon/input/procfs_file.h"
#include "proto/text.h"

/* Columns of a stat file, numbered as in proc(5). */
enum stat_column {
	STAT_STATE = 3,
	STAT_PPID = 4,
	STAT_FLAGS = 9,
	STAT_THREADS = 20,
	STAT_START = 22,
	STAT_EXIT_SIGNAL = 38,
	STAT_EXIT_CODE = 52,
};

#define FLAG_EXITING 4

/* The name in column 2 may hold anything, so columns are counted from the last parenthesis. */
static const char *stat_column(const char *stat, enum stat_column column)
{
	const char *at = strrchr(stat, ')');

	for (int i = 2; at && i < (int)column; i++)
		at = strchr(at + 1, ' ');
	return at ? at + 1 : nullptr;
}

static long long stat_number(const char *stat, enum stat_column column)
{
	const char *digits = stat_column(stat, column);

	return digits ? strtoll(digits, nullptr, 10) : 0;
}

/* The kernel cuts a long name at 15 bytes, even inside a character. */
static size_t without_cut_character(const char *name, size_t length)
{
	if (length != PROCFS_NAME_SIZE - 1)
		return length;
	for (size_t back = 1; back <= 3; back++) {
		unsigned char byte = (unsigned char)name[length - back];

		if ((byte & 0xc0) != 0x80)
			return text_character(name + length - back, back) ? length : length - back;
	}
	return length;
}

int procfs_stat(pid_t pid, pid_t tid, struct procfs_stat *ret_stat)
{
	AUTO(drop_memory) char *text = nullptr;
	int r = procfs_read(&text, "/proc/%d/task/%d/stat", pid, tid);

	if (r < 0)
		return procfs_explain(r, pid);

	const char *name = strchr(text, '(');
	const char *name_end = strrchr(text, ')');

	if (!name || !stat_column(text, STAT_START) || name_end < name)
		return -EBADMSG;
	*ret_stat = (struct procfs_stat){
		.state = *stat_column(text, STAT_STATE),
		.main_thread = stat_number(text, STAT_EXIT_SIGNAL) != -1,
		.exiting = stat_number(text, STAT_FLAGS) & FLAG_EXITING,
		.ppid = (pid_t)stat_number(text, STAT_PPID),
		.threads = (unsigned)stat_number(text, STAT_THREADS),
		.start_ticks = (uint64_t)stat_number(text, STAT_START),
	};
	name++;
	text_copy(ret_stat->name, PROCFS_NAME_SIZE, name, without_cut_character(name, (size_t)(name_end - name)));
	return 0;
}

/* To a reader that may not trace the process, the kernel shows an exit code of 0. The same rule guards its links. */
static bool may_inspect(pid_t pid)
{
	char path[32], target;

	snprintf(path, sizeof(path), "/proc/%d/ns/pid", pid);
	return readlink(path, &target, 1) >= 0;
}

static int zombie_wait_status(pid_t pid)
{
	AUTO(drop_memory) char *text = nullptr;

	if (procfs_read(&text, "/proc/%d/stat", pid) < 0 || !stat_column(text, STAT_EXIT_CODE))
		return -1;

	int status = (int)stat_number(text, STAT_EXIT_CODE);

	return status || may_inspect(pid) ? status : -1;
}

static unsigned nesting_of(const char *status)
{
	unsigned nesting = 0;

	for (const char *at = procfs_field(status, "NSpid:\t"); at && *at && *at != '\n'; at++)
		nesting += *at == '\t';
	return nesting;
}

static pid_t container_pid(const char *status)
{
	return nesting_of(status) ? procfs_last_id(status, "NSpid:") : 0;
}

int procfs_identity(pid_t pid, struct procfs_identity *ret_identity)
{
	AUTO(drop_memory) char *status = nullptr;
	struct procfs_stat stat = {};
	int r = procfs_read(&status, "/proc/%d/status", pid);

	if (r < 0)
		return procfs_explain(r, pid);
	r = procfs_stat(pid, pid, &stat);
	if (r < 0)
		return r;
	if (procfs_last_id(status, "Tgid:") != pid || stat.state == 'X')
		return -ESRCH;

	const char *uids = procfs_field(status, "Uid:");
	char *effective;

	if (!uids)
		return -EBADMSG;
	*ret_identity = (struct procfs_identity){
		.pid = pid,
		.ppid = stat.ppid,
		.container_pid = container_pid(status),
		.nesting = nesting_of(status),
		.real_uid = (uid_t)strtoul(uids, &effective, 10),
		.start_ticks = stat.start_ticks,
		/* A main thread that ended before the others shows as Z too. */
		.zombie = stat.state == 'Z' && stat.threads <= 1,
	};
	ret_identity->uid = (uid_t)strtoul(effective, nullptr, 10);
	ret_identity->wait_status = ret_identity->zombie ? zombie_wait_status(pid) : -1;
	memcpy(ret_identity->name, stat.name, PROCFS_NAME_SIZE);
	return 0;
}

uint64_t procfs_ticks_to_ns(uint64_t ticks)
{
	return ticks * (SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
}

int procfs_boot_id(char ret_id[PROCFS_BOOT_ID_SIZE])
{
	AUTO(drop_memory) char *text = nullptr;
	int length = procfs_read(&text, "/proc/sys/kernel/random/boot_id");

	if (length < 0)
		return length;
	if (length < PROCFS_BOOT_ID_SIZE - 1)
		return -EBADMSG;
	text_copy(ret_id, PROCFS_BOOT_ID_SIZE, text, (size_t)length);
	return 0;
}

/* The first version of struct pidfd_info, which the headers of older systems lack. */
struct pidfd_answer {
	uint64_t mask;
	uint64_t cgroup_id;
	uint32_t ids[11];
	int32_t exit_code;
};

#define PIDFD_ASK _IOWR(0xff, 11, struct pidfd_answer)
#define PIDFD_ASK_EXIT (1U << 3)

int procfs_pidfd_wait_status(int pidfd, int *ret_status)
{
	struct pidfd_answer answer = { .mask = PIDFD_ASK_EXIT };

	/* Linux 6.13 and 6.14 know the call, but forget a process once it is reaped. */
	if (ioctl(pidfd, PIDFD_ASK, &answer) < 0)
		return errno == ENOTTY || errno == EINVAL || errno == ESRCH ? -EOPNOTSUPP : -errno;
	if (!(answer.mask & PIDFD_ASK_EXIT))
		return -EAGAIN;
	*ret_status = answer.exit_code;
	return 0;
}

static int thread_read(pid_t pid, pid_t tid, struct procfs_thread *ret_thread)
{
	AUTO(drop_memory) char *status = nullptr;
	AUTO(drop_memory) char *wchan = nullptr;
	struct procfs_stat stat = {};
	int r = procfs_stat(pid, tid, &stat);

	if (r >= 0)
		r = procfs_read(&status, "/proc/%d/task/%d/status", pid, tid);
	if (r < 0)
		return r;

	pid_t inner = container_pid(status);

	*ret_thread = (struct procfs_thread){ .tid = tid, .own_tid = inner ? inner : tid, .state = stat.state };
	memcpy(ret_thread->name, stat.name, PROCFS_NAME_SIZE);
	if (procfs_read(&wchan, "/proc/%d/task/%d/wchan", pid, tid) > 0 && strcmp(wchan, "0") != 0)
		text_copy(ret_thread->wchan, PROCFS_WCHAN_SIZE, wchan, strlen(wchan));
	return 0;
}

int procfs_threads(pid_t pid, size_t limit, struct procfs_thread **ret_threads)
{
	AUTO(drop_folder) DIR *tasks = nullptr;
	AUTO(drop_memory) struct procfs_thread *threads = nullptr;
	size_t count = 0, capacity = 0;
	int r = procfs_open_tasks(pid, &tasks);

	if (r < 0)
		return r;
	for (pid_t tid; count < limit && (tid = procfs_next_id(tasks));) {
		if (count == capacity) {
			capacity = greatest(8, 2 * capacity);

			struct procfs_thread *larger = reallocarray(threads, capacity, sizeof(*threads));

			if (!larger)
				return -ENOMEM;
			threads = larger;
		}
		/* A thread that ends meanwhile is left out. */
		count += thread_read(pid, tid, &threads[count]) == 0;
	}
	*ret_threads = threads;
	threads = nullptr;
	return (int)count;
}
