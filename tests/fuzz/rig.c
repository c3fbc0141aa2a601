#include "tests/fuzz/rig.h"

#include <errno.h>
#include <sqlite3.h>

#include "daemon/input/profiler.h"
#include "daemon/input/sampler.h"
#include "daemon/log.h"

/* The linker puts these three between the daemon and the host's processes. */
typeof(candidate_identify) __wrap_candidate_identify, __real_candidate_identify;
typeof(procfs_list) __wrap_procfs_list;
typeof(procfs_scan) __wrap_procfs_scan;

int __wrap_candidate_identify(struct candidate *candidate, uint64_t seen_at)
{
	return candidate->pid == getpid() ? __real_candidate_identify(candidate, seen_at) : 0;
}

int __wrap_procfs_list(procfs_visitor *visit, void *context)
{
	visit(context, getpid(), getppid());
	return 0;
}

int __wrap_procfs_scan(struct procfs_scanner *, procfs_visitor *visit, void *context)
{
	return __wrap_procfs_list(visit, context);
}

/* No library is behind an input's segment, and the daemon would wait seconds for one. */
typeof(segment_obeyed) __wrap_segment_obeyed;

bool __wrap_segment_obeyed(const struct segment *)
{
	return true;
}

/* These two empty one database for each input, since making its tables would be a third of the work. */
typeof(sqlite3_open_v2) __wrap_sqlite3_open_v2, __real_sqlite3_open_v2;
typeof(sqlite3_close) __wrap_sqlite3_close;

int __wrap_sqlite3_open_v2(const char *path, sqlite3 **ret_database, int flags, const char *vfs)
{
	static sqlite3 *database;

	REQUIRE(database || __real_sqlite3_open_v2(path, &database, flags, vfs) == SQLITE_OK);
	*ret_database = database;
	return SQLITE_OK;
}

int __wrap_sqlite3_close(sqlite3 *database)
{
	REQUIRE(!sqlite3_next_stmt(database, nullptr));
	REQUIRE(sqlite3_exec(database, "DELETE FROM reports; DELETE FROM done", nullptr, nullptr, nullptr) ==
	        SQLITE_OK);
	return SQLITE_OK;
}

static const struct options *rig_options(void)
{
	static char *arguments[] = { "statd", "--no-store", "--socket=/dev/null", "--driver-root=/dev/null", nullptr };
	static struct options options;

	if (!options.period) {
		REQUIRE(options_parse(LENGTH(arguments) - 1, arguments, &options) == 0);
		unsetenv("NOTIFY_SOCKET");
		log_open(true);
		parser_init();
	}
	return &options;
}

/* A new one would take 2 ms to learn the rate of the cycle counter. */
static struct trace_clock rig_clock(void)
{
	static struct trace_clock clock;

	if (!clock.ns)
		trace_clock_init(&clock);
	trace_clock_adjust(&clock);
	return clock;
}

void rig_open(struct rig *rig, bool tight)
{
	struct manager *manager = &rig->manager;

	*rig = (struct rig){
		.manager.options = *rig_options(),
		.peers = { .manager = manager, .readers = (gid_t)-1, .change.model = &manager->model },
	};
	if (tight) {
		quota_set(&manager->options.quota, LIMIT_SERIES, 3);
		quota_set(&manager->options.quota, LIMIT_WATCHES, 1);
		quota_set(&manager->options.quota, LIMIT_MEMORY, 64 * KIB);
		quota_set(&manager->options.quota, LIMIT_RECORDINGS, 64 * KIB);
	}
	REQUIRE(manager_open(manager) == 0);
	REQUIRE(sampler_new(manager) == 0);
	manager->sampler->hold_until = 0;
	manager->sampler->profiler->clock = rig_clock();
}

void rig_close(struct rig *rig)
{
	const struct roster *processes = &rig->manager.model.processes;

	for (size_t i = 0; i < processes->entries.count; i++)
		REQUIRE(((const struct process *)processes->entries.items[i])->pid == getpid());
	peers_free(&rig->peers);
	sampler_free(rig->manager.sampler);
	manager_close(&rig->manager);
	for (enum limit limit = 0; limit < LIMITS; limit++)
		if (rig->manager.model.quota.host_used[limit])
			fuzz_fail(__FILE__, __LINE__, limit_name(limit));
}

static void check_reply(const json_t *reply)
{
	const json_t *error = json_object_get(reply, "error");

	REQUIRE(json_is_string(json_object_get(reply, "jsonrpc")));
	if (json_object_get(reply, "method")) /* a doorbell */
		return;
	REQUIRE(json_object_get(reply, "id"));
	REQUIRE(!error != !json_object_get(reply, "result"));
	REQUIRE(!error || json_string_length(json_object_get(error, "message")));
}

static void check_line(const char *line, size_t size)
{
	AUTO(arena_free) struct arena arena = {};
	json_error_t error;
	json_t *reply = arena_parse(&arena, line, size, &error);

	if (!reply) {
		fprintf(stderr, "%.*s\n", (int)size, line);
		fuzz_fail(__FILE__, __LINE__, error.text);
	}
	for (size_t i = 0; i < json_array_size(reply); i++)
		check_reply(json_array_get(reply, i));
	if (!json_array_size(reply))
		check_reply(reply);
}

static void check_replies(const struct buffer *replies)
{
	for (size_t at = 0; at < replies->size;) {
		const char *line = replies->bytes + at, *end = memchr(line, '\n', replies->size - at);

		REQUIRE(end);
		check_line(line, (size_t)(end - line));
		at += (size_t)(end - line) + 1;
	}
}

/* Returns how many bytes went. */
static size_t send_some(int socket, const char *bytes, size_t size, int fd)
{
	alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(fd))] = {};
	struct iovec vector = { (void *)bytes, size };
	struct msghdr message = { .msg_iov = &vector, .msg_iovlen = 1 };

	if (fd >= 0) {
		message.msg_control = control;
		message.msg_controllen = sizeof(control);
		*CMSG_FIRSTHDR(&message) = (struct cmsghdr){ CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS };
		memcpy(CMSG_DATA(CMSG_FIRSTHDR(&message)), &fd, sizeof(fd));
	}

	ssize_t sent = sendmsg(socket, &message, MSG_NOSIGNAL);

	REQUIRE(sent >= 0 || errno == EAGAIN);
	return sent < 0 ? 0 : (size_t)sent;
}

static void receive_all(int socket, struct buffer *replies)
{
	static char bytes[64 * KIB];

	for (ssize_t got; (got = read(socket, bytes, sizeof(bytes))) > 0;)
		buffer_put(replies, bytes, (size_t)got);
}

void rig_talk(struct rig *rig, const char *bytes, size_t size, int fd)
{
	AUTO(buffer_free) struct buffer replies = {};
	size_t sent = 0;
	int ends[2];

	REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) == 0);
	peer_accept(&rig->peers, ends[1]);
	while (rig->peers.all) {
		/* The first half goes alone, so that some line arrives in two pieces. */
		if (sent < size)
			sent += send_some(ends[0], bytes + sent, sent ? size - sent : (size + 1) / 2, sent ? -1 : fd);
		if (sent == size)
			shutdown(ends[0], SHUT_WR);
		manager_turn(&rig->manager);
		receive_all(ends[0], &replies);
	}
	close(ends[0]);
	check_replies(&replies);
}

void rig_show(struct rig *rig)
{
	// clang-format off
	static const char requests[] =
		REQUEST("dump", "")
		REQUEST("dump", "\"by\":\"process\",\"all\":true,\"detail\":true")
		REQUEST("metrics", "")
		REQUEST("profile.summary", "")
		REQUEST("profile.save", "");
	// clang-format on

	rig_talk(rig, requests, strlen(requests), -1);
}

void rig_end_process(struct rig *rig, int wait_status)
{
	struct tracker *tracker = tracker_find(&rig->manager, getpid(), (struct reach){ .everyone = true });

	if (!tracker)
		return;
	/* Without a pidfd, a process counts as gone. */
	event_del(tracker->exit_event);
	drop_fd(&tracker->pidfd);
	tracker->wait_status = wait_status;
	tracker_poll_exit(tracker);
}
