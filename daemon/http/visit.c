/* One HTTP connection. Its scrape is written a piece at a time, and no faster than the client reads. */
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <utlist.h>

#include "daemon/http/server.h"

#define ASKING_MAX 64
#define ANSWERED_MAX 32
#define REQUEST_TIME (5 * SECOND) /* for all of it */
#define PIECE_TIME (10 * SECOND)
#define STUCK_TIME SECOND /* after which a client makes way, if the server is full */

static void visit_join(struct visit *visit, struct visit **list)
{
	if (visit->list)
		DL_DELETE(*visit->list, visit);
	visit->list = list;
	visit->since = clock_ns(CLOCK_MONOTONIC);
	DL_APPEND(*list, visit);
}

static size_t visit_count(const struct visit *list)
{
	const struct visit *visit;
	size_t count;

	DL_COUNT(list, visit, count);
	return count;
}

static void visit_end_scrape(struct visit *visit)
{
	if (visit->scrape)
		scrape_free(visit->scrape);
	free(visit->scrape);
	visit->scrape = nullptr;
}

/* An HTTP/1.0 reply ends with its connection, so only a reset tells a client or a proxy that it was cut off. */
static void visit_reset_on_close(const struct visit *visit, bool reset)
{
	setsockopt(bufferevent_getfd(visit->stream), SOL_SOCKET, SO_LINGER, &(struct linger){ .l_onoff = reset },
	           sizeof(struct linger));
}

/* Unread input, such as a second request, would cause a reset too, and the end of the reply would be lost. */
static void visit_close_in_order(const struct visit *visit)
{
	char unread[HTTP_HEADERS_MAX];

	visit_reset_on_close(visit, false);
	recv(bufferevent_getfd(visit->stream), unread, sizeof(unread), MSG_DONTWAIT);
}

/* evhttp shuts a socket down before it closes it, and a client that has kept up would take that for the reply's end. */
static void visit_reset(const struct visit *visit)
{
	(void)connect(bufferevent_getfd(visit->stream), &(struct sockaddr){ .sa_family = AF_UNSPEC },
	              sizeof(struct sockaddr));
}

/* evhttp may call this in the middle of a reply, so the visit's own task frees it. */
static void on_closed(struct evhttp_connection *, void *context)
{
	struct visit *visit = context;

	if (visit->replying && !visit->request && !evbuffer_get_length(bufferevent_get_output(visit->stream)))
		visit_close_in_order(visit);
	else if (visit->replying)
		visit_reset(visit);
	/* An unanswered request is ours to free if evhttp has let go of it. */
	if (visit->request && !evhttp_request_get_connection(visit->request))
		evhttp_request_free(visit->request);
	visit->request = nullptr;
	visit->connection = nullptr;
	bufferevent_disable(visit->stream, EV_READ | EV_WRITE);
	task_wake(&visit->task, true);
}

/* Not all that evhttp reads counts against its limits. */
static void on_input(struct evbuffer *input, const struct evbuffer_cb_info *, void *context)
{
	struct visit *visit = context;

	if (evbuffer_get_length(input) > 2 * HTTP_HEADERS_MAX)
		event_active(visit->timer, EV_TIMEOUT, 0);
}

/* libevent 2.1 tells of a connection only with a whole request. Before that, it is the context of the stream. */
static void visit_find_connection(struct visit *visit)
{
	void *connection;

	bufferevent_getcb(visit->stream, nullptr, nullptr, nullptr, &connection);
	visit->connection = connection;
	if (connection)
		evhttp_connection_set_closecb(connection, on_closed, visit);
}

void visit_free(struct visit *visit)
{
	if (visit->connection)
		evhttp_connection_free(visit->connection);
	visit_end_scrape(visit);
	task_cancel(&visit->task);
	event_drop(&visit->timer);
	evbuffer_remove_cb(bufferevent_get_input(visit->stream), on_input, visit);
	bufferevent_decref(visit->stream);
	DL_DELETE(*visit->list, visit);
	free(visit);
}

/* The timer goes off once just after the connection is accepted, and then only when the client is too slow. */
static void visit_time_out(struct visit *visit)
{
	struct server *server = visit->server;

	if (!visit->accepted)
		visit_find_connection(visit);
	if (visit->accepted || !visit->connection) {
		visit_free(visit);
		return;
	}
	visit->accepted = true;
	timer_set(visit->timer, REQUEST_TIME);
	if (visit_count(server->asking) > ASKING_MAX)
		visit_free(server->asking);
}

EVENT_HANDLER(on_timer, visit_time_out)

static void on_piece_sent(struct evhttp_connection *, void *context)
{
	struct visit *visit = context;

	evtimer_del(visit->timer);
	task_wake(&visit->task, false);
}

static bool visit_send(struct visit *visit, bool last)
{
	struct evhttp_request *request = visit->request;
	struct evbuffer *piece = evhttp_request_get_output_buffer(request);
	struct buffer *text = &visit->scrape->page.text;

	manager_commit(visit->server->manager);
	if (!visit->replying) {
		visit_reset_on_close(visit, true);
		evhttp_send_reply_start(request, HTTP_OK, "OK");
	}
	visit->replying = true;
	if (evbuffer_add(piece, text->bytes, text->size) < 0)
		return false;
	text->size = 0;
	evhttp_send_reply_chunk_with_cb(request, piece, on_piece_sent, visit);
	if (last) {
		visit_end_scrape(visit);
		visit->request = nullptr;
		evhttp_send_reply_end(request);
	}
	/* evhttp reads while it writes, and would take a client that has shut its side for one that is gone. */
	bufferevent_disable(visit->stream, EV_READ);
	visit_join(visit, &visit->server->answered);
	timer_set(visit->timer, PIECE_TIME);
	return true;
}

static enum progress visit_run(struct task *task, uint64_t deadline)
{
	struct visit *visit = CONTAINER_OF(task, struct visit, task);
	struct scrape *scrape = visit->scrape;

	if (visit->connection) {
		bool head = evhttp_request_get_command(visit->request) == EVHTTP_REQ_HEAD;

		if (!sampler_caught_up(scrape->manager->sampler, &visit->catch_up, &scrape->filter, true))
			return PROGRESS_WAIT;

		int r = head ? 0 : scrape_advance(scrape, deadline);

		if (r > 0 && scrape->page.text.size < SCRAPE_PIECE)
			return PROGRESS_MORE;
		if (r >= 0 && visit_send(visit, r == 0))
			return PROGRESS_DONE;
	}
	visit_free(visit);
	return PROGRESS_GONE;
}

struct visit *visit_new(struct server *server)
{
	struct manager *manager = server->manager;
	struct visit *visit = calloc(1, sizeof(*visit));

	if (visit)
		visit->stream = bufferevent_socket_new(manager->base, -1, BEV_OPT_CLOSE_ON_FREE);
	if (!visit || !visit->stream) {
		free(visit);
		return nullptr;
	}
	visit->server = server;
	visit->timer = evtimer_new(manager->base, on_timer, visit);
	visit_join(visit, &server->asking);
	if (!visit->timer || !evbuffer_add_cb(bufferevent_get_input(visit->stream), on_input, visit) ||
	    task_init(&visit->task, &manager->scheduler, LANE_OF_DAEMON, visit_run) < 0) {
		visit_free(visit);
		return nullptr;
	}
	bufferevent_incref(visit->stream); /* evhttp's */
	bufferevent_set_max_single_write(visit->stream, 4 * SCRAPE_PIECE);
	event_active(visit->timer, EV_TIMEOUT, 0);
	return visit;
}

static bool make_room(struct server *server)
{
	struct visit *visit;

	if (visit_count(server->answered) < ANSWERED_MAX)
		return true;
	DL_FOREACH(server->answered, visit) {
		if (!visit->connection || (evtimer_pending(visit->timer, nullptr) && past(visit->since + STUCK_TIME))) {
			visit_free(visit);
			return true;
		}
	}
	return false;
}

void visit_answer(struct server *server, struct evhttp_request *request)
{
	struct evhttp_connection *connection = evhttp_request_get_connection(request);
	struct visit *visit;

	DL_SEARCH_SCALAR(server->asking, visit, connection, connection);
	if (!visit || !make_room(server) || !(visit->scrape = calloc(1, sizeof(*visit->scrape)))) {
		evhttp_send_error(request, HTTP_SERVUNAVAIL, "Service Unavailable: too many scrapes at once");
		return;
	}
	visit->scrape->manager = server->manager;
	visit->scrape->filter.reach.everyone = true;
	visit->request = request;
	visit_join(visit, &server->answered);
	evtimer_del(visit->timer);
	task_wake(&visit->task, false);
}
