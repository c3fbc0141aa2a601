// Uses the Ascend vocabulary as a runtime would, and then every row of its tables. It ends inside a span.
#include <csignal>
#include <stdexcept>

#include <statd/acl.h>
#include <statd/entity.h>
#include <statd/queue.h>

static_assert(STATD_ACL_COUNT == 47 && STATD_QUEUE_COUNTER_COUNT == 46, "the tables are whole");
static_assert(statd_acl_malloc_free == 0 && statd_acl_record_reset_event == 7 && statd_acl_load_unload_binary == 46,
              "the numbers are the runtime's");

static void call_sites()
{
	const statd_entity channel = statd_entity_get("q17", STATD_ENTITY_DST);

	statd_resource_acquiring(STATD_ACL(malloc_free));
	statd_resource_acquired(STATD_ACL(malloc_free), 4096);
	statd_counter_add(STATD_QUEUE_COUNTER(bind), 1000);
	statd_gauge_add(STATD_QUEUE_GAUGE(tags), 2);
	statd_timer_observe(STATD_QUEUE_TIMER(schedule_delay), 900);
	statd_counter_add(channel.hccl_isend_full, 3);
	statd_timer_observe(channel.body_completion_gap, 70);
	statd_heartbeat_beat(statd_queue_heartbeat(3));
	try {
		STATD_SCOPE(STATD_QUEUE_SPAN(alloc_mbuf), 1);
		throw std::runtime_error("no buffer");
	} catch (const std::runtime_error &) {
		statd_counter_add(STATD_QUEUE_COUNTER(data_enqueue_fail), 1);
	}
}

int main()
{
	STATD_SCOPE(STATD_QUEUE_SPAN(hccl_trans_data), 1);

	call_sites();
	// Each loop goes one past the end, where the handle is inert.
	for (unsigned i = 0; i <= STATD_ACL_COUNT; i++)
		statd_resource_releasing(statd_acl_resource(i));
	for (unsigned i = 0; i <= STATD_QUEUE_COUNTER_COUNT; i++)
		statd_counter_add(statd_queue_counter(i), i);
	for (unsigned i = 0; i <= STATD_QUEUE_GAUGE_COUNT; i++)
		statd_gauge_add(statd_queue_gauge(i), 1);
	for (unsigned i = 0; i <= STATD_QUEUE_TIMER_COUNT; i++)
		statd_timer_observe(statd_queue_timer(i), 100);
	return std::raise(SIGSTOP);
}
