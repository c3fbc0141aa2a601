#include "daemon/http/server.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/listener.h>
#include <netdb.h>

#include "daemon/log.h"

#define BACKLOG 128
#define PAUSE_US 100000

static void on_pause_over(evutil_socket_t, short, void *listener)
{
	evconnlistener_enable(listener);
}

static void listener_pause(struct evconnlistener *listener, suseconds_t us)
{
	if (event_base_once(evconnlistener_get_base(listener), -1, EV_TIMEOUT, on_pause_over, listener,
	                    &(struct timeval){ .tv_usec = us }) == 0)
		evconnlistener_disable(listener);
}

static void on_accept_failed(struct evconnlistener *listener, void *)
{
	static uint64_t logged;
	int error = errno;

	if (log_due(&logged))
		log_line(LOG_ERR, "cannot accept scrapes for now: %s", strerror(error));
	listener_pause(listener, PAUSE_US);
}

static void end_accepting(struct evhttp_bound_socket *socket, void *)
{
	listener_pause(evhttp_bound_socket_get_listener(socket), 0);
}

static struct bufferevent *on_connection(struct event_base *, void *context)
{
	struct server *server = context;
	const struct visit *visit = visit_new(server);

	/* A listener would accept for as long as clients keep coming. This leaves it one a turn. */
	evhttp_foreach_bound_socket(server->http, end_accepting, nullptr);
	return visit ? visit->stream : nullptr;
}

static void on_request(struct evhttp_request *request, void *server)
{
	const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
	struct evkeyvalq *headers = evhttp_request_get_output_headers(request);

	if (!path || (strcmp(path, "/metrics") != 0 && strcmp(path, "/metrics/") != 0)) {
		evhttp_send_error(request, HTTP_NOTFOUND, "Not Found: statd serves only /metrics");
		return;
	}
	/* Asked to keep an HTTP/1.0 connection alive, evhttp would say that the body is empty. */
	while (evhttp_remove_header(evhttp_request_get_input_headers(request), "Connection") == 0)
		continue;
	evhttp_add_header(headers, "Connection", "close");
	evhttp_add_header(headers, "Content-Type", "text/plain; version=0.0.4; charset=utf-8");
	visit_answer(server, request);
}

static int server_start(struct server *server, struct manager *manager)
{
	if (server->http)
		return 0;
	server->manager = manager;
	server->http = evhttp_new(manager->base);
	if (!server->http)
		return -ENOMEM;
	evhttp_set_allowed_methods(server->http, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
	evhttp_set_max_headers_size(server->http, HTTP_HEADERS_MAX);
	evhttp_set_max_body_size(server->http, 0);
	evhttp_set_bevcb(server->http, on_connection, server);
	evhttp_set_gencb(server->http, on_request, server);
	return 0;
}

static void log_address(int fd)
{
	struct sockaddr_storage address = {};
	socklen_t size = sizeof(address);
	char host[NI_MAXHOST], port[NI_MAXSERV];

	if (getsockname(fd, (struct sockaddr *)&address, &size) == 0 &&
	    getnameinfo((struct sockaddr *)&address, size, host, sizeof(host), port, sizeof(port),
	                NI_NUMERICHOST | NI_NUMERICSERV) == 0)
		log_line(LOG_INFO,
		         address.ss_family == AF_INET6 ? "every user's metrics are at http://[%s]:%s/metrics"
		                                       : "every user's metrics are at http://%s:%s/metrics",
		         host, port);
}

int server_adopt(struct server *server, struct manager *manager, int fd)
{
	struct evhttp_bound_socket *socket =
		server_start(server, manager) == 0 && evutil_make_socket_nonblocking(fd) == 0
			? evhttp_accept_socket_with_handle(server->http, fd)
			: nullptr;

	if (!socket) {
		close(fd);
		return log_failure(-ENOMEM, "cannot watch the socket for metrics");
	}
	evconnlistener_set_error_cb(evhttp_bound_socket_get_listener(socket), on_accept_failed);
	log_address(fd);
	return 0;
}

/* Returns the socket, or negative errno. */
static int listen_at(const struct addrinfo *address, bool alone)
{
	AUTO(drop_fd) int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (fd < 0 || evutil_make_listen_socket_reuseable(fd) < 0 ||
	    (address->ai_family == AF_INET6 && !alone && evutil_make_listen_socket_ipv6only(fd) < 0) ||
	    bind(fd, address->ai_addr, address->ai_addrlen) < 0 || listen(fd, BACKLOG) < 0)
		return -errno;
	return take_fd(&fd);
}

static bool comes_again(const struct addrinfo *address)
{
	for (const struct addrinfo *later = address->ai_next; later; later = later->ai_next)
		if (later->ai_addrlen == address->ai_addrlen &&
		    !memcmp(later->ai_addr, address->ai_addr, later->ai_addrlen))
			return true;
	return false;
}

static void drop_addresses(struct addrinfo **addresses)
{
	if (*addresses)
		freeaddrinfo(*addresses);
}

/* Listens on each of the name's addresses that this host has. */
int server_listen(struct server *server, struct manager *manager, const char *host, const char *port)
{
	const struct addrinfo hints = { .ai_flags = AI_PASSIVE | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM };
	AUTO(drop_addresses) struct addrinfo *addresses = nullptr;
	int r = getaddrinfo(*host ? host : nullptr, port, &hints, &addresses);

	if (r != 0)
		return log_failure(-EINVAL, "--metrics: cannot find the host '%s': %s", host, gai_strerror(r));
	for (const struct addrinfo *address = addresses; address; address = address->ai_next) {
		if (comes_again(address))
			continue;
		r = listen_at(address, !addresses->ai_next);
		if (r >= 0 && server_adopt(server, manager, r) < 0)
			return -ENOMEM;
		if (r < 0 && r != -EADDRNOTAVAIL && r != -EAFNOSUPPORT)
			break;
	}
	if (r >= 0 || (server->http && (r == -EADDRNOTAVAIL || r == -EAFNOSUPPORT)))
		return 0;
	return log_failure(
		r, "--metrics: cannot listen on port %s of %s: %s%s", port, *host ? host : "this host", strerror(-r),
		r == -EAFNOSUPPORT ? "; statd.service has no network, so enable statd-metrics.socket instead" : "");
}

void server_close(struct server *server)
{
	while (server->asking)
		visit_free(server->asking);
	while (server->answered)
		visit_free(server->answered);
	if (server->http)
		evhttp_free(server->http);
	server->http = nullptr;
}
