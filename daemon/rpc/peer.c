#include "daemon/rpc/peer.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <utlist.h>

#include "daemon/input/sampler.h"
#include "daemon/model/conclude.h"
#include "daemon/rpc/closer.h"

#define REPLIES_HELD MIB       /* for a client that writes many requests before it reads */
#define STREAM_HELD (96 * KIB) /* of a long reply */
#define SHORT_LINE (4 * KIB)   /* is served even when its user's buffers are full */

struct process *peer_process(const struct peer *peer)
{
	return peer->process ? process_running(&peer->manager->model, peer->process) : nullptr;
}

void peer_hang_up(struct peer *peer)
{
	peer->hanging_up = true;
}

bool peer_backed_up(const struct peer *peer)
{
	return peer->out.size >= (peer->exchange.call.method ? STREAM_HELD : REPLIES_HELD);
}

static void peer_account(struct peer *peer)
{
	const struct exchange *exchange = &peer->exchange;
	size_t held = peer->in.capacity + peer->out.capacity + exchange->job_size +
	              (exchange->parsed ? exchange->parse.arena.allocated : 0);

	user_give(peer->user, LIMIT_BUFFERS, peer->charged);
	user_charge(peer->user, LIMIT_BUFFERS, held);
	peer->charged = held;
}

bool peer_buffers_full(struct peer *peer)
{
	peer_account(peer);
	return user_check(peer->user, LIMIT_BUFFERS, 0) < 0;
}

static void pass_over(struct peer *peer, size_t end)
{
	peer->consumed += end - peer->line;
	peer->line = peer->line_end = end;
	peer->has_line = false;
}

/* The line in hand, without what editors and terminals put around it. */
static struct key line_text(const struct peer *peer)
{
	struct key text = { peer->in.bytes + peer->line, peer->line_end - peer->line };

	if (text.size >= 3 && memcmp(text.bytes, "\xef\xbb\xbf", 3) == 0)
		text = (struct key){ text.bytes + 3, text.size - 3 };
	while (text.size && text.bytes[text.size - 1] && strchr(" \t\r", text.bytes[text.size - 1]))
		text.size--;
	return text;
}

/* Looks for the end of a line, and refuses one that may not be held. False if more input is needed. */
static bool find_line(struct peer *peer)
{
	if (peer->line_end == peer->in.size)
		return false;

	const char *newline = memchr(peer->in.bytes + peer->line_end, '\n', peer->in.size - peer->line_end);

	peer->line_end = newline ? (size_t)(newline - peer->in.bytes) : peer->in.size;

	size_t size = peer->line_end - peer->line;
	bool too_long =
		size > REQUEST_BYTES_MAX && size - (peer->in.bytes[peer->line_end - 1] == '\r') > REQUEST_BYTES_MAX;

	if (!peer->discarding && (too_long || (size > SHORT_LINE && peer_buffers_full(peer)))) {
		exchange_refuse(peer, too_long);
		peer->discarding = true;
	}
	if (!peer->discarding && (!newline || line_text(peer).size)) {
		peer->has_line = newline;
		return newline;
	}
	pass_over(peer, peer->line_end + (newline != nullptr));
	peer->discarding &= !newline;
	return newline;
}

static bool read_more(struct peer *peer)
{
	const struct quota *quota = &peer->manager->model.quota;
	bool tight = peer->user->used[LIMIT_BUFFERS] > quota->each[LIMIT_BUFFERS] / 2;

	lookahead_drop(&peer->lookahead);
	buffer_consume(&peer->in, peer->line);
	peer->line_end -= peer->line;
	peer->line = 0;
	if (peer->ended || !peer_receive(peer, tight ? SHORT_LINE : SIZE_MAX))
		return false;
	peer->lookahead = lookahead_start(peer->in.bytes, peer->in.size);
	return true;
}

/* PROGRESS_DONE if it must wait for the socket. */
static enum progress peer_work(struct peer *peer, uint64_t deadline)
{
	while (!peer->hanging_up) {
		if (peer_backed_up(peer)) {
			peer_send(peer);
			if (peer_backed_up(peer))
				return PROGRESS_DONE;
		}
		if (peer->has_line) {
			struct key text = line_text(peer);
			enum progress progress = exchange_run(peer, text.bytes, text.size, deadline);

			if (progress == PROGRESS_WAIT)
				return progress;
			if (progress == PROGRESS_DONE)
				pass_over(peer, peer->line_end + 1);
		} else if (!find_line(peer)) {
			peer_send(peer);
			if (!read_more(peer))
				return PROGRESS_DONE;
		} else if (peer->has_line) {
			continue;
		}
		/* With nothing left it goes on to rest, or its next request would queue behind the long tasks. */
		if ((peer->has_line || peer->line_end < peer->in.size) && past(deadline))
			return PROGRESS_MORE;
	}
	return PROGRESS_DONE;
}

/* A peer that waits for its own job, or for its client to read, holds up nobody else. */
static void peer_update_debt(struct peer *peer, enum progress progress)
{
	struct arrears *arrears = &peer->manager->arrears;
	int unread = 0;

	if (progress == PROGRESS_DONE || peer->exchange.call.method) {
		debt_clear(arrears, &peer->debt);
		peer->mark_ticket = 0;
		return;
	}
	if (!peer->debt.since)
		debt_set(arrears, &peer->debt, arrears_ticket(arrears));
	if (peer->mark_ticket && peer->consumed < peer->mark_bytes)
		return;
	if (peer->mark_ticket)
		debt_set(arrears, &peer->debt, peer->mark_ticket);
	ioctl(peer->fd, FIONREAD, &unread);
	peer->mark_ticket = arrears_ticket(arrears);
	peer->mark_bytes = peer->consumed + (peer->in.size - peer->line) + (size_t)unread;
}

static void peer_free(struct peer *peer)
{
	event_drop(&peer->readable);
	event_drop(&peer->writable);
	task_cancel(&peer->task);
	debt_clear(&peer->manager->arrears, &peer->debt);
	exchange_clear(&peer->exchange);
	lookahead_drop(&peer->lookahead);
	bell_untie(&peer->bell);
	handles_free(peer);
	app_put(peer->app);
	buffer_free(&peer->in);
	buffer_free(&peer->out);
	peer_account(peer);
	drop_fd(&peer->segment_fd);
	/* Unread input may carry descriptors, which closing the socket closes too. */
	if (peer->ended)
		close(peer->fd);
	else
		close_aside(peer->fd);
	user_give(peer->user, LIMIT_CONNECTIONS, 1);
	DL_DELETE(peer->peers->all, peer);
	free(peer);
}

static enum progress peer_run(struct task *task, uint64_t deadline)
{
	struct peer *peer = CONTAINER_OF(task, struct peer, task);

	sampler_follow_period(peer->manager->sampler);

	enum progress progress = peer_work(peer, deadline);

	if (!peer_backed_up(peer) && (progress != PROGRESS_DONE || peer->hanging_up))
		peer_send(peer);
	peer_account(peer);
	if (progress == PROGRESS_DONE && peer->out.size > SHORT_LINE && peer_buffers_full(peer)) {
		conclude_refused(peer->user, peer_process(peer), 1);
		peer_hang_up(peer);
	}
	if (peer->hanging_up || (progress == PROGRESS_DONE && peer->ended && !peer->out.size)) {
		peer_free(peer);
		return PROGRESS_GONE;
	}
	peer_update_debt(peer, progress);
	return progress;
}

static void peer_wake(struct peer *peer)
{
	if (!peer->debt.since && !peer->exchange.call.method)
		debt_set(&peer->manager->arrears, &peer->debt, arrears_ticket(&peer->manager->arrears));
	task_wake(&peer->task, true);
}

EVENT_HANDLER(on_socket, peer_wake)

void peer_accept(struct peers *peers, int fd)
{
	struct manager *manager = peers->manager;
	struct ucred credentials;
	bool known = getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &credentials, &(socklen_t){ sizeof(credentials) }) == 0;
	struct user *user = known ? user_get(&manager->model, credentials.uid) : nullptr;
	struct peer *peer = user ? calloc(1, sizeof(*peer)) : nullptr;

	if (!peer) {
		close_aside(fd);
		return;
	}

	int r = user_check(user, LIMIT_CONNECTIONS, 1);

	user_charge(user, LIMIT_CONNECTIONS, 1);
	peer->manager = manager;
	peer->peers = peers;
	peer->fd = peer->bell.fd = fd;
	peer->credentials = credentials;
	peer->debt.user = peer->user = user;
	peer->accepted_at = clock_ns(CLOCK_BOOTTIME);
	peer->segment_fd = -1;
	DL_APPEND(peers->all, peer);
	if (r < 0) {
		exchange_refuse(peer, false);
		send(fd, peer->out.bytes, peer->out.size, MSG_DONTWAIT | MSG_NOSIGNAL);
		peer_free(peer);
		return;
	}
	/* Edge-triggered, so that a connection waiting for its turn does not keep waking the loop. */
	peer->readable = event_new(manager->base, fd, EV_READ | EV_ET | EV_PERSIST, on_socket, peer);
	peer->writable = event_new(manager->base, fd, EV_WRITE | EV_ET, on_socket, peer);
	if (!peer->readable || !peer->writable || event_add(peer->readable, nullptr) < 0 ||
	    task_init(&peer->task, &manager->scheduler, user->uid, peer_run) < 0)
		peer_free(peer);
	else
		peer_wake(peer);
}

void peers_free(struct peers *peers)
{
	struct peer *peer, *next;

	DL_FOREACH_SAFE(peers->all, peer, next)
		peer_free(peer);
	change_free(&peers->change);
}
