/* A connection's bytes and descriptors, in and out. */
#include <errno.h>

#include "daemon/input/segment.h"
#include "daemon/rpc/closer.h"
#include "daemon/rpc/peer.h"

#define FDS_AT_ONCE 253 /* the kernel's limit; it would close any that find no room, in this thread */

static void take_descriptor(struct peer *peer, int fd)
{
	if (!segment_fd_safe(fd)) {
		close_aside(fd);
		return;
	}
	drop_fd(&peer->segment_fd);
	peer->segment_fd = fd;
}

static void take_descriptors(struct peer *peer, struct msghdr *message)
{
	peer->fd_lost |= (message->msg_flags & MSG_CTRUNC) != 0;
	for (struct cmsghdr *control = CMSG_FIRSTHDR(message); control; control = CMSG_NXTHDR(message, control)) {
		if (control->cmsg_level != SOL_SOCKET || control->cmsg_type != SCM_RIGHTS)
			continue;
		for (size_t at = 0; CMSG_LEN(at) < control->cmsg_len; at += sizeof(int)) {
			int fd;

			memcpy(&fd, CMSG_DATA(control) + at, sizeof(fd));
			take_descriptor(peer, fd);
		}
	}
}

bool peer_receive(struct peer *peer, size_t most)
{
	static char bytes[64 * KIB];
	alignas(struct cmsghdr) char control[CMSG_SPACE(FDS_AT_ONCE * sizeof(int))];
	struct iovec vector = { bytes, least(most, sizeof(bytes)) };
	struct msghdr message = {
		.msg_iov = &vector, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof(control)
	};
	ssize_t size = recvmsg(peer->fd, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);

	if (size < 0 && errno == EAGAIN)
		return false;
	if (size > 0) {
		take_descriptors(peer, &message);
		buffer_put(&peer->in, bytes, (size_t)size);
	} else {
		/* The last line needs no newline. */
		if (peer->in.size)
			buffer_put_byte(&peer->in, '\n');
		peer->ended = true;
	}
	if (peer->in.failed)
		peer_hang_up(peer);
	return true;
}

void peer_send(struct peer *peer)
{
	if (!peer->out.size && !peer->out.failed)
		return;
	if (peer->out.failed) {
		peer->deaf = true;
		peer_hang_up(peer);
	}
	if (peer->needs_commit && manager_commit(peer->manager) == 0)
		peer->needs_commit = peer->exchange.call.method;

	ssize_t sent = peer->deaf ? 0 : send(peer->fd, peer->out.bytes, peer->out.size, MSG_DONTWAIT | MSG_NOSIGNAL);

	peer->deaf |= sent < 0 && errno != EAGAIN;
	buffer_consume(&peer->out, peer->deaf ? peer->out.size : sent > 0 ? (size_t)sent : 0);
	if (peer->out.size)
		event_add(peer->writable, nullptr);
}
