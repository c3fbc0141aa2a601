/* statd-devices: tells statd how much accelerator memory each process holds. A sick driver can hang or crash its
 * caller, so each source is read in a process of its own, and this one only keeps those running. */
#include <errno.h>
#include <getopt.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "client/devices/source.h"
#include "proto/address.h"
#include "proto/limits.h"
#include "proto/text.h"
#include "proto/units.h"

#define EXIT_USAGE 2
#define INTERVAL_MIN MILLISECOND
#define INTERVAL_MAX (3600 * SECOND)
/* A driver may be loaded after we start, so a missing one is looked for again, ever more rarely. */
#define PAUSE_MAX (60 * SECOND)

static const char usage[] = "Usage: statd-devices [OPTION]...\n"
			    "Tell statd how much Ascend and NVIDIA device memory each process holds.\n"
			    "Run it as root or as the daemon's user.\n"
			    "\n"
			    "  --socket PATH      the daemon's socket ($STATD_SOCKET, or " SYSTEM_SOCKET ")\n"
			    "  --driver-root DIR  where the Ascend driver's svm folder is (/proc)\n"
			    "  --interval TIME    between samples, such as 500ms (1s)\n"
			    "  --help, --version\n";

struct worker {
	const struct source *source;
	pid_t pid; /* 0 while it waits for its next start */
	uint64_t start_at, pause;
};

[[noreturn]] static void refuse(const char *problem, const char *argument)
{
	char shown[256];

	fprintf(stderr, "statd-devices: %s '%s'; try --help\n", problem, text_escape(shown, sizeof(shown), argument));
	exit(EXIT_USAGE);
}

static struct options parse_options(int argc, char **argv)
{
	static const struct option known[] = {
		{ "socket", required_argument, nullptr, 's' },   { "driver-root", required_argument, nullptr, 'd' },
		{ "interval", required_argument, nullptr, 'i' }, { "help", no_argument, nullptr, 'h' },
		{ "version", no_argument, nullptr, 'v' },        {},
	};
	struct options options = { .driver_root = "/proc", .interval = SECOND };
	struct sockaddr_un address;

	for (int option, at = 1; (option = getopt_long(argc, argv, "+:h", known, nullptr)) >= 0; at = optind) {
		switch (option) {
		case 's':
			if (address_from_path(optarg, &address) < 0)
				refuse("a socket's path cannot be as long as", optarg);
			options.socket = optarg;
			break;
		case 'd':
			options.driver_root = optarg;
			break;
		case 'i':
			if (duration_parse(optarg, &options.interval) < 0 || options.interval < INTERVAL_MIN ||
			    options.interval > INTERVAL_MAX)
				refuse("--interval takes a duration from 1ms to 1h, not", optarg);
			break;
		case 'h':
			exit(fputs(usage, stdout) < 0);
		case 'v':
			exit(puts("statd-devices " STATD_RELEASE) < 0);
		default:
			refuse(option == ':' ? "a value must follow" : "unknown option", argv[at]);
		}
	}
	if (optind < argc)
		refuse("unexpected argument", argv[optind]);
	return options;
}

static void worker_postpone(struct worker *worker)
{
	worker->pid = 0;
	worker->start_at = clock_ns(CLOCK_MONOTONIC) + worker->pause;
	worker->pause = least(2 * worker->pause, PAUSE_MAX);
}

static void worker_start(struct worker *worker, const struct options *options)
{
	pid_t parent = getpid();

	worker->pid = fork();
	if (worker->pid < 0) {
		fprintf(stderr, "statd-devices: %s: cannot start a reader: %s\n", worker->source->name,
		        strerror(errno));
		worker_postpone(worker);
	}
	if (getpid() == parent)
		return;
	/* It ends with us, however we end, and we never wait for one that hangs. */
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent)
		report_source(worker->source, options);
	_exit(EXIT_SUCCESS);
}

/* Returns how long the worker can be left alone. */
static uint64_t worker_tend(struct worker *worker, const struct options *options)
{
	int status;

	if (worker->pid && waitpid(worker->pid, &status, WNOHANG) > 0) {
		if (WIFSIGNALED(status))
			fprintf(stderr, "statd-devices: %s: the reader died (%s) and will be started again\n",
			        worker->source->name, strsignal(WTERMSIG(status)));
		worker_postpone(worker);
	}

	uint64_t now = clock_ns(CLOCK_MONOTONIC);

	if (!worker->pid && now >= worker->start_at)
		worker_start(worker, options);
	return worker->pid ? INTERVAL_MAX : worker->start_at - now;
}

int main(int argc, char **argv)
{
	struct options options = parse_options(argc, argv);
	struct worker workers[] = {
		{ .source = &svm_source, .pause = options.interval },
		{ .source = &nvml_source, .pause = options.interval },
	};
	sigset_t signals;

	signal(SIGCHLD, SIG_DFL);
	signal(SIGPIPE, SIG_IGN);
	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, nullptr);

	for (int got = 0; got != SIGINT && got != SIGTERM;) {
		uint64_t calm = INTERVAL_MAX;

		for (size_t i = 0; i < LENGTH(workers); i++)
			calm = least(calm, worker_tend(&workers[i], &options));

		struct timespec timeout = timespec_of(calm);

		got = sigtimedwait(&signals, nullptr, &timeout);
	}
	return EXIT_SUCCESS;
}
