#include "tests/system/support/disk.h"

#include "proto/limits.h"

/* Each push has a new series with a long label, so that the store has to grow. */
static bool push_is_kept(struct connection connection)
{
	static unsigned pushes;

	send_raw(connection, format("{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"push\","
	                            "\"params\":{\"labels\":{\"push\":\"%0200u\"},\"counters\":{\"kept\":1}}}\n",
	                            pushes++));

	json_t *reply = receive(connection);

	ck_assert_msg(reply, "the daemon hung up");
	if (at(reply, "result"))
		return true;
	ck_assert_int_eq(integer_at(reply, "error/code"), RPC_STORE);
	return false;
}

int64_t disk_total_kept(void)
{
	json_t *all = at(ask("dump", "{'match':'kept','parts':['series']}"), "series"), *series;
	int64_t total = 0;
	size_t i;

	json_array_foreach(all, i, series)
		total += integer_at(series, "total");
	return total;
}

int64_t disk_fill_and_recover(void (*make_room)(void))
{
	struct connection connection = connection_open();
	int64_t kept = 0;

	while (push_is_kept(connection))
		ck_assert_int_lt(++kept, 100000);
	ck_assert_int_gt(kept, 0);
	ck_assert_str_eq(string_at(call(connection, "status", "{}"), "store/state"), "failing");
	for (int i = 0; i < 200; i++)
		kept += push_is_kept(connection);
	ck_assert_int_eq(disk_total_kept(), kept);

	make_room();
	WAIT_UNTIL(push_is_kept(connection));
	ck_assert_str_eq(string_at(call(connection, "status", "{}"), "store/state"), "ok");
	ck_assert_int_eq(disk_total_kept(), ++kept);
	connection_close(connection);
	return kept;
}
