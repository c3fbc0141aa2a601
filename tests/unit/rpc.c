/* The socket: lines, batches, errors, and JSON as people send it. */
#include <signal.h>
#include <sys/socket.h>

#include "proto/limits.h"
#include "tests/support/worker.h"

#define PUSH "{'jsonrpc':'2.0','method':'push','params':{'counters':{'n':1}}}"
#define STATUS(id) "{'jsonrpc':'2.0','id':" #id ",'method':'status'}"

static char *quoted(const char *text)
{
	char *copy = format("%s", text);

	for (char *quote = copy; (quote = strchr(quote, '\''));)
		*quote = '"';
	return copy;
}

static json_t *exchange(struct connection connection, const char *line)
{
	send_raw(connection, quoted(format("%s\n", line)));
	return receive(connection);
}

static struct connection start(void)
{
	daemon_start("");
	return connection_open();
}

/* `count` copies of the item, with commas between. */
static char *repeated(const char *item, size_t count)
{
	char *text = format("%*s", (int)(count * (strlen(item) + 1)), ""), *end = text;

	for (size_t i = 0; i < count; i++)
		end = stpcpy(stpcpy(end, i ? "," : ""), item);
	return text;
}

START_TEST(socat_alone_pushes_a_counter_and_registers_a_watch)
{
	daemon_start("");
	file_write("lines", quoted(PUSH "\n{'jsonrpc':'2.0','id':1,'method':'watch.add','params':"
	                                "{'name':'w','address':'0x7f00','size':4096,'dtype':'f32','frozen':true}}\n"));

	struct outcome socat = shell("socat -t 60 - UNIX:\"$STATD_SOCKET\" <lines");
	json_t *dump = parsed(shell("statctl dump --json").out);

	ck_assert_str_eq(socat.out, quoted("{'jsonrpc':'2.0','id':1,'result':{}}\n"));
	ck_assert_int_eq(integer_at(dump, "series/name=n/total"), 1);
	ck_assert_int_eq(integer_at(dump, "watches/name=w/size"), 4096);
	ck_assert_str_eq(string_at(dump, "watches/name=w/dtype"), "f32");
	ck_assert(json_is_true(at(dump, "watches/name=w/frozen")) && json_is_null(at(dump, "watches/name=w/pid")));
}
END_TEST

START_TEST(lines_may_be_cut_anywhere_and_end_in_any_way)
{
	static const char *const endings[] = { "\n", "\r\n", "\n\n", " \t\r\n \r\n" };
	struct connection connection = start();

	for (int i = 0; i < 200; i++) {
		char *line = quoted(format(" " PUSH "%s", endings[random_below(LENGTH(endings))]));
		int cut = (int)random_below(strlen(line));

		send_raw(connection, format("%.*s", cut, line));
		ask("status", "{}");
		send_raw(connection, line + cut);
	}
	send_raw(connection, quoted(STATUS(7)));
	shutdown(connection.fd, SHUT_WR);

	json_t *reply = receive(connection);

	ck_assert_int_eq(integer_at(reply, "id"), 7);
	ck_assert_int_eq(integer_at(reply, "result/bad_notifications"), 0);
	ck_assert_ptr_null(receive(connection));
	ck_assert_int_eq(total_of("n"), 200);
}
END_TEST

START_TEST(a_byte_order_mark_is_passed_over)
{
	ck_assert_ptr_nonnull(at(exchange(start(), "\xef\xbb\xbf" STATUS(1)), "result"));
}
END_TEST

START_TEST(a_sender_that_hangs_up_at_once_is_still_heard)
{
	pid_t daemon = daemon_start("");

	process_pause(daemon);

	struct connection connection = connection_open();

	send_raw(connection, quoted(STATUS(1) "\n" PUSH "\n" STATUS(2) "\n" PUSH));
	connection_close(connection);
	kill(daemon, SIGCONT);
	WAIT_UNTIL(total_of("n") == 2);
	daemon_stop(daemon, SIGTERM);
}
END_TEST

START_TEST(replies_come_in_order_with_the_id_that_was_sent)
{
	static const char *const ids[] = { "0", "-5", "9223372036854775807", "1.5", "null", "''", "'a\\n\\\"\u00e9'" };
	struct connection connection = start();

	for (size_t i = 0; i < LENGTH(ids); i++)
		send_raw(connection, quoted(format("{'method':'%s','id':%s,'jsonrpc':'2.0'}\n",
		                                   i % 2 ? "status" : "dump", ids[i])));
	for (size_t i = 0; i < LENGTH(ids); i++) {
		json_t *reply = receive(connection);

		ck_assert_msg(json_equal(at(reply, "id"), parsed(quoted(ids[i]))) && at(reply, "result"), "id %s",
		              ids[i]);
		ck_assert_str_eq(string_at(reply, "jsonrpc"), "2.0");
	}
}
END_TEST

START_TEST(a_batch_gets_one_line_with_a_reply_for_each_request)
{
	struct connection connection = start();
	json_t *replies = exchange(connection, "[" PUSH ",{'jsonrpc':'2.0','id':1,'method':'dump'},5,"
	                                       "{'jsonrpc':'2.0','id':2,'method':'nope'}," STATUS(3) "," PUSH "]");

	ck_assert_uint_eq(json_array_size(replies), 4);
	ck_assert_int_ge(integer_at(replies, "id=1/result/series/name=n/total"), 1);
	ck_assert_int_eq(integer_at(replies, "1/error/code"), RPC_INVALID_REQUEST);
	ck_assert_int_eq(integer_at(replies, "id=2/error/code"), RPC_METHOD_NOT_FOUND);
	ck_assert_int_eq(integer_at(replies, "id=3/result/protocol"), PROTOCOL_VERSION);

	ck_assert_int_eq(integer_at(exchange(connection, "[" PUSH "," PUSH "]\n" STATUS(4)), "id"), 4);
	ck_assert_int_eq(total_of("n"), 4);
}
END_TEST

START_TEST(each_bad_line_gets_its_code_and_the_connection_goes_on)
{
	static const struct {
		int code;
		const char *line;
	} cases[] = {
		{ RPC_PARSE_ERROR, "GET / HTTP/1.1" },
		{ RPC_PARSE_ERROR, "{'jsonrpc':'2.0','id':1,'method':'push','params':{'counters':{'n':1}}" },
		{ RPC_PARSE_ERROR, "{'jsonrpc':'2.0','id':1,'method':'push','params':{'counters':{'n':1,}}}" },
		{ RPC_PARSE_ERROR, "{'jsonrpc':'2.0','id':1,'method':'push','params':{'counters':{'n':01}}}" },
		{ RPC_PARSE_ERROR, "{'jsonrpc':'2.0','id':1,'method':'push','params':{'counters':{'\xff':1}}}" },
		{ RPC_PARSE_ERROR, "{'jsonrpc':'2.0','id':1,'method':'push','params':{'counters':{'\\ud800':1}}}" },
		{ RPC_PARSE_ERROR, "{'jsonrpc':'2.0','id':1,'method':'push','params':{'counters':{'n':1,'n':1}}}" },
		{ RPC_PARSE_ERROR, PUSH " x" },
		{ RPC_INVALID_REQUEST, "5" },
		{ RPC_INVALID_REQUEST, "[]" },
		{ RPC_INVALID_REQUEST, "{}" },
		{ RPC_INVALID_REQUEST, "{'jsonrpc':'1.0','id':1,'method':'status'}" },
		{ RPC_INVALID_REQUEST, "{'jsonrpc':'2.0','id':1,'method':5}" },
		{ RPC_INVALID_REQUEST, "{'jsonrpc':'2.0','id':{},'method':'status'}" },
		{ RPC_METHOD_NOT_FOUND, "{'jsonrpc':'2.0','id':1,'method':'statu'}" },
		{ RPC_INVALID_PARAMS, "{'jsonrpc':'2.0','id':1,'method':'push','params':[1]}" },
		{ RPC_VERSION, "{'jsonrpc':'2.0','id':1,'method':'hello','params':{'version':2}}" },
		{ RPC_STATE, "{'jsonrpc':'2.0','id':1,'method':'heartbeat.beat','params':{'name':'h'}}" },
		{ RPC_NOT_FOUND, "{'jsonrpc':'2.0','id':1,'method':'watch.remove','params':{'name':'w'}}" },
	};
	struct connection connection = start();

	for (size_t i = 0; i < LENGTH(cases); i++) {
		json_t *reply = exchange(connection, cases[i].line);

		ck_assert_msg(json_integer_value(at(reply, "error/code")) == cases[i].code, "case %zu: %s", i,
		              json_dumps(reply, 0));
		ck_assert(at(reply, "id") && !at(reply, "result") && *string_at(reply, "error/message"));
	}
	ck_assert_uint_eq(length_at(call(connection, "dump", "{}"), "series"), 0);
	ASSERT_CONTAINS(refusal(connection, RPC_METHOD_NOT_FOUND, "no.such", "{}"), "no.such");
	ASSERT_CONTAINS(refusal(connection, RPC_INVALID_PARAMS, "status", "{'verbose':true}"), "verbose");
}
END_TEST

START_TEST(a_bad_notification_is_counted_and_raised_but_not_answered)
{
	struct connection connection = start();

	notify(connection, "push", "{'counters':{'n':-1}}");
	notify(connection, "nope", "{}");
	ck_assert_int_eq(integer_at(call(connection, "status", "{}"), "bad_notifications"), 2);
	WAIT_UNTIL(json_integer_value(at(findings_of("dropped"), "name=notification/count")) == 2);
	ck_assert_uint_eq(json_array_size(findings_of("dropped")), 1);
}
END_TEST

START_TEST(a_line_may_be_one_mebibyte_and_no_more)
{
	struct connection connection = start();
	const char *request = "{'jsonrpc':'2.0','id':1,'method':'push','params':{'counters':{'n':1}}}";
	const int sizes[] = { REQUEST_BYTES_MAX + 1, 5 * REQUEST_BYTES_MAX };

	ck_assert_ptr_nonnull(at(exchange(connection, format("%*s", REQUEST_BYTES_MAX, request)), "result"));
	ck_assert_ptr_nonnull(at(exchange(connection, format("%*s\r", REQUEST_BYTES_MAX, request)), "result"));
	for (size_t i = 0; i < LENGTH(sizes); i++)
		ck_assert_int_eq(integer_at(exchange(connection, format("%*s", sizes[i], request)), "error/code"),
		                 RPC_LIMIT);
	ck_assert_int_eq(integer_at(call(connection, "dump", "{}"), "series/0/total"), 2);
}
END_TEST

START_TEST(a_message_may_hold_ten_thousand_items_and_no_more)
{
	struct connection connection = start();
	const char *pair = format("%d,1", (int)json_integer_value(call(connection, "counter.get", "{'name':'n'}")));
	const char *too_many = repeated("5", REQUEST_ITEMS_MAX + 1);

	call(connection, "push", "{'timers':{'t':[%s]}}", repeated("5", REQUEST_ITEMS_MAX));
	ASSERT_CONTAINS(refusal(connection, RPC_LIMIT, "push", "{'timers':{'t':[%s]}}", too_many), "items");
	refusal(connection, RPC_LIMIT, "counter.add", "[%s]", repeated(pair, REQUEST_ITEMS_MAX + 1));

	send_raw(connection, quoted(format("[%s]\n", repeated(PUSH, REQUEST_ITEMS_MAX))));
	json_t *reply = exchange(connection, format("[%s]", repeated(PUSH, REQUEST_ITEMS_MAX + 1)));

	ck_assert_int_eq(integer_at(reply, "error/code"), RPC_LIMIT);
	ck_assert_int_eq(total_of("n"), REQUEST_ITEMS_MAX);
	ck_assert_int_eq(integer_at(ask("dump", "{}"), "series/name=t/count"), REQUEST_ITEMS_MAX);
}
END_TEST

START_TEST(deep_nesting_is_refused)
{
	struct connection connection = start();
	char *line = memset(format("%*s", REQUEST_BYTES_MAX / 2, ""), '[', REQUEST_BYTES_MAX / 2);

	ck_assert_ptr_nonnull(at(exchange(connection, line), "error"));
	call(connection, "status", "{}");
}
END_TEST

/* Sends the line and a request behind it. Whatever comes back must be JSON. */
static void send_and_drain(struct connection connection, const char *line)
{
	json_t *reply = exchange(connection, format("%s\n" STATUS(77777), line));

	while (reply && json_integer_value(at(reply, "id")) != 77777)
		reply = receive(connection);
	ck_assert_msg(reply, "no reply after %s: %.1500s", line, file_read("statd.log"));
}

START_TEST(damaged_messages_never_harm_the_daemon)
{
	static const char *const messages[] = {
		"'push','params':{'app':'a','labels':{'k':1},'counters':{'n':1}}",
		"'push','params':{'gauges':{'g':1.5},'timers':{'t':[1,2]}}",
		"'push','params':{'gauge_steps':{'g':-1},'resources':{'r':{'acquired':1,'unpaired':true}}}",
		"'counter.get','params':{'name':'n','labels':{'k':'v'}}",
		"'counter.add','params':[0,3,0,5]",
		"'watch.add','params':{'name':'w','size':4096,'address':'0x7f00','dtype':'f32'}",
		"'report','params':{'kind':'k','message':'m','name':'n','op':'o'}",
		"'dump','params':{'match':'[n]*','by':'process','parts':['series'],'since_ns':5}",
		"'reset','params':{'match':'t'}",
		"'forget','params':{'match':'n*'}",
	};
	static const char bytes[] = "{}[]',:-+.0123456789eE\\* \x01\xc3";
	pid_t daemon = daemon_start("");
	struct connection connection = connection_open();

	for (int round = 0; round < 4000; round++) {
		char *body = format("%s", messages[random_below(LENGTH(messages))]);

		for (uint64_t changes = random_below(3); changes; changes--)
			body[random_below(strlen(body))] = bytes[random_below(sizeof(bytes) - 1)];
		send_and_drain(connection, format("{'jsonrpc':'2.0',%s'method':%s}", round % 2 ? "'id':1," : "", body));
	}
	daemon_stop(daemon, SIGTERM);
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("rpc", socat_alone_pushes_a_counter_and_registers_a_watch,
	                lines_may_be_cut_anywhere_and_end_in_any_way, a_byte_order_mark_is_passed_over,
	                a_sender_that_hangs_up_at_once_is_still_heard, replies_come_in_order_with_the_id_that_was_sent,
	                a_batch_gets_one_line_with_a_reply_for_each_request,
	                each_bad_line_gets_its_code_and_the_connection_goes_on,
	                a_bad_notification_is_counted_and_raised_but_not_answered,
	                a_line_may_be_one_mebibyte_and_no_more, a_message_may_hold_ten_thousand_items_and_no_more,
	                deep_nesting_is_refused, damaged_messages_never_harm_the_daemon);
}
