/* An op is a span with a check at each end. The checks lie outside the span, so a profile shows the op's own time. */
#include <errno.h>

#include "client/lib/op_stack.h"
#include "client/lib/process.h"
#include "client/lib/watch_blame.h"
#include "client/tensor/pass.h"

static const struct entry **cached_name(const char *op)
{
	return &my_ops->names[(uintptr_t)op * UINT64_C(0x9e3779b97f4a7c15) >> (64 - OP_NAME_CACHE_BITS)];
}

static int name_find_slowly(const char *op, const struct entry **ret_name)
{
	int saved_errno = errno, r = statd_span_get(op).id ? 0 : -errno;

	errno = saved_errno;
	if (r == 0)
		r = process_lock();
	if (r < 0)
		return r;
	*ret_name = names_find(&(struct request){ KIND_SPAN, op, nullptr, 0 });
	process_unlock();
	return *ret_name ? 0 : -ENOMEM;
}

static int name_find(const char *op, const struct entry **ret_name)
{
	const struct entry *name = my_ops && op ? *cached_name(op) : nullptr;

	if (!name || strcmp(name->key, op) != 0)
		name = names_find(&(struct request){ KIND_SPAN, op, nullptr, 0 });
	if (!name)
		return name_find_slowly(op, ret_name);
	process_visit();
	*ret_name = name;
	return 0;
}

static int begin_slowly(const struct entry *name)
{
	int r = watching_lock();
	bool in_read = r == -EDEADLK; /* then the lock is ours already, and the op is only a span */

	if (r < 0 && !in_read)
		return r;
	r = op_stack_join();
	if (r == 0 && !in_read) {
		r = watches_check(&(struct moment){ .phase = PHASE_BEFORE, .op = name });
		r += blame_settle(watching->ops_begun);
	}
	if (r >= 0)
		op_stack_push(my_ops, (struct open_op){ name, ++watching->ops_begun });
	if (!in_read)
		watching_unlock();
	return r;
}

int statd_op_begin(const char *op)
{
	const struct entry *name;
	int r = name_find(op, &name);

	if (r < 0)
		return r;
	if (my_ops && watching_is_quiet())
		op_stack_push(my_ops, (struct open_op){ name, 0 });
	else
		r = begin_slowly(name);
	if (r < 0)
		return r;
	*cached_name(op) = name;
	statd_span_begin((statd_span){ name->id }, 0);
	return r;
}

static int end_locked(const statd_tensor *outputs, size_t count)
{
	op_stack_join();

	struct open_op op = op_stack_top(my_ops);
	struct moment moment = { PHASE_AFTER, op.name, outputs, count };

	blame_excuse(op.number, &moment);

	int findings = watches_check(&moment);

	findings += rule_apply(&moment);
	op_stack_pop(my_ops);
	watching->last_op = op.name;
	return findings + blame_settle(op.number);
}

static int outputs_validate(const statd_tensor *outputs, size_t count)
{
	int r = count && !outputs ? -EINVAL : 0;

	for (size_t i = 0; r == 0 && i < count; i++)
		r = tensor_validate(&outputs[i]);
	return r;
}

int statd_op_end(const statd_tensor *outputs, size_t count)
{
	const struct entry *name = op_stack_top(my_ops).name;

	if (!name)
		return -EINVAL;
	statd_span_end((statd_span){ name->id });

	int error = outputs_validate(outputs, count), findings = 0;

	if (watching_is_quiet() || watching_lock() < 0) {
		op_stack_pop(my_ops);
	} else {
		findings = end_locked(outputs, outputs ? count : 0);
		watching_unlock();
	}
	return error < 0 ? error : findings;
}
