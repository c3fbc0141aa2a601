/* The daemon under much input: lines parsed ahead, the store's log being rewritten, and very many span names. */
#include <signal.h>

#include "tests/support/worker.h"

#define LONG_NAME "%0180d"

/* The caller frees it. */
static char *stream_of(void (*write_lines)(FILE *stream))
{
	char *text = nullptr;
	size_t size = 0;
	FILE *stream = open_memstream(&text, &size);

	write_lines(stream);
	ck_assert_int_eq(fclose(stream), 0);
	return text;
}

static void write_mixed_lines(FILE *stream)
{
	for (int i = 1; i <= 20000; i++) {
		fprintf(stream,
		        "{\"jsonrpc\":\"2.0\",\"method\":\"push\",\"params\":{\"counters\":{\"c\":%d},\"gauges\":{"
		        "\"g\":%d}}}%s\n",
		        i, i, i % 7 ? "" : "\r\n");
		if (i % 1000 == 0)
			fputs("{\"cut\":\n", stream);
	}
}

START_TEST(lines_that_come_at_once_keep_their_order_and_their_errors)
{
	daemon_start("");

	AUTO(drop_memory) char *lines = stream_of(write_mixed_lines);
	struct connection connection = connection_open();

	send_raw(connection, lines);
	for (int i = 0; i < 20; i++)
		ck_assert_int_eq(integer_at(receive(connection), "error/code"), -32700);

	json_t *dump = call(connection, "dump", "{}");

	ck_assert_int_eq(integer_at(dump, "series/name=c/total"), 20000 * 20001 / 2);
	ck_assert_int_eq(integer_at(dump, "series/name=g/value"), 20000);
	connection_close(connection);
}
END_TEST

static void write_wide_counters(FILE *stream)
{
	for (int i = 0; i < 1000; i++)
		fprintf(stream, "%s\"" LONG_NAME "\":1", i ? "," : "", i);
}

static void push_wide(struct connection connection, int app, const char *counters)
{
	send_raw(connection,
	         format("{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"push\",\"params\":{\"app\":\"%d\",\"counters\":{",
	                app));
	send_raw(connection, counters);
	send_raw(connection, "}}}\n");
	ck_assert_ptr_nonnull(at(receive(connection), "result"));
}

START_TEST(the_store_levels_off_and_keeps_what_is_old)
{
	AUTO(drop_memory) char *counters = stream_of(write_wide_counters);
	pid_t daemon = daemon_start("");
	struct connection connection = connection_open();
	const int rounds = 400; /* of 185 kB each */

	call(connection, "push", "{'counters':{'old':7,'gone':1},'timers':{'t':[5,900]}}");
	call(connection, "forget", "{'match':'gone'}");
	for (int round = 0; round < rounds; round++)
		push_wide(connection, 0, counters);
	ck_assert_int_lt(integer_at(call(connection, "status", "{}"), "store/size"), 40 * MIB);
	connection_close(connection);
	daemon_stop(daemon, SIGKILL);

	daemon_start("");
	ck_assert_int_eq(total_of("old"), 7);
	ck_assert_int_eq(total_of("gone"), -1);
	ck_assert_int_eq(total_of(format(LONG_NAME, 999)), rounds);
	ck_assert_int_eq(integer_at(ask("dump", "{'match':'t'}"), "series/0/max_ns"), 900);
}
END_TEST

START_TEST(forgetting_gives_the_disk_back)
{
	AUTO(drop_memory) char *counters = stream_of(write_wide_counters);
	pid_t daemon = daemon_start("");
	struct worker worker = worker_start("ended");

	call(worker.connection, "push", "{'counters':{'kept':7}}");
	worker_exit(worker, 0);

	struct connection connection = connection_open();

	for (int app = 0; app < 400; app++)
		push_wide(connection, app, counters);
	ck_assert_int_gt(integer_at(ask("status", "{}"), "store/size"), 64 * MIB);
	ck_assert_int_eq(integer_at(ask("forget", "{'match':'0*'}"), "series"), 400000);
	WAIT_UNTIL(integer_at(ask("status", "{}"), "store/size") < (int64_t)(24 * MIB));
	connection_close(connection);
	daemon_stop(daemon, SIGKILL);

	daemon_start("");
	ck_assert_uint_eq(length_at(ask("dump", "{}"), "series"), 1);
	ck_assert_int_eq(total_of("kept"), 7);
	ck_assert_str_eq(string_at(process_of(worker.pid), "app"), "ended");
}
END_TEST

static void write_many_spans(FILE *stream)
{
	static int name;

	for (int i = 0; i < 50001; i++)
		fprintf(stream,
		        "{\"jsonrpc\":\"2.0\",\"method\":\"span.record\",\"params\":{\"name\":\"%d\",\"began\":1}}\n",
		        name++);
}

START_TEST(a_summary_of_too_many_names_is_refused)
{
	daemon_start("");

	struct worker workers[] = { worker_start("a"), worker_start("b") };

	ask("profile.start", "{}");
	for (size_t i = 0; i < LENGTH(workers); i++) {
		AUTO(drop_memory) char *lines = stream_of(write_many_spans);

		send_raw(workers[i].connection, lines);
	}
	ASSERT_CONTAINS(refusal(workers[0].connection, -32002, "profile.summary", "{}"), "100000 span names");
	ck_assert_uint_eq(length_at(ask("profile.summary", "{'app':'b'}"), "spans"), 50001);
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("volume", a_summary_of_too_many_names_is_refused,
	                lines_that_come_at_once_keep_their_order_and_their_errors,
	                the_store_levels_off_and_keeps_what_is_old, forgetting_gives_the_disk_back);
}
