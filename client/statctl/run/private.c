#include "client/statctl/run/private.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define FOLDER_TEMPLATE "/statctl.XXXXXX"
#define SOCKET_NAME "/statd.sock"
#define SECRET_DIGITS 32
#define LISTEN_FD 3 /* where socket activation puts the first */
#define BACKLOG 512
#define DEVICES_INTERVAL "100ms" /* a driver call costs far more than a look at /proc */
#define STOP_SECONDS_MAX 2

struct programs {
	char statd[PATH_MAX], devices[PATH_MAX];
	const char *sample_interval, *growth_interval;
};

static int find_programs(struct programs *programs)
{
	AUTO(drop_memory) char *self = realpath("/proc/self/exe", nullptr);

	if (!self)
		return ctl_fail("cannot find statctl's own folder: %s", strerror(errno));

	const char *folder = dirname(self);

	snprintf(programs->statd, sizeof(programs->statd), "%s/statd", folder);
	snprintf(programs->devices, sizeof(programs->devices), "%s/statd-devices", folder);
	if (access(programs->statd, X_OK) < 0)
		return ctl_fail("cannot run %s: %s", programs->statd, strerror(errno));
	return EXIT_SUCCESS;
}

static bool anyone_can_enter(const char *folder)
{
	AUTO(drop_memory) char *copy = must(strdup(folder));
	struct stat status;

	for (char *path = copy; stat(path, &status) == 0 && status.st_mode & S_IXOTH; path = dirname(path))
		if (strcmp(path, "/") == 0)
			return true;
	return false;
}

/* A socket's path is short, and build systems' $TMPDIR often is not. A private one would shut out a job that changes
 * its user, but is all that some sandboxes offer. */
static int make_folder(struct sockaddr_un *ret_address)
{
	const char *tmpdir = getenv("TMPDIR");
	AUTO(drop_memory) char *wanted = tmpdir ? realpath(tmpdir, nullptr) : nullptr;
	const char *parent = wanted;
	char *path = ret_address->sun_path;

	if (!parent || strlen(parent) + sizeof(FOLDER_TEMPLATE "/") + SECRET_DIGITS > sizeof(ret_address->sun_path) ||
	    (!anyone_can_enter(parent) && access("/tmp", W_OK) == 0))
		parent = "/tmp";
	ret_address->sun_family = AF_UNIX;
	snprintf(path, sizeof(ret_address->sun_path), "%s" FOLDER_TEMPLATE, parent);
	if (!mkdtemp(path))
		return ctl_fail("cannot make a folder in %s: %s", parent, strerror(errno));
	memcpy(path + strlen(path), SOCKET_NAME, sizeof(SOCKET_NAME));
	return EXIT_SUCCESS;
}

/* The job may change its user, so knowing the socket's name is all that it takes to connect. Nobody else can list the
 * folder, and /proc/net/unix shows only the name that the socket was bound with. */
static int hide_socket(struct sockaddr_un *address)
{
	struct sockaddr_un bound = *address;
	uint64_t secret[2];

	if (getrandom(secret, sizeof(secret), 0) != sizeof(secret) || chmod(bound.sun_path, 0666) < 0)
		return -1;

	struct sockaddr_un hidden = bound;

	snprintf(strrchr(hidden.sun_path, '/') + 1, SECRET_DIGITS + 1, "%016" PRIx64 "%016" PRIx64, secret[0],
	         secret[1]);
	if (rename(bound.sun_path, hidden.sun_path) < 0)
		return -1;
	*address = hidden;
	return chmod(dirname(bound.sun_path), 0711);
}

static void remove_folder(struct sockaddr_un address)
{
	unlink(address.sun_path);
	rmdir(dirname(address.sun_path));
}

/* Returns 0 in the child, which dies with the caller. */
static pid_t fork_helper(void)
{
	pid_t parent = getpid(), pid = fork();
	sigset_t none;

	if (pid != 0)
		return pid;
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, nullptr);
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
		_exit(EXIT_FAILURE);
	return 0;
}

static pid_t start_statd(const struct programs *programs, int listener)
{
	pid_t pid = fork_helper();
	char number[16];

	if (pid != 0)
		return pid;
	snprintf(number, sizeof(number), "%d", getpid());
	setenv("LISTEN_PID", number, true);
	setenv("LISTEN_FDS", "1", true);
	if (dup2(listener, LISTEN_FD) >= 0 && fcntl(LISTEN_FD, F_SETFD, 0) == 0)
		execl(programs->statd, "statd", "--no-store", "--quiet", "--sample-interval", programs->sample_interval,
		      "--growth-interval", programs->growth_interval, nullptr);
	_exit(ctl_fail("cannot run %s: %s", programs->statd, strerror(errno)));
}

/* What it has to say about drivers is not for the job's stderr: the report gives each source's state. */
static pid_t start_devices(const struct programs *programs)
{
	pid_t pid = access(programs->devices, X_OK) == 0 ? fork_helper() : -1;

	if (pid != 0)
		return pid;
	dup2(STDOUT_FILENO, STDERR_FILENO);
	execl(programs->devices, "statd-devices", "--interval", DEVICES_INTERVAL, nullptr);
	_exit(EXIT_FAILURE);
}

/* Out of reach of the terminal, of signals to the job's group, and of a service manager that runs statctl. */
static void detach(const char *socket_path)
{
	static const char *const inherited[] = { "NOTIFY_SOCKET", "WATCHDOG_USEC", "LISTEN_FDNAMES", "JOURNAL_STREAM" };
	AUTO(drop_fd) int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	setsid();
	dup2(null, STDIN_FILENO);
	dup2(null, STDOUT_FILENO);
	for (size_t i = 0; i < LENGTH(inherited); i++)
		unsetenv(inherited[i]);
	/* Every user can read a command line. */
	setenv("STATD_SOCKET", socket_path, true);
}

/* Whatever is too slow is killed when the keeper exits. One that hangs in a driver may never die. */
static void reap_helpers(void)
{
	const struct timespec patience = { .tv_sec = STOP_SECONDS_MAX };
	sigset_t child_ended;
	pid_t reaped;

	sigemptyset(&child_ended);
	sigaddset(&child_ended, SIGCHLD);
	do
		reaped = waitpid(-1, nullptr, WNOHANG);
	while (reaped > 0 || (reaped == 0 && sigtimedwait(&child_ended, nullptr, &patience) > 0));
}

/* The keeper outlives statctl, even a killed one, just long enough to clean up. */
[[noreturn]] static void keep(const struct programs *programs, const struct sockaddr_un *address, int listener,
                              int lifeline)
{
	char nothing;

	detach(address->sun_path);
	prctl(PR_SET_CHILD_SUBREAPER, 1);

	const pid_t helpers[] = { start_statd(programs, listener), start_devices(programs) };

	close(listener);
	while (read(lifeline, &nothing, 1) < 0 && errno == EINTR)
		continue;
	remove_folder(*address);
	for (size_t i = 0; i < LENGTH(helpers); i++)
		if (helpers[i] > 0)
			kill(helpers[i], SIGTERM);
	reap_helpers();
	_exit(EXIT_SUCCESS);
}

static int start_keeper(struct private_daemon *daemon, const struct programs *programs)
{
	AUTO(drop_fd) int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	int lifeline[2];

	if (listener < 0 || bind(listener, (struct sockaddr *)&daemon->address, sizeof(daemon->address)) < 0 ||
	    listen(listener, BACKLOG) < 0 || hide_socket(&daemon->address) < 0 || pipe2(lifeline, O_CLOEXEC) < 0)
		return ctl_fail("cannot listen on %s: %s", daemon->address.sun_path, strerror(errno));

	AUTO(drop_fd) int keeper_end = lifeline[0];
	AUTO(drop_fd) int our_end = lifeline[1];

	/* A fork with no exit signal, which plain waits pass over: they can then tell when the job is gone. */
	pid_t keeper = (pid_t)syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L);

	if (keeper < 0)
		return ctl_fail("cannot start a daemon: %s", strerror(errno));
	if (keeper == 0) {
		drop_fd(&our_end);
		keep(programs, &daemon->address, listener, keeper_end);
	}
	daemon->keeper = keeper;
	daemon->lifeline = take_fd(&our_end);
	return EXIT_SUCCESS;
}

int private_daemon_start(struct private_daemon *daemon, const char *sample_interval, const char *growth_interval)
{
	struct programs programs = { .sample_interval = sample_interval, .growth_interval = growth_interval };

	if (find_programs(&programs) != EXIT_SUCCESS || make_folder(&daemon->address) != EXIT_SUCCESS)
		return EXIT_FAILURE;

	int status = start_keeper(daemon, &programs);

	if (status != EXIT_SUCCESS)
		remove_folder(daemon->address);
	return status;
}

void private_daemon_stop(struct private_daemon *daemon)
{
	if (!daemon->keeper)
		return;
	close(daemon->lifeline);
	waitpid(daemon->keeper, nullptr, __WCLONE);
	daemon->keeper = 0;
}
