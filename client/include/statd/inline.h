/* The updates that statd.h compiles into the caller. Programs use nothing here by name, but they carry it for good,
 * so none of it may change under one soname. The library can turn any of it off by zeroing a bound. */
#ifndef STATD_INLINE_H
#define STATD_INLINE_H

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

#define STATD_STACK_DEPTH 64

struct statd_stack {
	uint32_t depth;
	uint32_t open[STATD_STACK_DEPTH];
};

/* C++ has flexible arrays only as an extension. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wpedantic"

/* Where one thread's updates go. The kernel zeroes it in the child of any kind of fork. */
struct statd_slots {
	uint32_t count; /* of `slots` */
	uint32_t spans; /* spans from 1 to this may go on `stack` */
	struct statd_stack *stack;
	void *slots[]; /* by handle; NULL until this thread's first update */
};

#pragma GCC diagnostic pop

extern __thread struct statd_slots *statd_thread_slots __attribute__((tls_model("initial-exec")));

void statd_counter_add_slowly(statd_counter counter, uint64_t amount);
void statd_span_begin_slowly(statd_span span, uint64_t item);
void statd_span_end_slowly(statd_span span);

/* The library defines this as nothing in one place, to export the same functions. */
#ifndef STATD_INLINE
#define STATD_INLINE extern __inline__ __attribute__((gnu_inline, always_inline))
#endif

#define STATD_LOAD(place) __atomic_load_n(&(place), __ATOMIC_RELAXED)
#define STATD_LIKELY(condition) __builtin_expect(condition, 1)

STATD_INLINE void statd_counter_add(statd_counter counter, uint64_t amount)
{
	struct statd_slots *mine = statd_thread_slots;

	if (STATD_LIKELY(counter.id < STATD_LOAD(mine->count))) {
#ifdef __cplusplus
		uint64_t *total = static_cast<uint64_t *>(mine->slots[counter.id]);
#else
		uint64_t *total = (uint64_t *)mine->slots[counter.id];
#endif
		if (STATD_LIKELY(!!total)) {
			uint64_t sum = STATD_LOAD(*total) + amount;

			if (STATD_LIKELY(!((sum | amount) >> 63))) {
				__atomic_store_n(total, sum, __ATOMIC_RELAXED);
				return;
			}
		}
	}
	statd_counter_add_slowly(counter, amount);
}

STATD_INLINE void statd_span_begin(statd_span span, uint64_t item)
{
	struct statd_slots *mine = statd_thread_slots;

	if (STATD_LIKELY(span.id - 1 < STATD_LOAD(mine->spans))) {
		struct statd_stack *stack = mine->stack;
		uint32_t depth = stack->depth;

		if (STATD_LIKELY(depth < STATD_STACK_DEPTH)) {
			stack->open[depth] = span.id;
			__atomic_store_n(&stack->depth, depth + 1, __ATOMIC_RELEASE);
			return;
		}
	}
	statd_span_begin_slowly(span, item);
}

STATD_INLINE void statd_span_end(statd_span span)
{
	struct statd_slots *mine = statd_thread_slots;

	if (STATD_LIKELY(span.id - 1 < STATD_LOAD(mine->spans))) {
		struct statd_stack *stack = mine->stack;
		uint32_t top = stack->depth - 1;

		if (STATD_LIKELY(top < STATD_STACK_DEPTH && stack->open[top] == span.id)) {
			__atomic_store_n(&stack->depth, top, __ATOMIC_RELAXED);
			return;
		}
	}
	statd_span_end_slowly(span);
}

#undef STATD_LOAD
#undef STATD_LIKELY

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
