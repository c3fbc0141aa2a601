#include "tests/support/worker.h"

#include <glob.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "proto/address.h"

#define DESCRIPTORS_MAX 253

pid_t child_start(void)
{
	pid_t child = fork();

	if (child) {
		ck_assert_int_gt(child, 0);
		return child;
	}
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	setrlimit(RLIMIT_CORE, &(struct rlimit){});
	for (int number = 1; number < NSIG; number++)
		signal(number, SIG_DFL);
	return 0;
}

void process_pause(pid_t child)
{
	ck_assert(kill(child, SIGSTOP) == 0 && waitpid(child, nullptr, WUNTRACED) == child);
}

static void exit_as_told(int, siginfo_t *order, void *)
{
	_exit(order->si_value.sival_int);
}

[[noreturn]] static void worker_run(int fd, int ready)
{
	struct sockaddr_un address;

	sigaction(SIGUSR1, &(struct sigaction){ .sa_sigaction = exit_as_told, .sa_flags = SA_SIGINFO }, nullptr);
	if (address_from_path(getenv("STATD_SOCKET"), &address) < 0 ||
	    connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0 || write(ready, "", 1) < 0)
		_exit(127);
	closefrom(STDERR_FILENO + 1);
	for (;;)
		pause();
}

struct worker worker_start(const char *app)
{
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), ready[2];
	char byte;

	ck_assert(fd >= 0 && pipe(ready) == 0);

	struct worker worker = { child_start(), { fd, fdopen(fd, "r") } };

	if (worker.pid == 0)
		worker_run(fd, ready[1]);
	close(ready[1]);
	ck_assert_msg(read(ready[0], &byte, 1) == 1, "the worker could not connect");
	close(ready[0]);
	if (app)
		call(worker.connection, "hello", "{'version':1,'app':'%s'}", app);
	return worker;
}

/* Older kernels give a status only to the parent, which passes it on. The process may not be a tracked one. */
static void worker_reap(struct worker worker, int wait_status)
{
	struct connection connection = connection_open();
	siginfo_t ending;

	ck_assert_int_eq(waitid(P_PID, (id_t)worker.pid, &ending, WEXITED | WNOWAIT), 0);
	send_raw(connection, format("{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"ended\","
	                            "\"params\":{\"pid\":%d,\"wait_status\":%d}}\n",
	                            worker.pid, wait_status));
	ck_assert_ptr_nonnull(receive(connection));
	connection_close(connection);
	child_wait(worker.pid);
	connection_close(worker.connection);
}

void worker_exit(struct worker worker, uint8_t status)
{
	ck_assert_int_eq(sigqueue(worker.pid, SIGUSR1, (union sigval){ .sival_int = status }), 0);
	worker_reap(worker, W_EXITCODE(status, 0));
}

void worker_kill(struct worker worker, int signal)
{
	ck_assert_int_eq(kill(worker.pid, signal), 0);
	worker_reap(worker, W_EXITCODE(0, signal));
}

json_t *process_of(pid_t pid)
{
	return at(ask("dump", "{'pid':%d,'all':true,'detail':true,'parts':['processes']}", pid), "processes/0");
}

json_t *process_ended(pid_t pid)
{
	WAIT_UNTIL(strcmp(string_at(process_of(pid), "state"), "running") != 0);
	return process_of(pid);
}

json_t *findings_of(const char *kind)
{
	json_t *findings = at(ask("dump", "{'parts':['findings']}"), "findings");

	ck_assert(json_is_array(findings));
	for (size_t i = json_array_size(findings); i-- > 0;)
		if (strcmp(string_at(json_array_get(findings, i), "kind"), kind) != 0)
			json_array_remove(findings, i);
	return findings;
}

void send_descriptors(struct connection connection, const char *text, const int *fds, size_t count)
{
	alignas(struct cmsghdr) char control[CMSG_SPACE(DESCRIPTORS_MAX * sizeof(int))] = {};
	struct msghdr message = {
		.msg_iov = &(struct iovec){ (char *)text, strlen(text) },
		.msg_iovlen = 1,
		.msg_control = control,
		.msg_controllen = CMSG_SPACE(count * sizeof(int)),
	};
	struct cmsghdr *header = (struct cmsghdr *)(void *)control;

	ck_assert_uint_le(count, DESCRIPTORS_MAX);
	header->cmsg_len = CMSG_LEN(count * sizeof(int));
	header->cmsg_level = SOL_SOCKET;
	header->cmsg_type = SCM_RIGHTS;
	memcpy(CMSG_DATA(header), fds, count * sizeof(int));
	ck_assert_int_eq(sendmsg(connection.fd, &message, MSG_NOSIGNAL), (ssize_t)strlen(text));
}

size_t descriptors_of(pid_t pid)
{
	glob_t found;

	ck_assert_int_eq(glob(format("/proc/%d/fd/*", pid), GLOB_NOSORT, nullptr, &found), 0);

	size_t count = found.gl_pathc;

	globfree(&found);
	return count;
}

uint64_t memory_of(pid_t pid, const char *field)
{
	const char *line = strstr(file_read(format("/proc/%d/status", pid)), format("\n%s:", field));

	ck_assert_ptr_nonnull(line);
	return strtoull(strchr(line, ':') + 1, nullptr, 10) * KIB;
}
