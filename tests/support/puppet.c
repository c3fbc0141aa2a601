#include "tests/support/puppet.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

struct order {
	enum {
		HOLD,
		SPIKE,
		RENAME,
		END_MAIN_THREAD,
		EXEC_SLEEP,
		EXIT
	} kind;
	size_t number;
	char name[32];
};

static void touch(size_t bytes, bool keep)
{
	void *memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	if (memory == MAP_FAILED)
		_exit(EXIT_FAILURE);
	if (!keep)
		munmap(memory, bytes);
}

/* It starts by answering the order that started it. */
static void *obey(void *argument)
{
	int fd = (int)(intptr_t)argument;
	struct order order;
	pthread_t heir;

	while (write(fd, "", 1) == 1 && read(fd, &order, sizeof(order)) == sizeof(order)) {
		if (order.kind == HOLD || order.kind == SPIKE)
			touch(order.number, order.kind == HOLD);
		if (order.kind == RENAME)
			prctl(PR_SET_NAME, order.name);
		if (order.kind == END_MAIN_THREAD && pthread_create(&heir, nullptr, obey, argument) == 0)
			syscall(SYS_exit, 0);
		if (order.kind == EXEC_SLEEP)
			execlp("sleep", "sleep", "120", nullptr);
		if (order.kind == EXIT)
			_exit((int)order.number);
	}
	_exit(EXIT_FAILURE);
}

static void await(struct puppet puppet, bool answer)
{
	char done;

	ck_assert_int_eq(read(puppet.fd, &done, 1), answer);
}

static void give(struct puppet puppet, const struct order *order)
{
	ck_assert_int_eq(write(puppet.fd, order, sizeof(*order)), sizeof(*order));
	await(puppet, order->kind != EXEC_SLEEP && order->kind != EXIT);
}

struct puppet puppet_start(void)
{
	int ends[2];

	ck_assert_int_eq(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends), 0);

	struct puppet puppet = { .pid = child_start(), .fd = ends[0] };

	if (puppet.pid == 0) {
		close(ends[0]);
		obey((void *)(intptr_t)ends[1]);
	}
	close(ends[1]);
	await(puppet, true);
	return puppet;
}

void puppet_hold(struct puppet puppet, size_t bytes)
{
	give(puppet, &(struct order){ .kind = HOLD, .number = bytes });
}

void puppet_spike(struct puppet puppet, size_t bytes)
{
	give(puppet, &(struct order){ .kind = SPIKE, .number = bytes });
}

void puppet_rename(struct puppet puppet, const char *name)
{
	struct order order = { .kind = RENAME };

	snprintf(order.name, sizeof(order.name), "%s", name);
	give(puppet, &order);
}

void puppet_end_main_thread(struct puppet puppet)
{
	give(puppet, &(struct order){ .kind = END_MAIN_THREAD });
	WAIT_UNTIL(strstr(file_read(format("/proc/%d/stat", puppet.pid)), ") Z "));
}

void puppet_exec_sleep(struct puppet puppet)
{
	give(puppet, &(struct order){ .kind = EXEC_SLEEP });
}

static void await_zombie(struct puppet puppet)
{
	siginfo_t info;

	ck_assert_int_eq(waitid(P_PID, (id_t)puppet.pid, &info, WEXITED | WNOWAIT), 0);
	close(puppet.fd);
}

void puppet_exit(struct puppet puppet, int status)
{
	give(puppet, &(struct order){ .kind = EXIT, .number = (size_t)status });
	await_zombie(puppet);
}

void puppet_kill(struct puppet puppet, int signal)
{
	ck_assert_int_eq(kill(puppet.pid, signal), 0);
	await_zombie(puppet);
}

void drop_root(void)
{
	if (geteuid() != 0)
		return;
	ck_assert(chown(".", NOBODY, NOBODY) == 0 && setgid(NOBODY) == 0 && setuid(NOBODY) == 0);
	prctl(PR_SET_DUMPABLE, 1);
}

void file_replace(const char *path, const char *text)
{
	for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/'))
		mkdir(format("%.*s", (int)(slash - path), path), 0755);
	file_write("next", text);
	ck_assert_int_eq(rename("next", path), 0);
}

char *driver_file(const char *driver, pid_t pid)
{
	return format("drivers/%s/task/%d/summary", driver, pid);
}

char *xsmem_text(const char *rows)
{
	return format("task pid 4242 pool cnt 2\npool id(name): alloc_size real_size peak_size\n%ssummary: 1 2\n",
	              rows);
}

struct puppet puppet_tracked(void)
{
	struct puppet puppet = puppet_start();

	ask("track", "{'pid':%d}", puppet.pid);
	return puppet;
}

json_t *figures_of(struct puppet puppet, const char *kind)
{
	return at(process_of(puppet.pid), format("memory/%s", kind));
}

json_t *await_state(struct puppet puppet, const char *kind, const char *state)
{
	json_t *memory;

	WAIT_UNTIL(strcmp(string_at(memory = figures_of(puppet, kind), "state"), state) == 0);
	return memory;
}

json_t *await_now(struct puppet puppet, const char *kind, int64_t bytes)
{
	json_t *memory;

	WAIT_UNTIL(integer_at(memory = await_state(puppet, kind, "ok"), "now") == bytes);
	return memory;
}
