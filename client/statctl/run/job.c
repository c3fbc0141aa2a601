#include "client/statctl/run/job.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127
#define EXIT_SIGNALED 128
#define PATIENCE_SECONDS 2 /* signals wait while a call does */

void job_prepare(struct job *job)
{
	static const int signals[] = { SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM };

	sigemptyset(&job->taken);
	for (size_t i = 0; i < LENGTH(signals); i++)
		sigaddset(&job->taken, signals[i]);

	/* A closed stderr or a limit on file size must not cost the job its exit status. */
	sigset_t blocked = job->taken;

	sigaddset(&blocked, SIGPIPE);
	sigaddset(&blocked, SIGXFSZ);
	sigprocmask(SIG_BLOCK, &blocked, &job->original_mask);
	/* While SIGCHLD is ignored, the kernel reaps children and their status is lost. */
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL }, &job->original_child_action);
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	job->rpc.patience = PATIENCE_SECONDS;
}

/* The daemon may restart during a long job. The job goes on whatever the answer: the daemon need not know an orphan,
 * and its absence shows when the report is due. */
static bool tell_daemon(struct job *job, const char *method, json_t *params)
{
	AUTO(drop_json) json_t *owned = params;
	int r = rpc_reconnect(&job->rpc, job->socket_path);

	if (r == 0)
		r = rpc_call(&job->rpc, method, json_incref(owned), nullptr);
	job->daemon_is_silent = r == -ETIMEDOUT;
	return r == 0;
}

/* The program may be over before the next sample. If the daemon is away at its start, there is still its zombie. */
static void announce(struct job *job)
{
	if (!job->announced)
		job->announced = tell_daemon(job, "track", json_pack("{s:i}", "pid", job->pid));
}

[[noreturn]] static void become(const struct job *job, char **argv, int error_pipe)
{
	sigaction(SIGCHLD, &job->original_child_action, nullptr);
	sigprocmask(SIG_SETMASK, &job->original_mask, nullptr);
	execvp(argv[0], argv);

	int error = errno;

	_exit(write(error_pipe, &error, sizeof(error)) == sizeof(error) ? EXIT_FAILURE : EXIT_CANNOT_RUN);
}

/* Takes the signals that have come, and returns one that would have ended us; else 0. */
static int take_pending(const struct job *job)
{
	struct sigaction action;
	int fatal = 0;

	for (int signal; (signal = sigtimedwait(&job->taken, nullptr, &(struct timespec){})) > 0;)
		if (signal != SIGCHLD && !sigismember(&job->original_mask, signal) &&
		    sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_DFL)
			fatal = signal;
	return fatal;
}

int job_start(struct job *job, char **argv)
{
	int ends[2], error, signal = take_pending(job);

	if (signal)
		return EXIT_SIGNALED + signal;
	if (setenv("STATD_SOCKET", job->socket_path, true) < 0 || pipe2(ends, O_CLOEXEC) < 0)
		return ctl_fail("cannot start %s: %s", argv[0], strerror(errno));

	AUTO(drop_fd) int reader = ends[0];
	AUTO(drop_fd) int writer = ends[1];

	/* A peak RSS lasts across exec. After vfork or posix_spawn it would be ours; after fork it is a few pages. */
	job->began = clock_ns(CLOCK_MONOTONIC);
	job->pid = fork();
	if (job->pid < 0)
		return ctl_fail("cannot start %s: %s", argv[0], strerror(errno));
	if (job->pid == 0)
		become(job, argv, writer);
	drop_fd(&writer);

	if (TEMP_FAILURE_RETRY(read(reader, &error, sizeof(error))) == sizeof(error)) {
		waitpid(job->pid, nullptr, 0);
		ctl_note("cannot run %s: %s", argv[0], strerror(error));
		return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
	}
	announce(job);
	return EXIT_SUCCESS;
}

/* Every process faults a page in, so its parent's count of children's faults tells whether it waited for any. */
static bool reaped_no_child(pid_t zombie)
{
	char path[32], line[1024] = "";

	snprintf(path, sizeof(path), "/proc/%d/stat", zombie);

	AUTO(drop_fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
	const char *after_name = read(fd, line, sizeof(line) - 1) > 0 ? strrchr(line, ')') : nullptr;
	char child_faults[2];

	return after_name && sscanf(after_name, ") %*s %*s %*s %*s %*s %*s %*s %*s %1s", child_faults) == 1 &&
	       child_faults[0] == '0';
}

static int wait_status_of(const siginfo_t *child)
{
	if (child->si_code == CLD_EXITED)
		return W_EXITCODE(child->si_status, 0);
	return child->si_status | (child->si_code == CLD_DUMPED ? WCOREFLAG : 0);
}

/* The kernel's peak is the largest of the process, the children that it waited for, and the parent that it was a
 * copy of before exec. It always counts for the job, and for the process only where it can be nobody else's. */
static void note_end(struct job *job, const siginfo_t *child, uint64_t peak_rss)
{
	bool is_program = !job->ended && child->si_pid == job->pid;
	bool own_peak = is_program && reaped_no_child(child->si_pid);

	if (is_program) {
		job->ended = true;
		job->wait_status = wait_status_of(child);
		job->elapsed = clock_ns(CLOCK_MONOTONIC) - job->began;
		announce(job);
	}
	job->peak_rss = greatest(job->peak_rss, peak_rss);
	if (is_program || !job->daemon_is_silent)
		tell_daemon(job, "ended",
		            json_pack("{s:i,s:i,s:o*}", "pid", child->si_pid, "wait_status", wait_status_of(child),
		                      "peak_rss", own_peak ? json_integer((json_int_t)peak_rss) : nullptr));
}

/* Returns whether any child is left. The daemon hears of each while its pid cannot yet be reused. */
static bool reap(struct job *job)
{
	for (;;) {
		siginfo_t child = {};
		struct rusage usage = {};

		/* glibc's waitid() gives no usage. */
		if (syscall(SYS_waitid, P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT, &usage) < 0)
			return false;
		if (!child.si_pid)
			return true;
		note_end(job, &child, (uint64_t)usage.ru_maxrss * KIB);
		waitpid(child.si_pid, nullptr, 0);
	}
}

/* A terminal signals its whole foreground group, and a second Ctrl-C means more than the first to many programs.
 * Only a hang-up goes to the session's leader alone. */
static bool program_got_it(const struct job *job, const siginfo_t *signal)
{
	if (signal->si_code != SI_KERNEL || getpgid(job->pid) != getpgrp())
		return false;
	return signal->si_signo == SIGINT || signal->si_signo == SIGQUIT ||
	       (signal->si_signo == SIGHUP && getsid(0) != getpid());
}

static void await_stragglers(struct job *job, uint64_t deadline)
{
	for (uint64_t now; reap(job) && (now = clock_ns(CLOCK_MONOTONIC)) < deadline;) {
		struct timespec left = { (time_t)((deadline - now) / SECOND), (long)((deadline - now) % SECOND) };
		int signal = sigtimedwait(&job->taken, nullptr, &left);

		if (signal > 0 && signal != SIGCHLD)
			deadline = now;
	}
}

/* A long report or a silent daemon must not hold the terminal. A Ctrl-C that has come already was for the program. */
static void allow_interrupt(const struct job *job)
{
	sigset_t interrupt;

	sigemptyset(&interrupt);
	sigaddset(&interrupt, SIGINT);
	take_pending(job);
	sigprocmask(SIG_UNBLOCK, &interrupt, nullptr);
}

void job_wait(struct job *job, uint64_t linger)
{
	while (reap(job) && !job->ended) {
		siginfo_t signal;

		if (sigwaitinfo(&job->taken, &signal) > 0 && signal.si_signo != SIGCHLD &&
		    !program_got_it(job, &signal))
			kill(job->pid, signal.si_signo);
	}
	await_stragglers(job, clock_ns(CLOCK_MONOTONIC) + linger);
	allow_interrupt(job);
}

int job_status(const struct job *job)
{
	return WIFSIGNALED(job->wait_status) ? EXIT_SIGNALED + WTERMSIG(job->wait_status)
	                                     : WEXITSTATUS(job->wait_status);
}
