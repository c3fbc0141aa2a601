/* The daemon's orders to a process: the only bytes of a segment that it writes. */
#include <sys/mman.h>
#include <sys/socket.h>

#include "daemon/input/segment.h"

void bell_tie(struct bell *bell, struct segment *segment)
{
	bell_untie(bell);
	if (segment->bell)
		bell_untie(segment->bell);
	bell->segment = segment;
	segment->bell = bell;
}

void bell_untie(struct bell *bell)
{
	if (bell->segment)
		bell->segment->bell = nullptr;
	bell->segment = nullptr;
}

static const struct segment_orders *shared_orders(const struct segment *segment)
{
	return (const void *)(segment->map.extents[0] + SEGMENT_ORDERS_OFFSET);
}

struct segment_orders segment_orders(const struct segment *segment)
{
	return *shared_orders(segment);
}

/* Through a mapping, since write() waits for a lock that the process could hold. */
bool segment_order(struct segment *segment, const struct segment_orders *orders)
{
	char *page = mmap(nullptr, SEGMENT_HEADER_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, segment->fd, 0);

	if (page == MAP_FAILED)
		return false;

	struct segment_orders *shared = (void *)(page + SEGMENT_ORDERS_OFFSET);
	uint64_t odd = SHARED(shared->sequence) | 1;

	__atomic_store_n(&shared->sequence, odd, __ATOMIC_RELAXED);
	__atomic_thread_fence(__ATOMIC_RELEASE);
	memcpy(&shared->checks, &orders->checks, sizeof(*orders) - offsetof(struct segment_orders, checks));
	__atomic_store_n(&shared->sequence, odd + 1, __ATOMIC_RELEASE);
	munmap(page, SEGMENT_HEADER_SIZE);
	if (segment->bell)
		send(segment->bell->fd, SEGMENT_DOORBELL, strlen(SEGMENT_DOORBELL), MSG_DONTWAIT | MSG_NOSIGNAL);
	return true;
}

bool segment_obeyed(const struct segment *segment)
{
	return __atomic_load_n(&segment_header(&segment->map)->obeyed, __ATOMIC_ACQUIRE) ==
	       SHARED(shared_orders(segment)->sequence);
}
