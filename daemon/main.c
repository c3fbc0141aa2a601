/* statd: options, start-up, the loop, and an orderly end. */
#include <errno.h>
#include <libgen.h>
#include <malloc.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#include "daemon/http/server.h"
#include "daemon/input/fdstore.h"
#include "daemon/input/sampler.h"
#include "daemon/log.h"
#include "daemon/rpc/listener.h"

#define DRAIN_TIME (2 * SECOND)

struct daemon {
	struct manager manager;
	struct heirlooms heirlooms;
	struct listener listener;
	struct server server;
	struct event *signals[3], *watchdog;
	bool stopping;
};

static void prepare_process(void)
{
	struct rlimit files;

	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	signal(SIGHUP, SIG_IGN);
	mallopt(M_ARENA_MAX, 1);
	if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
	parser_init();
}

/* Like mkdir -p. Whoever then uses the folder reports a failure. */
static void make_folders(const char *path, mode_t mode)
{
	char partial[PATH_MAX];

	for (size_t end = 1; end <= strlen(path); end++) {
		if (path[end] && path[end] != '/')
			continue;
		memcpy(partial, path, end);
		partial[end] = '\0';
		mkdir(partial, path[end] ? 0755 : mode);
	}
}

static void feed_watchdog(void *)
{
	sd_notify(false, "WATCHDOG=1");
}

static void on_signal(evutil_socket_t number, short, void *context)
{
	struct daemon *daemon = context;

	if (number == SIGCONT)
		sampler_time_period(daemon->manager.sampler);
	else
		daemon->stopping = true;
}

EVENT_HANDLER(on_watchdog, feed_watchdog)

static int add_events(struct daemon *daemon)
{
	static const int signals[] = { SIGTERM, SIGINT, SIGCONT };
	struct event_base *base = daemon->manager.base;
	uint64_t us;

	for (size_t i = 0; i < LENGTH(signals); i++) {
		daemon->signals[i] = evsignal_new(base, signals[i], on_signal, daemon);
		if (!daemon->signals[i] || event_add(daemon->signals[i], nullptr) < 0)
			return -ENOMEM;
	}
	if (sd_watchdog_enabled(false, &us) <= 0)
		return 0;
	daemon->watchdog = event_new(base, -1, EV_PERSIST, on_watchdog, nullptr);
	if (!daemon->watchdog)
		return -ENOMEM;
	timer_set(daemon->watchdog, us * MICROSECOND / 2);
	return 0;
}

/* As with the Unix socket, what systemd passes goes before the option. */
static int open_metrics(struct daemon *daemon)
{
	struct manager *manager = &daemon->manager;
	const struct options *options = &manager->options;
	int r = 0;

	for (int fd = SD_LISTEN_FDS_START; fd < SD_LISTEN_FDS_START + daemon->heirlooms.count && r == 0; fd++)
		if (heirloom_is_for_metrics(fd))
			r = server_adopt(&daemon->server, manager, fd);
	if (r < 0 || daemon->server.http || !options->metrics_port[0])
		return r;
	return server_listen(&daemon->server, manager, options->metrics_host, options->metrics_port);
}

static int daemon_start(struct daemon *daemon)
{
	struct manager *manager = &daemon->manager;
	struct sockaddr_un folder = manager->options.socket;
	int r = heirlooms_receive(&daemon->heirlooms);

	if (r < 0)
		return log_failure(r, "cannot take the descriptors that were passed: %s", strerror(-r));
	umask(022);
	if (daemon->heirlooms.listener < 0)
		make_folders(dirname(folder.sun_path), 0755);
	make_folders(manager->options.state_dir, 0700);
	umask(077);
	r = listener_open(&daemon->listener, daemon->heirlooms.listener, &manager->options.socket);
	if (r == 0)
		r = manager_open(manager);
	if (r == 0)
		r = open_metrics(daemon);
	if (r < 0)
		return r;
	r = sampler_new(manager);
	if (r == 0)
		r = fdstore_restore(manager, &daemon->heirlooms);
	if (r == 0)
		r = add_events(daemon);
	if (r < 0)
		return log_failure(r, "cannot start: %s", strerror(-r));
	return listener_start(&daemon->listener, manager);
}

static void daemon_run(struct daemon *daemon)
{
	struct manager *manager = &daemon->manager;
	const char *store = store_path(manager->store);

	manager_commit(manager);
	if (daemon->listener.bound)
		log_line(LOG_INFO, "version " STATD_RELEASE " is listening on %s, with %s%s",
		         manager->options.socket.sun_path, store ? "its store in " : "no store", store ? store : "");
	sd_notify(false, manager->failing ? "READY=1" : "READY=1\nSTATUS=Ready");
	while (!daemon->stopping)
		manager_turn(manager);

	/* What clients have sent by now still counts. */
	uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + DRAIN_TIME;
	struct barrier barrier = {};

	sd_notify(false, "STOPPING=1\nSTATUS=Stopping");
	listener_stop(&daemon->listener);
	while (!barrier_passed(&barrier, &manager->arrears, (struct reach){ .everyone = true }) && !past(deadline)) {
		timer_set(manager->flush, 0);
		manager_turn(manager);
	}
}

static void daemon_close(struct daemon *daemon)
{
	server_close(&daemon->server);
	listener_close(&daemon->listener, &daemon->manager.options.socket);
	sampler_free(daemon->manager.sampler);
	for (size_t i = 0; i < LENGTH(daemon->signals); i++)
		event_drop(&daemon->signals[i]);
	event_drop(&daemon->watchdog);
	manager_close(&daemon->manager);
	heirlooms_free(&daemon->heirlooms);
}

int main(int argc, char **argv)
{
	static struct daemon daemon = { .listener.fd = -1 };
	int r = options_parse(argc, argv, &daemon.manager.options);

	if (r != 0)
		return r < 0 ? 2 : EXIT_SUCCESS;
	log_open(daemon.manager.options.quiet);
	prepare_process();
	r = daemon_start(&daemon);
	if (r == 0)
		daemon_run(&daemon);
	daemon_close(&daemon);
	return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
