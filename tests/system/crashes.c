#include "tests/system/support/crash.h"
#include "tests/system/support/service.h"

START_TEST(two_hundred_kills_lose_nothing_and_count_nothing_twice)
{
	service_start("");
	crash_run((struct crash_plan){ .rounds = 200, .interrupt = service_kill, .workers = true });
	ck_assert_int_eq(service_number("NRestarts"), 201);
	WAIT_UNTIL(service_number("NFileDescriptorStore") == 0);
}
END_TEST

static void restart(void)
{
	MUST("systemctl restart statd");
}

START_TEST(restarts_lose_nothing)
{
	service_start("");
	crash_run((struct crash_plan){ .rounds = 20, .interrupt = restart, .workers = true });
}
END_TEST

/* With the socket left up, the first client to reconnect would start the daemon again. */
static void stop_then_start(void)
{
	MUST("systemctl stop statd.socket statd.service");
	ck_assert_int_eq(service_number("NFileDescriptorStore"), 0);
	MUST("systemctl start statd");
}

START_TEST(stop_then_start_loses_nothing_of_clients_that_stay)
{
	service_start("");
	crash_run((struct crash_plan){ .rounds = 15, .interrupt = stop_then_start });
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("crashes", two_hundred_kills_lose_nothing_and_count_nothing_twice, restarts_lose_nothing,
	                stop_then_start_loses_nothing_of_clients_that_stay);
}
