#include "client/rpc/rpc.h"

#include <errno.h>
#include <poll.h>
#include <stdarg.h>
#include <string.h>

#define BUFFER_SIZE_MIN (64 * KIB)
#define TRY(call)                  \
	do {                       \
		int r_ = (call);   \
		if (r_ < 0)        \
			return r_; \
	} while (0)

/* The daemon starts every good reply this way, so a large result can be read as it comes. */
static const char result_head[] = "{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":";
static const char result_tail[] = "}\n";

PRINTF(3) static int fail(struct rpc *rpc, int error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(rpc->message, sizeof(rpc->message), format, arguments);
	va_end(arguments);
	return error;
}

/* A reply that was read in part leaves the connection useless. */
static int hang_up(struct rpc *rpc, int error)
{
	const char *path = rpc->address.sun_path;

	rpc_close(rpc);
	if (error == -EAGAIN)
		return fail(rpc, -ETIMEDOUT, "the daemon on %s has not answered for %d s", path, rpc->patience);
	if (error == -ECONNRESET)
		return fail(rpc, error, "the daemon on %s closed the connection", path);
	if (error == -EBADMSG)
		return fail(rpc, error, "what answers on %s is not statd", path);
	return fail(rpc, error, "cannot talk to the daemon on %s: %s", path, strerror(-error));
}

static int connect_to(struct rpc *rpc, const struct sockaddr_un *address)
{
	AUTO(drop_fd) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct timeval patience = { .tv_sec = rpc->patience };

	rpc->address = *address;
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) < 0 ||
	    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) < 0 ||
	    TEMP_FAILURE_RETRY(connect(fd, (const struct sockaddr *)address, sizeof(*address))) < 0)
		return -errno;
	rpc->fd = take_fd(&fd);
	rpc->connected = true;
	return 0;
}

int rpc_connect(struct rpc *rpc, const char *path)
{
	struct addresses addresses;
	int r = addresses_find(path, &addresses);

	rpc_close(rpc);
	if (!rpc->patience)
		rpc->patience = RPC_PATIENCE_SECONDS;
	if (r < 0)
		return fail(rpc, r, "the socket's path is longer than %zu bytes", sizeof(rpc->address.sun_path) - 1);
	for (size_t i = 0; i < addresses.count; i++)
		if ((r = connect_to(rpc, &addresses.list[i])) == 0)
			return 0;
	if (r == -ENOENT || r == -ECONNREFUSED)
		return fail(rpc, r, "no daemon listens on %s%s%s", addresses.list[0].sun_path,
		            addresses.count > 1 ? " or " : "", addresses.count > 1 ? addresses.list[1].sun_path : "");
	if (r == -EAGAIN)
		return hang_up(rpc, r);
	return fail(rpc, r, "cannot connect to %s: %s", rpc->address.sun_path, strerror(-r));
}

int rpc_reconnect(struct rpc *rpc, const char *path)
{
	/* Between calls, a daemon has nothing to say but that it has gone. */
	struct pollfd news = { .fd = rpc->fd, .events = POLLIN };

	return rpc->connected && poll(&news, 1, 0) == 0 ? 0 : rpc_connect(rpc, path);
}

void rpc_close(struct rpc *rpc)
{
	if (rpc->connected)
		close(rpc->fd);
	free(rpc->buffer);
	rpc->connected = false;
	rpc->buffer = nullptr;
	rpc->start = rpc->end = rpc->capacity = 0;
}

static size_t unread(const struct rpc *rpc)
{
	return rpc->end - rpc->start;
}

static bool line_is_whole(const struct rpc *rpc)
{
	return unread(rpc) && rpc->buffer[rpc->end - 1] == '\n';
}

static int make_room(struct rpc *rpc, size_t size)
{
	if (rpc->start)
		memmove(rpc->buffer, rpc->buffer + rpc->start, unread(rpc));
	rpc->end -= rpc->start;
	rpc->start = 0;
	if (size <= rpc->capacity)
		return 0;

	char *buffer = realloc(rpc->buffer, size);

	if (!buffer)
		return hang_up(rpc, -ENOMEM);
	rpc->buffer = buffer;
	rpc->capacity = size;
	return 0;
}

/* Reads until `size` bytes are unread, or the reply has ended. */
static int fill(struct rpc *rpc, size_t size)
{
	while (unread(rpc) < size && !line_is_whole(rpc)) {
		TRY(make_room(rpc, greatest(size, BUFFER_SIZE_MIN)));

		ssize_t got = TEMP_FAILURE_RETRY(recv(rpc->fd, rpc->buffer + rpc->end, rpc->capacity - rpc->end, 0));

		if (got <= 0)
			return hang_up(rpc, got < 0 ? -errno : -ECONNRESET);
		rpc->end += (size_t)got;
	}
	return 0;
}

/* Passes over `text` and returns 1 if it comes next. Else 0, or an error. */
static int skip(struct rpc *rpc, const char *text)
{
	size_t size = strlen(text);

	TRY(fill(rpc, size));
	if (unread(rpc) < size || memcmp(rpc->buffer + rpc->start, text, size) != 0)
		return 0;
	rpc->start += size;
	return 1;
}

static int expect(struct rpc *rpc, const char *text)
{
	int r = skip(rpc, text);

	return r == 0 ? hang_up(rpc, -EBADMSG) : r < 0 ? r : 0;
}

/* A value that fails to parse, or that runs to the end of what has come, may only be cut short. */
static int read_value(struct rpc *rpc, json_t **ret_value)
{
	for (size_t wanted = 1;; wanted = 2 * unread(rpc)) {
		TRY(fill(rpc, wanted));

		json_error_t error;
		AUTO(drop_json)
		json_t *value = json_loadb(rpc->buffer + rpc->start, unread(rpc),
		                           JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, &error);
		size_t after = rpc->start + (size_t)error.position;

		if (value && after < rpc->end) {
			rpc->start = after;
			*ret_value = json_incref(value);
			return 0;
		}
		if (line_is_whole(rpc))
			return hang_up(rpc, -EBADMSG);
	}
}

static int read_refusal(struct rpc *rpc)
{
	AUTO(drop_json) json_t *reply = nullptr;
	const char *message;

	TRY(read_value(rpc, &reply));
	TRY(expect(rpc, "\n"));
	if (json_unpack(reply, "{s:{s:i,s:s}}", "error", "code", &rpc->code, "message", &message) < 0)
		return hang_up(rpc, -EBADMSG);
	return fail(rpc, -EREMOTEIO, "%s", message);
}

static int send_all(struct rpc *rpc, const char *bytes, size_t size)
{
	while (size) {
		ssize_t sent = TEMP_FAILURE_RETRY(send(rpc->fd, bytes, size, MSG_NOSIGNAL));

		/* A daemon that turns us away says why before it hangs up, so go on to read that. */
		if (sent < 0)
			return errno == EPIPE || errno == ECONNRESET ? 0 : hang_up(rpc, -errno);
		bytes += sent;
		size -= (size_t)sent;
	}
	return 0;
}

/* Sends a request, and reads its reply up to where the result starts. */
static int begin(struct rpc *rpc, const char *method, json_t *params)
{
	AUTO(drop_json)
	json_t *request = json_pack("{s:s,s:i,s:s,s:o}", "jsonrpc", "2.0", "id", 1, "method", method, "params", params);
	AUTO(drop_memory) char *line = json_dumps(request, JSON_COMPACT);

	rpc->code = 0;
	if (!line)
		return fail(rpc, -EINVAL, "cannot encode the %s request", method);
	if (!rpc->connected)
		return hang_up(rpc, -ECONNRESET);

	size_t length = strlen(line);

	line[length] = '\n';
	TRY(send_all(rpc, line, length + 1));

	int r = skip(rpc, result_head);

	return r == 0 ? read_refusal(rpc) : r < 0 ? r : 0;
}

int rpc_call(struct rpc *rpc, const char *method, json_t *params, json_t **ret_result)
{
	AUTO(drop_json) json_t *result = nullptr;

	TRY(begin(rpc, method, params));
	TRY(read_value(rpc, &result));
	TRY(expect(rpc, result_tail));
	if (ret_result)
		*ret_result = json_incref(result);
	return 0;
}

int rpc_copy(struct rpc *rpc, const char *method, json_t *params, FILE *out)
{
	const size_t held_back = strlen(result_tail);

	TRY(begin(rpc, method, params));
	do {
		TRY(fill(rpc, held_back + 1));

		size_t size = unread(rpc) - least(unread(rpc), held_back);

		fwrite(rpc->buffer + rpc->start, 1, size, out);
		rpc->start += size;
		if (ferror(out)) {
			rpc_close(rpc);
			return 0;
		}
	} while (!line_is_whole(rpc));
	TRY(expect(rpc, result_tail));
	fputc('\n', out);
	return 0;
}

/* Moves to the next item of a list and returns 1, or past its closing bracket and returns 0. */
static int next_item(struct rpc *rpc, const char *bracket)
{
	TRY(skip(rpc, ","));

	int r = skip(rpc, bracket);

	return r < 0 ? r : !r;
}

static int visit_value(struct rpc *rpc, const char *member, rpc_visitor *visit, void *context)
{
	AUTO(drop_json) json_t *value = nullptr;

	TRY(read_value(rpc, &value));
	visit(context, member, value);
	return 0;
}

static int visit_member(struct rpc *rpc, rpc_visitor *visit, void *context)
{
	AUTO(drop_json) json_t *name = nullptr;

	TRY(read_value(rpc, &name));
	if (!json_is_string(name))
		return hang_up(rpc, -EBADMSG);
	TRY(expect(rpc, ":"));

	int r = skip(rpc, "[");

	if (r == 0)
		return visit_value(rpc, json_string_value(name), visit, context);
	while (r > 0 && (r = next_item(rpc, "]")) > 0)
		TRY(visit_value(rpc, json_string_value(name), visit, context));
	return r;
}

int rpc_walk(struct rpc *rpc, const char *method, json_t *params, rpc_visitor *visit, void *context)
{
	int r;

	TRY(begin(rpc, method, params));
	TRY(expect(rpc, "{"));
	while ((r = next_item(rpc, "}")) > 0)
		TRY(visit_member(rpc, visit, context));
	return r < 0 ? r : expect(rpc, result_tail);
}
