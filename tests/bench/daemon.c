/* A statd of the measurement's own. */
#include <inttypes.h>
#include <string.h>

#include "client/rpc/rpc.h"
#include "tests/bench/bench.h"

#define SCATTER 7919 /* a prime, so that its multiples reach every counter once */

static struct rpc rpc;

pid_t daemon_start(const char *options)
{
	pid_t daemon = spawn("exec statd --state-dir state %s 2>statd.log", options);

	close(connect_to(SOCKET));
	REQUIRE(rpc_connect(&rpc, SOCKET) == 0);

	const char *store = "";

	json_unpack(daemon_call("status", json_object()), "{s:{s:s}}", "store", "state", &store);
	REQUIRE(strcmp(store, "ok") == 0);
	return daemon;
}

json_t *daemon_call(const char *method, json_t *params)
{
	json_t *result;

	if (rpc_call(&rpc, method, params, &result) < 0)
		errx(EXIT_FAILURE, "%s: %s", method, rpc.message);
	return result;
}

struct tally {
	const char *member;
	uint64_t series, sum;
};

static void tally_series(void *context, const char *part, json_t *series)
{
	struct tally *tally = context;

	if (strcmp(part, "series") == 0) {
		tally->series++;
		tally->sum += (uint64_t)json_integer_value(json_object_get(series, tally->member));
	}
}

void daemon_check(uint64_t series, const char *member, uint64_t sum)
{
	struct tally tally = { .member = member };

	REQUIRE(rpc_walk(&rpc, "dump", json_object(), tally_series, &tally) == 0);
	if (tally.series != series || tally.sum != sum)
		errx(EXIT_FAILURE, "the dump has %" PRIu64 " in %" PRIu64 " series, not %" PRIu64 " in %" PRIu64,
		     tally.sum, tally.series, sum, series);
}

struct messages messages_adding(unsigned count, unsigned each, const json_int_t *handles)
{
	struct messages messages = {};
	FILE *out = open_memstream(&messages.bytes, &messages.size);

	REQUIRE(out && count % each == 0);
	for (unsigned i = 0; i < count; i++) {
		unsigned counter = (unsigned)((uint64_t)i * SCATTER % count);

		if (i % each)
			fputc(',', out);
		else
			fprintf(out, "{\"jsonrpc\":\"2.0\",\"method\":%s",
			        handles ? "\"counter.add\",\"params\":[" : "\"push\",\"params\":{\"counters\":{");
		if (handles)
			fprintf(out, "%" JSON_INTEGER_FORMAT ",1", handles[counter]);
		else
			fprintf(out, "\"" COUNTER_NAME "\":1", counter);
		if ((i + 1) % each == 0)
			fputs(handles ? "]}\n" : "}}}\n", out);
	}
	REQUIRE(fclose(out) == 0);
	return messages;
}

void daemon_sync(int fd)
{
	static const char request[] = REQUEST("push", "{}");

	send_all(fd, request, strlen(request));
	skip_line(fd);
}

void daemon_fill(unsigned count)
{
	AUTO(drop_fd) int fd = connect_to(SOCKET);
	struct messages messages = messages_adding(count, 100, nullptr);

	send_all(fd, messages.bytes, messages.size);
	daemon_sync(fd);
	free(messages.bytes);
}
