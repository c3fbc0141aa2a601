/* Each thread's open ops. They are noted even while nothing is watched, because a watch may come while they run. */
#pragma once

#include "client/lib/names.h"
#include "client/lib/watch_state.h"
#include "proto/update.h"

#define OP_NAME_CACHE_BITS 6

struct open_op {
	const struct entry *name;
	uint64_t number; /* in the order that ops began; 0 if nothing was watched then */
};

/* Only its thread writes to it. Others read it under the lock. */
struct op_stack {
	uint32_t depth; /* may exceed SPAN_DEPTH_MAX: a deeper op passes for the deepest that has a place */
	struct open_op open[SPAN_DEPTH_MAX];
	const struct entry *names[1 << OP_NAME_CACHE_BITS]; /* by the address of the program's string */
	unsigned generation;
	struct op_stack *next;
};

/* NULL before the thread's first op. */
[[gnu::tls_model("initial-exec")]] extern thread_local struct op_stack *my_ops;

/* These three need the lock. */

/* Gives this thread a stack that others can find. Returns 0 or a negative errno. */
int op_stack_join(void);
/* The innermost op of each thread that has one, this thread's first or last. Returns how many. */
size_t op_stacks_innermost(struct open_op *ops, size_t capacity, bool mine_first);
/* Whether an op with a number from `first` to `last` is open. */
bool op_stacks_hold(uint64_t first, uint64_t last);

static inline void op_stack_push(struct op_stack *stack, struct open_op op)
{
	if (stack->depth < SPAN_DEPTH_MAX) {
		__atomic_store_n(&stack->open[stack->depth].name, op.name, __ATOMIC_RELEASE);
		count_store(&stack->open[stack->depth].number, op.number);
	}
	__atomic_store_n(&stack->depth, stack->depth + 1, __ATOMIC_RELEASE);
}

static inline void op_stack_pop(struct op_stack *stack)
{
	__atomic_store_n(&stack->depth, stack->depth - 1, __ATOMIC_RELEASE);
}

/* Its name is NULL if no op is open. */
static inline struct open_op op_stack_top(const struct op_stack *stack)
{
	uint32_t depth = stack ? __atomic_load_n(&stack->depth, __ATOMIC_ACQUIRE) : 0;

	if (!depth)
		return (struct open_op){};

	const struct open_op *top = &stack->open[least(depth, SPAN_DEPTH_MAX) - 1];

	return (struct open_op){ __atomic_load_n(&top->name, __ATOMIC_ACQUIRE), count_load(&top->number) };
}
