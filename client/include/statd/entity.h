/* The figures of each Ascend queue or channel, as entity.NAME{entity=...,direction=...}:
 *
 *	statd_entity stats = statd_entity_get("q17", STATD_ENTITY_SRC);
 *	statd_counter_add(stats.dequeue_ok, 1); */
#ifndef STATD_ENTITY_H
#define STATD_ENTITY_H

#include "../statd.h"

#define STATD_ENTITY_SERIES(X)            \
	X(counter, hccl_improbe_total)    \
	X(counter, hccl_improbe_ok)       \
	X(counter, hccl_improbe_fail)     \
	X(counter, alloc_mbuf)            \
	X(counter, hccl_imrecv_ok)        \
	X(counter, hccl_imrecv_fail)      \
	X(counter, uncomp_req_queue_push) \
	X(counter, uncomp_req_queue_pop)  \
	X(counter, hccl_isend_ok)         \
	X(counter, hccl_isend_full)       \
	X(counter, hccl_isend_fail)       \
	X(counter, hccl_test_some_ok)     \
	X(counter, free_mbuf)             \
	X(counter, hccl_enqueue_ok)       \
	X(counter, hccl_enqueue_fail)     \
	X(counter, dequeue_ok)            \
	X(counter, dequeue_fail)          \
	X(counter, dequeue_empty)         \
	X(counter, enqueue_ok)            \
	X(timer, head_completion_gap)     \
	X(timer, body_completion_gap)

typedef enum statd_entity_direction {
	STATD_ENTITY_SRC,
	STATD_ENTITY_DST
} statd_entity_direction;

/* Only handles: copy it freely, and free nothing. */
typedef struct statd_entity {
#define STATD_ROW(kind, member) statd_##kind member;
	STATD_ENTITY_SERIES(STATD_ROW)
#undef STATD_ROW
} statd_entity;

/* A name that is no valid label value sets errno and gives inert handles. */
static inline statd_entity statd_entity_get(const char *name, statd_entity_direction direction)
{
	const char *const labels[] = { "direction", direction == STATD_ENTITY_SRC ? "src" : "dst", "entity", name,
		                       NULL };
	statd_entity entity;

#define STATD_ROW(kind, member) entity.member = statd_##kind##_get("entity." #member, labels);
	STATD_ENTITY_SERIES(STATD_ROW)
#undef STATD_ROW
	return entity;
}

#endif
