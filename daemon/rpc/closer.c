#include "daemon/rpc/closer.h"

#include <pthread.h>
#include <sys/socket.h>

#include "daemon/buffer.h"

#define CLOSERS_MAX 32

static struct {
	pthread_mutex_t lock;
	struct buffer fds;
	unsigned threads, closing;
} closers = { .lock = PTHREAD_MUTEX_INITIALIZER };

static void *closer_main(void *unused)
{
	pthread_mutex_lock(&closers.lock);
	while (closers.fds.size) {
		int fd;

		closers.fds.size -= sizeof(fd);
		memcpy(&fd, closers.fds.bytes + closers.fds.size, sizeof(fd));
		closers.closing++;
		pthread_mutex_unlock(&closers.lock);
		close(fd);
		pthread_mutex_lock(&closers.lock);
		closers.closing--;
	}
	buffer_free(&closers.fds);
	closers.threads--;
	pthread_mutex_unlock(&closers.lock);
	return unused;
}

void close_aside(int fd)
{
	pthread_t thread;

	setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){}, sizeof(struct linger));
	pthread_mutex_lock(&closers.lock);
	buffer_put(&closers.fds, &fd, sizeof(fd));
	/* Any thread that is inside close() may be there for good. */
	if (closers.threads == closers.closing && closers.threads < CLOSERS_MAX &&
	    pthread_create(&thread, nullptr, closer_main, nullptr) == 0) {
		pthread_detach(thread);
		closers.threads++;
	}
	pthread_mutex_unlock(&closers.lock);
}
