#include "client/lib/orders.h"

#include <errno.h>

#include "client/lib/link.h"
#include "client/lib/process.h"
#include "client/lib/profile.h"
#include "client/lib/watch_orders.h"

/* False while the daemon is changing them. It rings again when it has finished. */
static bool orders_copy(const struct segment *segment, struct orders *ret_orders, struct op_rule *ret_rule)
{
	const struct segment_orders *shared = (const void *)(segment->map.extents[0] + SEGMENT_ORDERS_OFFSET);

	ret_orders->sequence = __atomic_load_n(&shared->sequence, __ATOMIC_ACQUIRE);
	ret_orders->checks = count_load(&shared->checks);
	ret_orders->rules = count_load(&shared->rules);
	ret_orders->profile = __atomic_load_n(&shared->profile, __ATOMIC_RELAXED);
	if (ret_rule)
		*ret_rule = shared->rule;
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	return ret_orders->sequence % 2 == 0 && ret_orders->sequence == count_load(&shared->sequence);
}

static bool watches_are_behind(const struct segment *segment, const struct orders *orders)
{
	return orders->rules != segment->done.rules || orders->checks != segment->done.checks;
}

void orders_heed(struct segment *segment)
{
	struct segment_header *header = segment_header(&segment->map);
	struct orders orders;

	if (!orders_copy(segment, &orders, nullptr) || orders.sequence == header->obeyed)
		return;
	if (orders.sequence != segment->done.sequence && orders.profile != PROFILE_UNORDERED)
		profile_switch(orders.profile == PROFILE_OFF ? PROFILING_OFF : PROFILING_ON);
	segment->done.sequence = orders.sequence;
	if (watches_are_behind(segment, &orders))
		return;
	__atomic_store_n(&header->obeyed, orders.sequence, __ATOMIC_RELEASE);
	link_ring(segment);
}

/* The oldest segment with an order for the watches, or NULL. */
static struct segment *segment_with_errand(void)
{
	struct segment *found = nullptr;
	struct orders orders;

	for (struct segment *segment = process->segment; segment; segment = segment->older)
		if (orders_copy(segment, &orders, nullptr) && watches_are_behind(segment, &orders))
			found = segment;
	return found;
}

/* Not inlined, so that only a thread with an errand needs the stack for a rule. */
[[gnu::noinline]] static void run_errand(const struct segment *segment, struct orders *done)
{
	struct orders orders;
	struct op_rule rule;

	if (!orders_copy(segment, &orders, &rule) || (orders.rules != done->rules && !watches_obey_rule(&rule)))
		return;
	done->rules = orders.rules;
	if (orders.checks != done->checks && watches_obey_check())
		done->checks = orders.checks;
}

bool orders_obey(void)
{
	if (process_lock() < 0)
		return false;

	struct segment *segment = process->obeying ? nullptr : segment_with_errand();

	if (segment) {
		struct orders done = segment->done;

		process->obeying = true;
		process_unlock();

		int saved_errno = errno;

		run_errand(segment, &done);
		errno = saved_errno;
		process_lock();
		process->obeying = false;
		segment->done.rules = done.rules;
		segment->done.checks = done.checks;
		orders_heed(segment);
		segment = segment_with_errand();
	}
	process_unlock();
	return !segment;
}
