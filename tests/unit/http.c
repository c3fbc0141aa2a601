/* The server behind /metrics, with clients that are careless, slow or too many. */
#include <errno.h>
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>

#include "tests/support/scrape.h"
#include "tests/support/worker.h"

#define TIMERS 4000 /* make a scrape far longer than the kernel's buffers */

static pid_t daemon_pid;
static unsigned port;
static size_t descriptors_at_rest;

static size_t tcp_sockets_of(pid_t pid)
{
	shell("awk '{ print \"socket:[\" $10 \"]\" }' /proc/net/tcp* >sockets");
	return strtoul(shell("readlink /proc/%d/fd/* | grep -cFxf sockets", pid).out, nullptr, 10);
}

static void start(void)
{
	daemon_pid = daemon_start(ANY_PORT);
	port = metrics_port();
	ask("push", "{'counters':{'jobs':3}}");
	scrape(port);
	WAIT_UNTIL(tcp_sockets_of(daemon_pid) == 1);
	descriptors_at_rest = descriptors_of(daemon_pid);
}

static void start_large(void)
{
	start();

	struct connection connection = connection_open();

	for (int i = 0; i < TIMERS; i++)
		notify(connection, "push", "{'timers':{'cost':1},'labels':{'queue':'%0100d'}}", i);
	call(connection, "status", "{}");
	connection_close(connection);
}

static void assert_served(void)
{
	ck_assert(sum_samples(http_body(http_rest(http_open(port, GET_METRICS))), "jobs_total{") == 3);
	ck_assert_int_eq(total_of("jobs"), 3);
}

/* Under the sanitizers, an orderly end also shows that nothing has leaked. */
static void stop(void)
{
	assert_served();
	WAIT_UNTIL(descriptors_of(daemon_pid) <= descriptors_at_rest);
	daemon_stop(daemon_pid, SIGTERM);
}

static char *exchange(const char *request)
{
	return http_rest(http_open(port, request));
}

static bool readable(int fd, int milliseconds)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, milliseconds) > 0;
}

START_TEST(nothing_listens_unless_asked)
{
	pid_t plain = daemon_start("");

	ck_assert_uint_eq(tcp_sockets_of(plain), 0);
	daemon_stop(plain, SIGTERM);
	ck_assert_uint_eq(tcp_sockets_of(daemon_start(ANY_PORT)), 1);
}
END_TEST

START_TEST(addresses_are_taken_as_people_write_them)
{
	static const char *const forms[] = {
		"127.0.0.1:%u",
		"localhost:%u",
		"[127.0.0.1]:%u",
		"http://localhost:%u/",
		"' HTTP://127.0.0.1:%u/metrics '",
	};

	start();
	for (size_t i = 0; i < LENGTH(forms); i++) {
		const char *number = strstr(forms[i], "%u");

		daemon_stop(daemon_pid, SIGTERM);
		daemon_pid = daemon_start(
			format("--metrics %.*s%u%s", (int)(number - forms[i]), forms[i], port, number + 2));
		assert_served();
	}
}
END_TEST

START_TEST(ipv6_is_served_where_the_host_has_it)
{
	struct sockaddr_in6 address = { .sin6_family = AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT };
	const char *url = "http://[::1]:";
	int probe = socket(AF_INET6, SOCK_STREAM, 0), fd = socket(AF_INET6, SOCK_STREAM, 0);

	if (bind(probe, (struct sockaddr *)&address, sizeof(address)) < 0) {
		struct outcome outcome = shell("statd --no-store --metrics '[::1]:0'");

		ck_assert_int_eq(outcome.status, 1);
		ASSERT_CONTAINS(outcome.err, "cannot listen on port 0 of ::1");
		return;
	}
	daemon_start("--metrics '[::1]:0'");
	ask("push", "{'counters':{'jobs':3}}");
	ASSERT_CONTAINS(file_read("statd.log"), url);
	address.sin6_port = htons((uint16_t)strtoul(strstr(file_read("statd.log"), url) + strlen(url), nullptr, 10));
	ck_assert_int_eq(connect(fd, (struct sockaddr *)&address, sizeof(address)), 0);
	ck_assert_int_gt(write(fd, GET_METRICS, strlen(GET_METRICS)), 0);
	ck_assert(sum_samples(http_body(http_rest(fd)), "jobs_total{") == 3);
}
END_TEST

START_TEST(a_bad_or_busy_address_is_refused_by_name)
{
	static const char *const forms[] = {
		"",
		"9478",
		"localhost",
		"localhost:",
		"localhost:65536",
		"localhost:-1",
		"localhost:80x",
		"::1:9478",
		"[::1",
		"[::1]9478",
		"https://localhost:9478",
		"localhost:9478/other",
	};

	for (size_t i = 0; i < LENGTH(forms); i++) {
		struct outcome outcome = shell("statd --no-store --metrics '%s'", forms[i]);

		ck_assert_int_eq(outcome.status, 2);
		ASSERT_CONTAINS(outcome.err, format("'%s' is no HOST:PORT", forms[i]));
	}
	start();

	struct outcome second = shell("statd --no-store --socket other.sock --metrics 127.0.0.1:%u", port);

	ck_assert_int_eq(second.status, 1);
	ASSERT_CONTAINS(second.err, format("port %u of 127.0.0.1: Address already in use", port));
}
END_TEST

START_TEST(clients_of_every_age_get_their_answer)
{
	start();
	ASSERT_CONTAINS(exchange(GET_METRICS), "Content-Type: text/plain; version=0.0.4; charset=utf-8\r\n");
	ASSERT_CONTAINS(exchange("GET /metrics?x=1 HTTP/1.1\n\n"), "jobs_total");
	ASSERT_CONTAINS(exchange(GET_METRICS GET_METRICS), "Connection: close");

	const char *old = exchange("GET /metrics HTTP/1.0\r\nConnection: keep-alive\r\n\r\n");
	const char *head = exchange("HEAD /metrics HTTP/1.1\r\n\r\n");
	int half_shut = http_open(port, GET_METRICS);

	ck_assert(!strstr(old, "Content-Length") &&
	          sum_samples(check_scrape(strstr(old, "# HELP")), "jobs_total") == 3);
	ck_assert(strstr(head, " 200 OK\r\n") && strcmp(strstr(head, "\r\n\r\n"), "\r\n\r\n") == 0);
	shutdown(half_shut, SHUT_WR);
	ASSERT_CONTAINS(http_body(http_rest(half_shut)), "jobs_total");
	stop();
}
END_TEST

START_TEST(bad_and_oversized_requests_are_refused)
{
	start();
	ASSERT_CONTAINS(exchange("GET / HTTP/1.1\r\n\r\n"), "404 Not Found: statd serves only /metrics");
	ASSERT_CONTAINS(exchange("DELETE /metrics HTTP/1.1\r\n\r\n"), " 501 ");
	ASSERT_CONTAINS(exchange("\x16\x03\x01 hello\r\n\r\n"), " 400 ");
	ASSERT_CONTAINS(exchange("GET /metrics HTTP/1.1\r\nContent-Length: 1000000000\r\n\r\n"), " 413 ");

	/* What the server has not read makes the kernel drop its answer. */
	const char *flood = format("%0*d", (int)(8 * MIB), 0), *starts[] = {
		"GET /",
		"GET /metrics HTTP/1.1\r\nCookie: ",
		"GET /metrics HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n",
	};

	for (size_t i = 0; i < LENGTH(starts); i++)
		ck_assert(!strstr(exchange(format("%s%s\r\n\r\n", starts[i], flood)), "jobs_total"));
	ck_assert(!MEMORY_IS_TRUE || memory_of(daemon_pid, "RssAnon") < 6 * MIB);
	stop();
}
END_TEST

START_TEST(slow_clients_are_cut_off_and_hold_up_no_one)
{
	start_large();

	int silent = http_open(port, ""), deaf = http_open(port, GET_METRICS);
	int dripping = http_open(port, "GET /metrics HTTP/1.1\r\nCookie: ");

	ck_assert(readable(deaf, -1));
	assert_served();
	ck_assert(!MEMORY_IS_TRUE || memory_of(daemon_pid, "RssAnon") < 10 * MIB);
	while (!readable(dripping, 100))
		send(dripping, "x", 1, MSG_NOSIGNAL);
	ck_assert_str_eq(http_rest(dripping), "");
	ck_assert_str_eq(http_rest(silent), "");
	WAIT_UNTIL(tcp_sockets_of(daemon_pid) == 1);
	stop();
	ck_assert_msg(!strstr(http_rest(deaf), "\r\n0\r\n\r\n"), "a cut reply must not look whole");
}
END_TEST

/* Reads to the end, and gives the errno of that: 0 if the connection was closed in order. */
static int ending_of(int fd)
{
	char bytes[64 * KIB];
	ssize_t got;

	while ((got = read(fd, bytes, sizeof(bytes))) > 0)
		continue;
	return got < 0 ? errno : 0;
}

START_TEST(a_cut_reply_without_chunks_does_not_look_whole)
{
	const char *request = "GET /metrics HTTP/1.0\r\n\r\n";

	start_large();
	ck_assert_int_eq(ending_of(http_open(port, request)), 0);

	int fd = http_open(port, request);

	ck_assert(readable(fd, -1));
	daemon_stop(daemon_pid, SIGKILL);
	ck_assert_int_eq(ending_of(fd), ECONNRESET);
}
END_TEST

START_TEST(nor_does_it_to_a_client_that_keeps_up)
{
	const char *request = "GET /metrics HTTP/1.0\r\n\r\n";
	struct sockaddr_in address = { .sin_family = AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	int fd = socket(AF_INET, SOCK_STREAM, 0);
	char bytes[64 * KIB];

	start_large();
	address.sin_port = htons((uint16_t)port);
	ck_assert_int_eq(connect(fd, (struct sockaddr *)&address, sizeof(address)), 0);
	ck_assert_int_gt(write(fd, request, strlen(request)), 0);
	for (size_t total = 0; total < MIB; total += sizeof(bytes))
		ck_assert_int_eq(recv(fd, bytes, sizeof(bytes), MSG_WAITALL), sizeof(bytes));
	kill(daemon_pid, SIGSTOP);
	while (readable(fd, 50))
		ck_assert_int_gt(read(fd, bytes, sizeof(bytes)), 0);
	kill(daemon_pid, SIGTERM);
	kill(daemon_pid, SIGCONT);
	ck_assert_int_eq(child_wait(daemon_pid), 0);
	ck_assert_int_eq(ending_of(fd), ECONNRESET);
}
END_TEST

START_TEST(a_second_request_does_not_cut_the_first_reply)
{
	start_large();

	int fd = http_open(port, GET_METRICS);

	ck_assert(readable(fd, -1));
	ck_assert_int_gt(write(fd, GET_METRICS, strlen(GET_METRICS)), 0);
	ck_assert_uint_eq(count_samples(http_body(http_rest(fd)), "cost_seconds_count"), TIMERS);
	stop();
}
END_TEST

START_TEST(a_crowd_of_idle_connections_makes_way)
{
	start();
	for (int i = 0; i < 500; i++)
		http_open(port, i % 2 ? "GET /met" : "");
	assert_served();
	ck_assert_uint_le(descriptors_of(daemon_pid), descriptors_at_rest + 64 + 2);
	daemon_stop(daemon_pid, SIGTERM);
}
END_TEST

START_TEST(a_crowd_that_does_not_read_makes_way)
{
	start_large();
	for (int i = 0; i < 40; i++)
		ck_assert(readable(http_open(port, GET_METRICS), -1));
	WAIT_UNTIL(strncmp(exchange(GET_METRICS), "HTTP/1.1 200", 12) == 0);
	WAIT_UNTIL(descriptors_of(daemon_pid) <= descriptors_at_rest + 32);
	ck_assert(!MEMORY_IS_TRUE || memory_of(daemon_pid, "RssAnon") < 24 * MIB);
	daemon_stop(daemon_pid, SIGTERM);
}
END_TEST

START_TEST(clients_may_leave_at_any_point)
{
	start_large();
	for (int i = 0; i < 100; i++) {
		int fd = http_open(port, format("%.*s", (int)random_below(2 * strlen(GET_METRICS)), GET_METRICS));

		readable(fd, (int)random_below(3));
		close(fd);
	}
	WAIT_UNTIL(descriptors_of(daemon_pid) <= descriptors_at_rest);
	stop();
}
END_TEST

START_TEST(without_descriptors_it_pauses_and_goes_on)
{
	struct rlimit before, tight;

	start();
	ck_assert_int_eq(prlimit(daemon_pid, RLIMIT_NOFILE, nullptr, &before), 0);
	tight = (struct rlimit){ 3, before.rlim_max };
	ck_assert_int_eq(prlimit(daemon_pid, RLIMIT_NOFILE, &tight, nullptr), 0);

	int waiting = http_open(port, GET_METRICS);

	WAIT_UNTIL(strstr(file_read("statd.log"), "cannot accept scrapes"));
	ck_assert_int_eq(prlimit(daemon_pid, RLIMIT_NOFILE, &before, nullptr), 0);
	ASSERT_CONTAINS(http_body(http_rest(waiting)), "jobs_total");
	stop();
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("http", nothing_listens_unless_asked, addresses_are_taken_as_people_write_them,
	                a_bad_or_busy_address_is_refused_by_name, clients_of_every_age_get_their_answer,
	                bad_and_oversized_requests_are_refused, slow_clients_are_cut_off_and_hold_up_no_one,
	                ipv6_is_served_where_the_host_has_it, a_cut_reply_without_chunks_does_not_look_whole,
	                nor_does_it_to_a_client_that_keeps_up, a_second_request_does_not_cut_the_first_reply,
	                a_crowd_of_idle_connections_makes_way, a_crowd_that_does_not_read_makes_way,
	                clients_may_leave_at_any_point, without_descriptors_it_pauses_and_goes_on);
}
