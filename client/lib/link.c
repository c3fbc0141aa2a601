#include "client/lib/link.h"

#include <errno.h>

#define SEND_FLAGS (MSG_DONTWAIT | MSG_NOSIGNAL)

int link_connect(struct segment *segment, const struct addresses *addresses)
{
	int r = descriptor_adopt(&segment->socket, socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));

	if (r < 0)
		return r;
	r = -ENOENT;
	/* A daemon whose backlog is full is still the one to wait for. */
	for (size_t i = 0; i < addresses->count && r != -EAGAIN; i++) {
		if (connect(segment->socket.fd, (const struct sockaddr *)&addresses->list[i],
		            sizeof(addresses->list[i])) == 0)
			return 0;
		r = -errno;
	}
	descriptor_close(&segment->socket);
	return r;
}

static int send_hello(int socket, int file)
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(file))];
	} control = { .bytes = {} };
	struct iovec line = { SEGMENT_HELLO, strlen(SEGMENT_HELLO) };
	struct msghdr message = {
		.msg_iov = &line,
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = sizeof(control),
	};

	control.header.cmsg_len = CMSG_LEN(sizeof(file));
	control.header.cmsg_level = SOL_SOCKET;
	control.header.cmsg_type = SCM_RIGHTS;
	memcpy(CMSG_DATA(&control.header), &file, sizeof(file));
	return sendmsg(socket, &message, SEND_FLAGS) < 0 ? -errno : 0;
}

int link_hand_over(struct segment *segment)
{
	struct descriptor copy = {};
	int r = descriptor_check(&segment->file) ? 0 : segment_copy(segment, &copy);

	if (r == 0)
		r = send_hello(segment->socket.fd, copy.fd ? copy.fd : segment->file.fd);
	descriptor_close(&copy);
	if (r < 0)
		descriptor_close(&segment->socket);
	return r;
}

bool link_check(struct segment *segment)
{
	char ignored[256];
	ssize_t size = 1;

	/* A hang-up can wait behind lines that are still unread. */
	for (int reads = 0; size > 0 && reads < 16; reads++) {
		if (!descriptor_check(&segment->socket))
			return false;
		size = recv(segment->socket.fd, ignored, sizeof(ignored), MSG_DONTWAIT);
		segment->welcomed |= size > 0;
	}
	if (size > 0 || (size < 0 && errno == EAGAIN))
		return true;
	descriptor_close(&segment->socket);
	return false;
}

void link_ring(struct segment *segment)
{
	/* If this fails, either earlier bells are still unheard or the next hand-over brings the news. */
	if (descriptor_check(&segment->socket))
		send(segment->socket.fd, SEGMENT_DOORBELL, strlen(SEGMENT_DOORBELL), SEND_FLAGS);
}
