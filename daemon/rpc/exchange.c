#include "daemon/rpc/exchange.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "daemon/model/conclude.h"
#include "daemon/rpc/params.h"
#include "daemon/rpc/peer.h"
#include "proto/text.h"

static bool is_batch(const struct exchange *exchange)
{
	size_t count = exchange->parsed ? json_array_size(exchange->parse.root) : 0;

	return count && count <= REQUEST_ITEMS_MAX;
}

static void reply_begin(struct call *call)
{
	struct exchange *exchange = &call->peer->exchange;
	struct writer *writer = &call->writer;

	*writer = (struct writer){ .out = &call->peer->out };
	if (is_batch(exchange))
		buffer_put_byte(writer->out, exchange->replied ? ',' : '[');
	exchange->replied = true;
	call->answering = true;
	buffer_put_text(writer->out, "{\"jsonrpc\":\"2.0\"");
	writer->follows = true;
	if (json_is_integer(call->id))
		write_integer(writer, "id", json_integer_value(call->id));
	else if (json_is_real(call->id))
		write_real(writer, "id", json_real_value(call->id));
	else
		write_text(writer, "id", json_string_value(call->id));
}

struct writer *call_result(struct call *call)
{
	static struct buffer nowhere = { .failed = true };

	if (!call->id) {
		call->writer = (struct writer){ .out = &nowhere };
	} else if (!call->answering) {
		reply_begin(call);
		write_key(&call->writer, "result");
		call->writer.follows = false;
	}
	return &call->writer;
}

int call_fail(struct call *call, enum rpc_code code, const char *format, ...)
{
	char message[sizeof(call->message)];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	text_copy(call->message, sizeof(call->message), message, SIZE_MAX);
	call->code = code;
	return -EINVAL;
}

int call_start_job(struct call *call, size_t size)
{
	int r = user_check(call->peer->user, LIMIT_BUFFERS, size);

	if (r < 0)
		return r;
	call->job = calloc(1, size);
	call->peer->exchange.job_size = size;
	return call->job ? 0 : -ENOMEM;
}

int call_commit(struct call *call)
{
	return call->id ? manager_commit(call->manager) : 0;
}

const char *call_app(const struct call *call, const char *named)
{
	return named ? named : call->peer->app ? call->peer->app->name : "default";
}

static void call_init(struct call *call, struct peer *peer, json_t *id)
{
	call->manager = peer->manager;
	call->peer = peer;
	call->id = id;
	call->params = nullptr;
	call->process = peer_process(peer);
	call->payer = peer->user;
	call->method = nullptr;
	call->answering = false;
	call->code = 0;
}

static void explain(struct call *call, int error)
{
	char refusal[128];

	if (error == -EDQUOT) {
		call_fail(call, RPC_LIMIT, "%s", user_refusal(call->payer, refusal, sizeof(refusal)));
		conclude_refused(call->payer, call->payer == call->peer->user ? call->process : nullptr, 1);
	} else if (error == -E2BIG) {
		call_fail(call, RPC_LIMIT, "past the limit of %d apps and segments in one process",
		          PROCESS_SOURCES_MAX);
	} else if (error == -EIO || error == -ENOSPC || error == -EBADMSG) {
		call_fail(call, RPC_STORE, "the store has failed: %s", store_problem(call->manager->store));
	} else {
		call_fail(call, RPC_INTERNAL_ERROR, "the daemon failed: %s", strerror(-error));
	}
}

static void call_failed(struct call *call, int error)
{
	if (!call->code)
		explain(call, error);
	if (call->answering) {
		peer_hang_up(call->peer);
	} else if (call->id) {
		reply_begin(call);
		write_open(&call->writer, "error", '{');
		write_integer(&call->writer, "code", call->code);
		write_text(&call->writer, "message", call->message);
		buffer_put_text(call->writer.out, "}}");
	} else {
		call->peer->user->bad_notifications++;
		if (error != -EDQUOT)
			conclude_dropped(call->peer->user, call->process, LOSS_NOTIFICATION, 1, call->message);
	}
}

static void call_clear(struct call *call)
{
	if (call->drop_job)
		call->drop_job(call->job);
	free(call->job);
	call->job = nullptr;
	call->drop_job = nullptr;
	call->method = nullptr;
}

static void call_end(struct call *call, int outcome)
{
	if (outcome < 0) {
		call_failed(call, outcome);
	} else if (call->id) {
		if (!call->answering)
			write_raw(call_result(call), nullptr, "{}", 2);
		buffer_put_byte(call->writer.out, '}');
	}
	call_clear(call);
	call->peer->exchange.job_size = 0;
}

/* What is no JSON-RPC is answered even without an id. */
static int fail_request(struct call *call, const char *problem, const char *detail)
{
	call->id = call->id ? call->id : json_null();
	return call_fail(call, RPC_INVALID_REQUEST, "%s%.60s", problem, detail);
}

static int call_begin(struct call *call, json_t *message)
{
	json_t *version = nullptr, *method = nullptr, *id = nullptr, *value;
	const char *name, *unknown = nullptr;

	if (!json_is_object(message))
		return fail_request(call, "a message must be an object", "");
	json_object_foreach(message, name, value) {
		if (strcmp(name, "jsonrpc") == 0)
			version = value;
		else if (strcmp(name, "method") == 0)
			method = value;
		else if (strcmp(name, "params") == 0)
			call->params = json_is_null(value) ? nullptr : value;
		else if (strcmp(name, "id") == 0)
			id = value;
		else
			unknown = name;
	}
	if (id && !json_is_number(id) && !json_is_string(id) && !json_is_null(id))
		return fail_request(call, "id must be a number, a string or null", "");
	call->id = id;
	if (!json_is_string(version) || strcmp(json_string_value(version), "2.0") != 0)
		return fail_request(call, "jsonrpc must be \"2.0\"", "");
	if (!json_is_string(method))
		return fail_request(call, "method must be a string", "");
	if (call->params && !json_is_object(call->params) && !json_is_array(call->params))
		return fail_request(call, "params must be an object or an array", "");
	if (unknown)
		return fail_request(call, "a message has only jsonrpc, id, method and params, and no ", unknown);
	return call_authorize(call, json_string_value(method));
}

/* For a line that holds no message to call. */
static int fail_line(struct call *call, const struct parse *parse)
{
	call->id = json_null();
	if (parse->arena.full || json_array_size(parse->root))
		return fail_too_many_items(call);
	if (parse->root)
		return call_fail(call, RPC_INVALID_REQUEST, "a batch must not be empty");

	/* Python's json.dumps() writes these bare. */
	bool bare =
		strstr(parse->error.text, "'NaN'") || memmem(parse->line, parse->size, "Infinity", strlen("Infinity"));

	return call_fail(call, RPC_PARSE_ERROR, "not JSON at byte %d: %s%s", parse->error.position, parse->error.text,
	                 bare ? "; write \"NaN\", \"+Inf\" and \"-Inf\" as strings" : "");
}

static enum progress run_message(struct peer *peer, uint64_t deadline)
{
	struct exchange *exchange = &peer->exchange;
	struct call *call = &exchange->call;
	json_t *root = exchange->parse.root;
	int r = 0;

	if (call->method) {
		call->process = peer_process(peer);
	} else {
		call_init(call, peer, nullptr);
		if (is_batch(exchange))
			r = call_begin(call, json_array_get(root, exchange->next));
		else
			r = root && !json_is_array(root) ? call_begin(call, root) : fail_line(call, &exchange->parse);
	}
	if (r == 0 && call->method)
		r = call->method(call, deadline);
	if (r > 0)
		return (enum progress)r;
	call_end(call, r);
	return is_batch(exchange) && ++exchange->next < json_array_size(root) ? PROGRESS_MORE : PROGRESS_DONE;
}

enum progress exchange_run(struct peer *peer, const char *line, size_t size, uint64_t deadline)
{
	struct exchange *exchange = &peer->exchange;

	if (!exchange->parsed) {
		json_t *root = exchange->parse.line ? nullptr : lookahead_take(peer->lookahead, peer->line);

		if (root)
			exchange->parse.root = root;
		else if (!parse_line(&exchange->parse, line, size, peer->user))
			return PROGRESS_WAIT;
		exchange->parsed = true;
		/* A batch keeps its tree for as long as it runs. */
		if (is_batch(exchange) && peer_buffers_full(peer)) {
			exchange_clear(exchange);
			exchange_refuse(peer, false);
			return PROGRESS_DONE;
		}
	}

	enum progress progress = run_message(peer, deadline);

	if (progress != PROGRESS_DONE)
		return progress;
	if (exchange->replied)
		buffer_put_text(&peer->out, is_batch(exchange) ? "]\n" : "\n");
	exchange_clear(exchange);
	return PROGRESS_DONE;
}

void exchange_clear(struct exchange *exchange)
{
	parse_clear(&exchange->parse);
	call_clear(&exchange->call);
	exchange->parsed = exchange->replied = false;
	exchange->next = exchange->job_size = 0;
}

void exchange_refuse(struct peer *peer, bool too_long)
{
	struct call *call = &peer->exchange.call;
	int error = -EDQUOT;

	call_init(call, peer, json_null());
	if (too_long) {
		error = call_fail(call, RPC_LIMIT, "past the limit of 1 MiB (%d bytes) in one line", REQUEST_BYTES_MAX);
		conclude_dropped(peer->user, call->process, LOSS_NOTIFICATION, 1, call->message);
	}
	call_end(call, error);
	buffer_put_byte(&peer->out, '\n');
	exchange_clear(&peer->exchange);
}
