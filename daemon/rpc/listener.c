#include "daemon/rpc/listener.h"

#include <errno.h>
#include <grp.h>
#include <sys/stat.h>

#include "daemon/log.h"
#include "proto/address.h"

/* Each waiting client may have a descriptor in flight, and a user has only about a thousand of those. */
#define BACKLOG 512
#define PAUSE (100 * MILLISECOND)
#define READERS_GROUP "statd"

static int remove_stale(const struct sockaddr_un *address)
{
	AUTO(drop_fd) int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	const char *path = address->sun_path;
	struct stat status;

	if (lstat(path, &status) < 0)
		return 0;
	if (!S_ISSOCK(status.st_mode))
		return log_failure(-EEXIST, "cannot listen on %s: it exists, and is no socket", path);
	if (connect(probe, (const struct sockaddr *)address, sizeof(*address)) == 0 || errno == EAGAIN)
		return log_failure(-EADDRINUSE, "another statd is already listening on %s", path);
	if (errno != ECONNREFUSED || unlink(path) < 0)
		return log_failure(-errno, "cannot replace the socket %s: %m", path);
	return 0;
}

int listener_open(struct listener *listener, int fd, const struct sockaddr_un *address)
{
	*listener = (struct listener){ .fd = fd };
	if (fd >= 0)
		return evutil_make_socket_nonblocking(fd) < 0 ? log_failure(-errno, "cannot use the socket: %m") : 0;

	int r = remove_stale(address);

	if (r < 0)
		return r;

	/* Anyone may connect. What they may then do goes by their credentials. */
	mode_t mask = umask(0111);

	listener->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	listener->bound =
		listener->fd >= 0 && bind(listener->fd, (const struct sockaddr *)address, sizeof(*address)) == 0;
	umask(mask);
	if (!listener->bound || listen(listener->fd, BACKLOG) < 0)
		return log_failure(-errno, "cannot listen on %s: %m%s", address->sun_path,
		                   geteuid() && strcmp(address->sun_path, SYSTEM_SOCKET) == 0
		                           ? "; set XDG_RUNTIME_DIR or give --socket"
		                           : "");
	return 0;
}

static void listener_accept(struct listener *listener)
{
	for (unsigned count = 0; count <= BACKLOG; count++) {
		int fd = accept4(listener->fd, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);

		if (fd >= 0) {
			peer_accept(&listener->peers, fd);
		} else if (errno == EAGAIN) {
			return;
		} else if (errno != ECONNABORTED && errno != EINTR) {
			int error = errno;

			if (log_due(&listener->failure_logged))
				log_line(LOG_ERR, "cannot accept connections for now: %s%s", strerror(error),
				         error == EMFILE ? "; raise the limit on descriptors" : "");
			event_del(listener->event);
			timer_set(listener->pause, PAUSE);
			return;
		}
	}
}

static void listener_resume(struct listener *listener)
{
	event_add(listener->event, nullptr);
}

EVENT_HANDLER(on_connection, listener_accept)
EVENT_HANDLER(on_pause_over, listener_resume)

int listener_start(struct listener *listener, struct manager *manager)
{
	const struct group *readers = getgrnam(READERS_GROUP);

	listener->peers = (struct peers){
		.manager = manager,
		.readers = readers ? readers->gr_gid : (gid_t)-1,
		.change.model = &manager->model,
	};
	listener->event = event_new(manager->base, listener->fd, EV_READ | EV_PERSIST, on_connection, listener);
	listener->pause = evtimer_new(manager->base, on_pause_over, listener);
	if (!listener->event || !listener->pause || event_add(listener->event, nullptr) < 0)
		return log_failure(-ENOMEM, "cannot watch the socket");
	return 0;
}

void listener_stop(struct listener *listener)
{
	/* A socket that systemd holds keeps them for the next daemon. */
	if (listener->bound)
		listener_accept(listener);
	event_drop(&listener->event);
	event_drop(&listener->pause);
}

void listener_close(struct listener *listener, const struct sockaddr_un *address)
{
	event_drop(&listener->event);
	event_drop(&listener->pause);
	peers_free(&listener->peers);
	if (listener->bound)
		unlink(address->sun_path);
	drop_fd(&listener->fd);
}
