#include "client/lib/op_stack.h"

#include <errno.h>

#include "client/lib/watch_blame.h"

[[gnu::tls_model("initial-exec")]] thread_local struct op_stack *my_ops;

/* An op that its thread leaves open will never declare anything, so no verdict waits for it. */
static void at_thread_end(void *)
{
	if (!my_ops || watching_lock() < 0)
		return;
	for (struct op_stack **link = &watching->stacks; *link; link = &(*link)->next) {
		if (*link == my_ops) {
			*link = my_ops->next;
			break;
		}
	}
	my_ops->next = watching->spare_stacks;
	watching->spare_stacks = my_ops;
	my_ops = nullptr;
	blame_settle(0);
	watching_unlock();
}

static struct op_stack *stack_new(void)
{
	struct op_stack *stack = watching->spare_stacks;

	if (!stack)
		return watching_allocate(sizeof(*stack));
	watching->spare_stacks = stack->next;
	stack->depth = 0;
	stack->generation = 0;
	return stack;
}

int op_stack_join(void)
{
	static pthread_key_t thread_end;
	static bool has_key;

	if (my_ops && my_ops->generation == watching->generation)
		return 0;
	has_key = has_key || pthread_key_create(&thread_end, at_thread_end) == 0;
	if (has_key && !my_ops)
		my_ops = stack_new();
	if (!my_ops)
		return -ENOMEM;

	/* After a fork, the ops that are still open began before all of the child's. */
	for (size_t level = 0; level < least(my_ops->depth, SPAN_DEPTH_MAX); level++)
		my_ops->open[level].number = 0;
	my_ops->generation = watching->generation;
	my_ops->next = watching->stacks;
	watching->stacks = my_ops;
	pthread_setspecific(thread_end, my_ops);
	return 0;
}

size_t op_stacks_innermost(struct open_op *ops, size_t capacity, bool mine_first)
{
	struct open_op mine = op_stack_top(my_ops);
	size_t count = 0;

	if (mine.name && mine_first)
		ops[count++] = mine;
	for (const struct op_stack *stack = watching->stacks; stack && count < capacity; stack = stack->next) {
		ops[count] = op_stack_top(stack);
		count += stack != my_ops && ops[count].name;
	}
	if (mine.name && !mine_first && count < capacity)
		ops[count++] = mine;
	return count;
}

bool op_stacks_hold(uint64_t first, uint64_t last)
{
	for (const struct op_stack *stack = watching->stacks; stack; stack = stack->next) {
		uint32_t depth = __atomic_load_n(&stack->depth, __ATOMIC_ACQUIRE);

		for (size_t level = 0; level < least(depth, SPAN_DEPTH_MAX); level++) {
			uint64_t number = count_load(&stack->open[level].number);

			if (number >= first && number <= last)
				return true;
		}
	}
	return false;
}
