/* The Ascend queue scheduler's figures, as queue.NAME, and its spans and heartbeats:
 *
 *	statd_counter_add(STATD_QUEUE_COUNTER(data_dequeue), 1);
 *	statd_gauge_set(STATD_QUEUE_GAUGE(bindings), count);
 *	statd_timer_observe(STATD_QUEUE_TIMER(process_cost), ns);
 *	STATD_SCOPE(STATD_QUEUE_SPAN(enqueue_data), transaction); */
#ifndef STATD_QUEUE_H
#define STATD_QUEUE_H

#include <stdio.h>

#include "scope.h"
#include "table.h"

/* f2nf is a queue going from full to not full, an mbuf is a message buffer, and HCCL is the collective library. */
#define STATD_QUEUE_COUNTERS(X)            \
	X(event_schedule)                  \
	X(enqueue_false_awaken)            \
	X(daemon_event_schedule)           \
	X(awaken)                          \
	X(data_dequeue)                    \
	X(schedule_empty)                  \
	X(data_schedule_failed)            \
	X(relation_enqueue)                \
	X(relation_dequeue)                \
	X(async_mem_enqueue)               \
	X(async_mem_dequeue)               \
	X(f2nf_enqueue)                    \
	X(f2nf_dequeue)                    \
	X(bind)                            \
	X(unbind)                          \
	X(get_bind)                        \
	X(get_all_bind)                    \
	X(response)                        \
	X(data_enqueue_ok)                 \
	X(data_enqueue_fail)               \
	X(data_enqueue_full)               \
	X(hccl_mpi_recv_request_event)     \
	X(hccl_mpi_recv_req_false_awaken)  \
	X(hccl_mpi_recv_req_empty_sched)   \
	X(hccl_mpi_recv_req_callback)      \
	X(hccl_mpi_send_comp_event)        \
	X(hccl_mpi_send_comp_false_awaken) \
	X(hccl_mpi_send_comp_empty_sched)  \
	X(hccl_mpi_send_comp_callback)     \
	X(hccl_mpi_recv_comp_event)        \
	X(hccl_mpi_recv_comp_false_awaken) \
	X(hccl_mpi_recv_comp_empty_sched)  \
	X(hccl_mpi_recv_comp_callback)     \
	X(f2nf_event)                      \
	X(f2nf_false_awaken)               \
	X(hccl_mpi_recv_ok)                \
	X(hccl_mpi_recv_fail)              \
	X(hccl_mpi_send_ok)                \
	X(hccl_mpi_send_fail)              \
	X(hccl_mpi_send_full)              \
	X(hccl_mpi_f2nf_event)             \
	X(mbuf_alloc_bytes)                \
	X(mbuf_alloc)                      \
	X(mbuf_free_bytes)                 \
	X(mbuf_free)                       \
	X(supply_recv_req_event)

/* The first three are set, the next three are stepped, and the last is 0 or 1. */
#define STATD_QUEUE_GAUGES(X)   \
	X(bindings)             \
	X(abnormal_bindings)    \
	X(subscriptions)        \
	X(paused_subscriptions) \
	X(tags)                 \
	X(unlinked_tags)        \
	X(has_entities)

#define STATD_QUEUE_TIMERS(X) \
	X(process_cost)       \
	X(schedule_delay)

/* A span's item is the transaction's id. */
#define STATD_QUEUE_SPANS(X) \
	X(hccl_trans_data)   \
	X(alloc_mbuf)        \
	X(enqueue_data)

#define STATD_ROW(name) statd_queue_counter_##name,
enum {
	STATD_QUEUE_COUNTERS(STATD_ROW) STATD_QUEUE_COUNTER_COUNT
};
#undef STATD_ROW

#define STATD_ROW(name) statd_queue_gauge_##name,
enum {
	STATD_QUEUE_GAUGES(STATD_ROW) STATD_QUEUE_GAUGE_COUNT
};
#undef STATD_ROW

#define STATD_ROW(name) statd_queue_timer_##name,
enum {
	STATD_QUEUE_TIMERS(STATD_ROW) STATD_QUEUE_TIMER_COUNT
};
#undef STATD_ROW

#define STATD_ROW(name) statd_queue_span_##name,
enum {
	STATD_QUEUE_SPANS(STATD_ROW) STATD_QUEUE_SPAN_COUNT
};
#undef STATD_ROW

#define STATD_QUEUE_COUNTER(name) statd_queue_counter(statd_queue_counter_##name)
#define STATD_QUEUE_GAUGE(name) statd_queue_gauge(statd_queue_gauge_##name)
#define STATD_QUEUE_TIMER(name) statd_queue_timer(statd_queue_timer_##name)
#define STATD_QUEUE_SPAN(name) statd_queue_span(statd_queue_span_##name)

#define STATD_SERIES_NAME(name) "queue." #name,
#define STATD_SPAN_NAME(name) #name,

/* These four take a number. One that is out of range gives an inert handle. */
static inline statd_counter statd_queue_counter(unsigned number)
{
	static const char *const names[] = { STATD_QUEUE_COUNTERS(STATD_SERIES_NAME) };

	STATD_RETURN_CACHED(statd_counter, number, STATD_QUEUE_COUNTER_COUNT, statd_counter_get(names[number], NULL));
}

static inline statd_gauge statd_queue_gauge(unsigned number)
{
	static const char *const names[] = { STATD_QUEUE_GAUGES(STATD_SERIES_NAME) };

	STATD_RETURN_CACHED(statd_gauge, number, STATD_QUEUE_GAUGE_COUNT, statd_gauge_get(names[number], NULL));
}

static inline statd_timer statd_queue_timer(unsigned number)
{
	static const char *const names[] = { STATD_QUEUE_TIMERS(STATD_SERIES_NAME) };

	STATD_RETURN_CACHED(statd_timer, number, STATD_QUEUE_TIMER_COUNT, statd_timer_get(names[number], NULL));
}

static inline statd_span statd_queue_span(unsigned number)
{
	static const char *const names[] = { STATD_QUEUE_SPANS(STATD_SPAN_NAME) };

	STATD_RETURN_CACHED(statd_span, number, STATD_QUEUE_SPAN_COUNT, statd_span_get(names[number]));
}

#undef STATD_SERIES_NAME
#undef STATD_SPAN_NAME

#ifndef STATD_QUEUE_TIMEOUT_NS
#define STATD_QUEUE_TIMEOUT_NS UINT64_C(10000000000)
#endif

/* The heartbeat of one enqueue thread, queue.enqueue_thread.NUMBER. Get it once, as the thread starts. */
static inline statd_heartbeat statd_queue_heartbeat(unsigned thread)
{
	char name[32];

	snprintf(name, sizeof(name), "queue.enqueue_thread.%u", thread);
	return statd_heartbeat_get(name, STATD_QUEUE_TIMEOUT_NS);
}

#endif
