/* The kernel hands out pids in order and tells the last one, so a scan looks only at the pids given out since the scan
 * before. Listing /proc takes milliseconds on a large host, and is kept for when that cannot work. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>

#include "daemon/input/procfs_file.h"

/* A pid is given out a moment before its process can be found. One that is not there is tried again for a while. */
#define RETRY_FOR (250 * MILLISECOND)
#define RETRIES_MAX 4096
/* Past this many new pids, a listing is cheaper. */
#define NEW_PIDS_MAX 16384

struct entry {
	pid_t pid, ppid;
	uint64_t missed_at;
	bool visited;
};

struct entries {
	struct entry *list;
	size_t count, capacity;
};

struct procfs_scanner {
	int last_pid_fd; /* -1 on a kernel without checkpoint and restore */
	pid_t last_pid;
	struct entries missed;
	struct entries listed; /* by pid; only without `last_pid_fd` */
};

static void entries_clear(struct entries *entries)
{
	free(entries->list);
	*entries = (struct entries){};
}

static int entries_add(struct entries *entries, struct entry entry)
{
	if (entries->count == entries->capacity) {
		size_t capacity = greatest(64, 2 * entries->capacity);
		struct entry *larger = reallocarray(entries->list, capacity, sizeof(*larger));

		if (!larger)
			return -ENOMEM;
		entries->list = larger;
		entries->capacity = capacity;
	}
	entries->list[entries->count++] = entry;
	return 0;
}

static int by_pid(const void *a, const void *b)
{
	return ((const struct entry *)a)->pid - ((const struct entry *)b)->pid;
}

static struct entry *entries_find(const struct entries *entries, pid_t pid)
{
	struct entry key = { .pid = pid };

	return entries->count ? bsearch(&key, entries->list, entries->count, sizeof(key), by_pid) : nullptr;
}

/* Visits each entry once its parent is done or is not among them. That takes one pass unless pids have wrapped. */
static void visit_parents_first(struct entries *found, procfs_visitor *visit, void *context)
{
	for (bool progress = true; progress;) {
		progress = false;
		for (size_t i = 0; i < found->count; i++) {
			struct entry *entry = &found->list[i];
			const struct entry *parent = entry->visited ? nullptr : entries_find(found, entry->ppid);

			if (entry->visited || (parent && !parent->visited))
				continue;
			visit(context, entry->pid, entry->ppid);
			entry->visited = progress = true;
		}
	}
}

/* Returns 0, also for a thread or a hidden process, which are left out; -ESRCH if there is no such pid. */
static int look_at(pid_t pid, struct entries *found)
{
	struct procfs_stat stat = {};

	if (kill(pid, 0) < 0 && errno == ESRCH)
		return -ESRCH;

	int r = procfs_stat(pid, pid, &stat);

	if (r < 0)
		return r == -EACCES ? 0 : r;
	return stat.main_thread ? entries_add(found, (struct entry){ .pid = pid, .ppid = stat.ppid }) : 0;
}

/* Finds the processes that are not in `listed`, and replaces that with all that there are. /proc lists in order. */
static int find_by_listing(struct entries *listed, struct entries *found)
{
	AUTO(drop_folder) DIR *proc = opendir("/proc");
	AUTO(entries_clear) struct entries all = {};

	if (!proc)
		return -errno;
	for (pid_t pid; (pid = procfs_next_id(proc));) {
		int r = entries_find(listed, pid) ? 0 : look_at(pid, found);

		if (r == 0)
			r = entries_add(&all, (struct entry){ .pid = pid });
		if (r < 0 && r != -ESRCH)
			return r;
	}
	entries_clear(listed);
	*listed = all;
	all.list = nullptr;
	return 0;
}

static int find_all(struct entries *found)
{
	AUTO(entries_clear) struct entries listed = {};

	return find_by_listing(&listed, found);
}

/* Missed pids are lower than new ones, so `found` stays in order. */
static int find_up_to(struct procfs_scanner *scanner, pid_t last_pid, struct entries *found)
{
	struct entries *missed = &scanner->missed;
	uint64_t now = clock_ns(CLOCK_MONOTONIC);
	size_t kept = 0;

	for (size_t i = 0; i < missed->count; i++)
		if (look_at(missed->list[i].pid, found) < 0 && now - missed->list[i].missed_at < RETRY_FOR)
			missed->list[kept++] = missed->list[i];
	missed->count = kept;

	for (pid_t pid = scanner->last_pid + 1; pid <= last_pid; pid++)
		if (look_at(pid, found) < 0 && missed->count < RETRIES_MAX &&
		    entries_add(missed, (struct entry){ .pid = pid, .missed_at = now }) < 0)
			return -ENOMEM;
	return 0;
}

static int read_last_pid(int fd)
{
	char text[16];
	int r = procfs_reread(fd, text, sizeof(text));

	return r < 0 ? r : (pid_t)strtol(text, nullptr, 10);
}

static int find_new(struct procfs_scanner *scanner, struct entries *found)
{
	if (scanner->last_pid_fd < 0)
		return find_by_listing(&scanner->listed, found);

	int last_pid = read_last_pid(scanner->last_pid_fd);

	if (last_pid < 0)
		return last_pid;

	bool jumped = last_pid < scanner->last_pid || last_pid - scanner->last_pid > NEW_PIDS_MAX;
	int r = jumped ? find_all(found) : find_up_to(scanner, last_pid, found);

	if (r < 0)
		return r;
	if (jumped)
		entries_clear(&scanner->missed);
	scanner->last_pid = last_pid;
	return 0;
}

int procfs_scan(struct procfs_scanner *scanner, procfs_visitor *visit, void *context)
{
	AUTO(entries_clear) struct entries found = {};
	int r = find_new(scanner, &found);

	visit_parents_first(&found, visit, context);
	return r;
}

int procfs_list(procfs_visitor *visit, void *context)
{
	AUTO(entries_clear) struct entries found = {};
	int r = find_all(&found);

	visit_parents_first(&found, visit, context);
	return r;
}

int procfs_scanner_new(struct procfs_scanner **ret_scanner)
{
	struct procfs_scanner *scanner = calloc(1, sizeof(*scanner));

	if (!scanner)
		return -ENOMEM;
	scanner->last_pid_fd = open("/proc/sys/kernel/ns_last_pid", O_RDONLY | O_CLOEXEC);
	scanner->last_pid = read_last_pid(scanner->last_pid_fd);
	if (scanner->last_pid < 0)
		drop_fd(&scanner->last_pid_fd);
	*ret_scanner = scanner;
	return 0;
}

void procfs_scanner_free(struct procfs_scanner *scanner)
{
	if (!scanner)
		return;
	drop_fd(&scanner->last_pid_fd);
	entries_clear(&scanner->missed);
	entries_clear(&scanner->listed);
	free(scanner);
}
