/* JSON into the daemon and out of it. */
#include <string.h>

#include "client/rpc/rpc.h"
#include "tests/bench/bench.h"

#define SERIES 1000
#define ADDS 2000000
#define ROUND_TRIPS 20000
#define DUMPED 100000

static double stream(int fd, const json_int_t *handles)
{
	struct messages messages = messages_adding(SERIES, 100, handles);
	double began = now();

	for (int i = 0; i < ADDS / SERIES; i++)
		send_all(fd, messages.bytes, messages.size);
	daemon_sync(fd);

	double cost = (now() - began) / ADDS;

	daemon_check(SERIES, "total", ADDS);
	return cost;
}

static double add_by_handle(void)
{
	json_int_t handles[SERIES];
	struct rpc rpc = {};

	daemon_start("");
	REQUIRE(rpc_connect(&rpc, SOCKET) == 0);
	for (unsigned i = 0; i < SERIES; i++) {
		AUTO(drop_json) json_t *handle = nullptr;

		REQUIRE(rpc_call(&rpc, "counter.get", json_pack("{s:o}", "name", json_sprintf(COUNTER_NAME, i)),
		                 &handle) == 0);
		handles[i] = json_integer_value(handle);
	}
	return stream(rpc.fd, handles);
}

static double add_by_name(void)
{
	daemon_start("");
	return stream(connect_to(SOCKET), nullptr);
}

ROW(100, json_add, "JSON `counter.add`, 100 a message; each add", .ours = add_by_handle, .peer_name = "Redis",
    .peer = redis_pipelined, .times = 2)
ROW(110, json_push, "JSON `push`, 100 a message; each add", .ours = add_by_name, .peer_name = "Redis",
    .peer = redis_pipelined, .times = 1)

static double round_trip(const char *socket, const char *request)
{
	int fd = connect_to(socket);
	double began = now();

	for (int i = 0; i < ROUND_TRIPS; i++) {
		send_all(fd, request, strlen(request));
		skip_line(fd);
	}
	return (now() - began) / ROUND_TRIPS;
}

static double acknowledged_ours(void)
{
	daemon_start("");

	double cost = round_trip(SOCKET, REQUEST("push", "{\"counters\":{\"jobs.done\":1}}"));

	daemon_check(1, "total", ROUND_TRIPS);
	return cost;
}

static double acknowledged_peer(void)
{
	redis_start("--appendonly yes");

	double cost = round_trip(REDIS_SOCKET, "*3\r\n$6\r\nINCRBY\r\n$9\r\njobs.done\r\n$1\r\n1\r\n");

	redis_check(ROUND_TRIPS);
	return cost;
}

ROW(120, acknowledged, "One acknowledged `push`", .ours = acknowledged_ours,
    .peer_name = "Redis with its append-only file", .peer = acknowledged_peer, .times = 1 / 1.5)

static double dump_ours(void)
{
	static const char request[] = REQUEST("dump", "{}");

	daemon_start("");
	daemon_fill(DUMPED);

	int fd = connect_to(SOCKET);
	double began = now();

	send_all(fd, request, strlen(request));

	size_t size = skip_line(fd);
	double cost = now() - began;

	REQUIRE(size > DUMPED);
	daemon_check(DUMPED, "total", DUMPED);
	return cost;
}

static double dump_peer(void)
{
	static char names[DUMPED][32];

	for (unsigned i = 0; i < DUMPED; i++)
		snprintf(names[i], sizeof(names[i]), COUNTER_NAME, i);

	double began = now();
	json_t *tree = json_array();

	for (unsigned i = 0; i < DUMPED; i++)
		json_array_append_new(tree,
		                      json_pack("{s:s,s:s,s:i}", "kind", "counter", "name", names[i], "total", 1));

	char *text = json_dumps(tree, JSON_COMPACT);

	REQUIRE(text && json_array_size(tree) == DUMPED);
	json_decref(tree);
	free(text);
	return now() - began;
}

ROW(130, dump, "JSON dump of 100,000 series", .ours = dump_ours, .peer_name = "jansson tree", .peer = dump_peer,
    .times = 2)
