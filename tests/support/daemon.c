#include "tests/support/daemon.h"

#include <signal.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "proto/address.h"

static json_t *kept;

static json_t *keep(json_t *value)
{
	if (!kept)
		kept = json_array();
	json_array_append_new(kept, value);
	return value;
}

json_t *parsed(const char *text)
{
	json_error_t error;
	json_t *value = json_loads(text, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, &error);

	if (!value)
		ck_abort_msg("%s in: %.1500s", error.text, text);
	return keep(value);
}

static int try_connect(void)
{
	AUTO(drop_fd) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct sockaddr_un address;

	ck_assert_int_eq(address_from_path(getenv("STATD_SOCKET"), &address), 0);
	return connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0 ? take_fd(&fd) : -1;
}

static bool daemon_listens(pid_t daemon)
{
	AUTO(drop_fd) int fd = try_connect();

	if (fd < 0 && waitpid(daemon, nullptr, WNOHANG) == daemon)
		ck_abort_msg("statd did not start: %.1500s", file_read("statd.log"));
	return fd >= 0;
}

pid_t daemon_start(const char *options)
{
	/* At the samples' pace, a test whose memory rose for 8.4 s would earn a finding, as a sanitizer's does. */
	const char *pace = strstr(options, "--sample-interval") ? "" : "--sample-interval 20ms --growth-interval 1s";
	char *line = format("exec statd --state-dir state %s %s 2>>statd.log", pace, options);
	pid_t daemon = fork();

	if (daemon == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		execl("/bin/sh", "sh", "-c", line, nullptr);
		_exit(127);
	}
	WAIT_UNTIL(daemon_listens(daemon));
	ask("status", "{}");
	return daemon;
}

void daemon_stop(pid_t daemon, int signal)
{
	ck_assert_int_eq(kill(daemon, signal), 0);

	int status = child_wait(daemon);

	ck_assert_msg(status == (signal == SIGTERM ? 0 : 128 + signal), "statd ended with %d: %.1500s", status,
	              file_read("statd.log"));
}

struct connection connection_open(void)
{
	int fd = try_connect();

	ck_assert_msg(fd >= 0, "no daemon: %.1500s", file_read("statd.log"));
	return (struct connection){ fd, fdopen(fd, "r") };
}

void connection_close(struct connection connection)
{
	fclose(connection.replies);
}

void send_raw(struct connection connection, const char *text)
{
	for (size_t left = strlen(text); left;) {
		ssize_t sent = send(connection.fd, text, left, MSG_NOSIGNAL);

		if (sent < 0)
			ck_abort_msg("cannot send: %.1500s", file_read("statd.log"));
		text += sent;
		left -= (size_t)sent;
	}
}

json_t *receive(struct connection connection)
{
	AUTO(drop_memory) char *line = nullptr;
	size_t capacity = 0;

	return getline(&line, &capacity, connection.replies) > 0 ? parsed(line) : nullptr;
}

[[gnu::format(printf, 4, 0)]] static void send_message(struct connection connection, const char *id, const char *method,
                                                       const char *params, va_list list)
{
	AUTO(drop_memory) char *filled = nullptr;
	AUTO(drop_memory) char *line = nullptr;

	if (vasprintf(&filled, params, list) < 0 ||
	    asprintf(&line, "{'jsonrpc':'2.0',%s'method':'%s','params':%s}\n", id, method, filled) < 0)
		abort();
	for (char *quote = line; (quote = strchr(quote, '\''));)
		*quote = '"';
	send_raw(connection, line);
}

static json_t *receive_result(struct connection connection, const char *method)
{
	json_t *reply = receive(connection);

	if (!reply)
		ck_abort_msg("no reply to %s: %.1500s", method, file_read("statd.log"));
	if (!at(reply, "result"))
		ck_abort_msg("%s failed: %s", method, string_at(reply, "error/message"));
	return at(reply, "result");
}

void notify(struct connection connection, const char *method, const char *params, ...)
{
	va_list list;

	va_start(list, params);
	send_message(connection, "", method, params, list);
	va_end(list);
}

json_t *call(struct connection connection, const char *method, const char *params, ...)
{
	va_list list;

	va_start(list, params);
	send_message(connection, "'id':1,", method, params, list);
	va_end(list);
	return receive_result(connection, method);
}

const char *refusal(struct connection connection, int code, const char *method, const char *params, ...)
{
	va_list list;

	va_start(list, params);
	send_message(connection, "'id':1,", method, params, list);
	va_end(list);

	json_t *reply = receive(connection);

	ck_assert_msg(at(reply, "error"), "%s %.200s was not refused", method, params);
	ck_assert_msg(integer_at(reply, "error/code") == code, "%s %.200s gave code %d: %s", method, params,
	              (int)integer_at(reply, "error/code"), string_at(reply, "error/message"));
	return string_at(reply, "error/message");
}

json_t *ask(const char *method, const char *params, ...)
{
	struct connection connection = connection_open();
	va_list list;

	va_start(list, params);
	send_message(connection, "'id':1,", method, params, list);
	va_end(list);

	json_t *result = receive_result(connection, method);

	connection_close(connection);
	return result;
}

static json_t *pick(json_t *array, const char *member, const char *wanted)
{
	json_t *element;
	size_t i;

	json_array_foreach(array, i, element) {
		json_t *value = json_object_get(element, member);

		if (json_is_string(value)
		            ? strcmp(json_string_value(value), wanted) == 0
		            : json_is_integer(value) && json_integer_value(value) == strtoll(wanted, nullptr, 10))
			return element;
	}
	return nullptr;
}

json_t *at(json_t *root, const char *path)
{
	AUTO(drop_memory) char *copy = strdup(path);

	for (char *rest = copy, *step; root && (step = strsep(&rest, "/"));) {
		const char *member = strsep(&step, "=");

		if (step)
			root = pick(root, member, step);
		else if (json_is_array(root))
			root = json_array_get(root, strtoul(member, nullptr, 10));
		else
			root = json_object_get(root, member);
	}
	return root;
}

static json_t *typed_at(json_t *root, const char *path, json_type type)
{
	json_t *value = at(root, path);

	if (!value || json_typeof(value) != type)
		ck_abort_msg("nothing of the right type at %s in %.2500s", path, json_dumps(root, JSON_ENCODE_ANY));
	return value;
}

int64_t integer_at(json_t *root, const char *path)
{
	return json_integer_value(typed_at(root, path, JSON_INTEGER));
}

const char *string_at(json_t *root, const char *path)
{
	return json_string_value(typed_at(root, path, JSON_STRING));
}

size_t length_at(json_t *root, const char *path)
{
	return json_array_size(typed_at(root, path, JSON_ARRAY));
}

int64_t total_of(const char *name)
{
	json_t *total =
		at(ask("dump", "{'match':'%s','by':'name','parts':['series']}", name), "series/kind=counter/total");

	return total ? json_integer_value(total) : -1;
}
