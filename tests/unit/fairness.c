/* Clients that never read, trickle or flood. A daemon that waited for one would hang these tests. */
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>

#include "proto/limits.h"
#include "tests/support/worker.h"

#define DUMP "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"dump\"}\n"
#define STATUS "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"status\"}\n"
#define PUSH "{\"jsonrpc\":\"2.0\",\"method\":\"push\",\"params\":{\"counters\":{\"n\":1}}}\n"
#define SERIES 50000 /* a dump of several MiB, which no socket buffer holds */

static void fill(void)
{
	struct connection connection = connection_open();

	for (int i = 0; i < SERIES; i++)
		notify(connection, "push", "{'counters':{'s%05d':1}}", i);
	call(connection, "status", "{}");
	connection_close(connection);
}

static void assert_others_are_served(void)
{
	int64_t before = total_of("other");

	for (int i = 0; i < 20; i++)
		ask("push", "{'counters':{'other':1}}");
	ck_assert_int_eq(total_of("other"), (before < 0 ? 0 : before) + 20);
}

static bool ready(struct connection connection, short event, int milliseconds)
{
	return poll(&(struct pollfd){ connection.fd, event, 0 }, 1, milliseconds) == 1;
}

/* Sends the line until the daemon takes no more. Returns how often. */
static int send_until_full(struct connection connection, const char *line)
{
	int count = 0;

	for (; ready(connection, POLLOUT, 200); count++) {
		if (count == 1000000)
			ck_abort_msg("the daemon reads without end from a client that does not");
		send_raw(connection, line);
	}
	return count;
}

START_TEST(a_client_that_never_reads_is_held_back_and_loses_nothing)
{
	daemon_start("");

	struct connection deaf = connection_open();
	int count = send_until_full(deaf, PUSH STATUS);

	assert_others_are_served();
	for (int i = 0; i < count; i++)
		ck_assert_ptr_nonnull(at(receive(deaf), "result"));
	ck_assert_int_eq(total_of("n"), count);
}
END_TEST

START_TEST(unread_dumps_take_little_memory_and_hold_nobody)
{
	pid_t daemon = daemon_start("");
	struct connection deaf[40];

	fill();

	uint64_t memory = memory_of(daemon, "RssAnon");

	for (size_t i = 0; i < LENGTH(deaf); i++) {
		deaf[i] = connection_open();
		send_raw(deaf[i], DUMP DUMP DUMP);
	}
	for (size_t i = 0; i < LENGTH(deaf); i++)
		WAIT_UNTIL(ready(deaf[i], POLLIN, 0));
	assert_others_are_served();
	if (MEMORY_IS_TRUE)
		ck_assert_uint_le(memory_of(daemon, "RssAnon"), memory + 32 * MIB);
	for (size_t i = 1; i < LENGTH(deaf); i++)
		connection_close(deaf[i]);
	ck_assert_uint_ge(length_at(receive(deaf[0]), "result/series"), SERIES);
	daemon_stop(daemon, SIGTERM);
}
END_TEST

START_TEST(a_dump_in_progress_survives_changes_behind_it)
{
	pid_t daemon = daemon_start("");
	struct worker worker = worker_start("default");
	struct connection slow = connection_open();
	const char *previous = "";
	json_t *one;
	size_t i, kept = 0;

	fill();
	for (i = 0; i < SERIES; i += 10)
		notify(worker.connection, "push", "{'counters':{'s%05zu':1}}", i);
	call(worker.connection, "status", "{}");
	send_raw(slow, DUMP);
	WAIT_UNTIL(ready(slow, POLLIN, 0));

	worker_exit(worker, 0);
	process_ended(worker.pid);
	ask("forget", "{'match':'s*[1-9]'}");
	ask("push", "{'counters':{'a':1,'s2':1,'z':1}}");

	json_t *all = at(receive(slow), "result/series");

	json_array_foreach(all, i, one) {
		const char *name = string_at(one, "name");
		bool shared = strlen(name) == 6 && name[5] == '0';

		if (strcmp(previous, name) >= 0 || integer_at(one, "total") != 1 + shared)
			ck_abort_msg("after %s came %s", previous, json_dumps(one, 0));
		kept += shared;
		previous = name;
	}
	ck_assert_uint_eq(kept, SERIES / 10);
	daemon_stop(daemon, SIGTERM);
}
END_TEST

START_TEST(a_line_may_come_a_byte_at_a_time)
{
	daemon_start("");

	struct connection slow = connection_open();

	for (const char *byte = PUSH STATUS; *byte; byte++) {
		send_raw(slow, format("%c", *byte));
		ask("push", "{'counters':{'other':1}}");
	}
	ck_assert_ptr_nonnull(at(receive(slow), "result"));
	ck_assert_int_eq(total_of("n"), 1);
}
END_TEST

/* A child that sends 64 KiB of this text over and over. */
static pid_t flood_with(const char *text)
{
	pid_t child = child_start();

	if (child)
		return child;

	struct connection connection = connection_open();
	static char block[64 * KIB];

	for (char *end = block; end + strlen(text) < block + sizeof(block);)
		end = stpcpy(end, text);
	while (send(connection.fd, block, strlen(block), MSG_NOSIGNAL) > 0)
		continue;
	_exit(0);
}

START_TEST(floods_leave_room_for_others)
{
	pid_t daemon = daemon_start("");
	uint64_t memory = memory_of(daemon, "RssAnon");
	const pid_t floods[] = { flood_with(PUSH), flood_with("\n"), flood_with("a line that never ends"),
		                 flood_with("no JSON\n"), flood_with("{\"jsonrpc\":\"2.0\",\"method\":\"nope\"}\n") };

	WAIT_UNTIL(total_of("n") > 100000);
	assert_others_are_served();
	if (MEMORY_IS_TRUE)
		ck_assert_uint_le(memory_of(daemon, "RssAnon"), memory + 32 * MIB);
	ck_assert_uint_le(strlen(file_read("statd.log")), 64 * KIB);
	daemon_stop(daemon, SIGTERM);
	for (size_t i = 0; i < LENGTH(floods); i++)
		child_wait(floods[i]);
}
END_TEST

START_TEST(unfinished_lines_count_against_a_limit)
{
	pid_t daemon = daemon_start("--limit buffers=4M");
	uint64_t memory = memory_of(daemon, "RssAnon");
	const char *unfinished = format("%-*s", REQUEST_BYTES_MAX / 2, "[");
	struct connection early = connection_open(), hoarders[100];

	for (size_t i = 0; i < LENGTH(hoarders); i++) {
		hoarders[i] = connection_open();
		send(hoarders[i].fd, unfinished, strlen(unfinished), MSG_NOSIGNAL);
	}
	ck_assert_int_gt(integer_at(call(early, "status", "{}"), "limits/buffers/refused"), 0);
	if (MEMORY_IS_TRUE)
		ck_assert_uint_le(memory_of(daemon, "RssAnon"), memory + 16 * MIB);
	for (size_t i = 0; i < LENGTH(hoarders); i++)
		connection_close(hoarders[i]);
	WAIT_UNTIL(integer_at(call(early, "status", "{}"), "limits/buffers/used") < (int64_t)MIB);
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("fairness", a_client_that_never_reads_is_held_back_and_loses_nothing,
	                unread_dumps_take_little_memory_and_hold_nobody, a_dump_in_progress_survives_changes_behind_it,
	                a_line_may_come_a_byte_at_a_time, floods_leave_room_for_others,
	                unfinished_lines_count_against_a_limit);
}
