/* An order to record that comes at the worst moment: just as a thread leaves the library's lock. */
#include <dlfcn.h>

#include "tests/trace/events.h"

static thread_local bool stops_after_lock;

[[gnu::visibility("default")]] int pthread_mutex_unlock(pthread_mutex_t *mutex)
{
	typeof(pthread_mutex_unlock) *unlock = dlsym(RTLD_NEXT, "pthread_mutex_unlock");
	int r = unlock(mutex);

	if (stops_after_lock) {
		stops_after_lock = false;
		client_breakpoint();
	}
	return r;
}

/* The test gives an order at each breakpoint. The first sends the next span to the lock, and the second meets it. */
static void invite_orders(void)
{
	client_breakpoint();
	stops_after_lock = true;
}

static void nest_between_orders(void)
{
	statd_span outer = statd_span_get("outer"), inner = statd_span_get("inner"),
		   instant = statd_span_get("instant");

	client_breakpoint();
	statd_span_begin(outer, 1);
	invite_orders();
	statd_span_begin(inner, 2);
	invite_orders();
	statd_span_event(instant, 3);
	statd_span_end(inner);
	invite_orders();
	statd_span_end(outer);
}

START_TEST(a_repeated_order_costs_no_span_its_place)
{
	daemon_start("");

	pid_t child = client_start(nest_between_orders);

	WAIT_UNTIL(length_at(ask("dump", "{}"), "processes"));
	for (int i = 0; i < 7; i++) {
		client_await_breakpoint();
		ck_assert_int_eq(integer_at(ask("profile.start", "{'pid':%d}", child), "processes"), 1);
		client_resume();
	}
	ck_assert_int_eq(child_wait(child), 0);
	process_ended(child);

	struct events events = trace_save("{}");
	const struct event *outer = event_named(events, 'X', "outer"), *inner = event_named(events, 'X', "inner");

	ck_assert_ptr_eq(inner->parent, outer);
	ck_assert_int_gt(inner->began, outer->began);
	ck_assert_int_eq(event_named(events, 'i', "instant")->item, 3);
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("profile_orders", a_repeated_order_costs_no_span_its_place);
}
