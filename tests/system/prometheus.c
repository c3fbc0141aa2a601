/* Debian's promtool and Prometheus, with the installed configuration and daemons of the test's own. */
#include <limits.h>
#include <signal.h>
#include <statd.h>
#include <string.h>
#include <sys/stat.h>

#include "tests/support/scrape.h"
#include "tests/system/support/service.h"

#define CONFIGURATION "\"$(dirname \"$(command -v statd)\")/../share/statd/prometheus\""
#define METRICS_SOCKET_PORT 9478
#define DROP_INS "/run/systemd/system/statd-metrics.socket.d"
#define HOSTS 3
#define ROUNDS 12
#define RESIDENT_JOBS 1000
#define WORKER_JOBS 7

static struct {
	pid_t daemon;
	unsigned port;
} hosts[HOSTS];

static unsigned prometheus_port;

START_TEST(the_configuration_is_valid_and_its_rules_pass_their_tests)
{
	MUST("cd " CONFIGURATION " && promtool check config prometheus.yml && promtool test rules alerts_test.yml");
}
END_TEST

START_TEST(promtool_has_no_warning_whatever_the_names)
{
	daemon_start(ANY_PORT);
	push_hostile_series();

	struct worker worker = worker_start("a \\\"b\\\"\\n");

	call(worker.connection, "heartbeat.beat", "{'name':'\\\\'}");
	call(worker.connection, "step", "{'step':1}");
	call(worker.connection, "report", "{'kind':'\\n','name':'\\'','message':'m'}");
	ask("devices.update",
	    "{'source':'nvml','interval_ns':60000000000,'processes':[{'pid':%d,'devices':{'0':{'now':5}}}]}",
	    worker.pid);
	worker_kill(worker_start("killed"), SIGKILL);
	WAIT_UNTIL(json_array_size(findings_of("signaled")));
	file_write("scrape", scrape(metrics_port()));
	ck_assert_str_eq(MUST("promtool check metrics <scrape 2>&1"), "");
	ck_assert_str_eq(MUST("statctl dump --format prometheus >dump && promtool check metrics <dump 2>&1"), "");
	ck_assert_uint_eq(count_samples(check_scrape(file_read("dump")), "ab"),
	                  count_samples(file_read("scrape"), "ab"));
}
END_TEST

/* Each host has a folder. The test, and the children that it starts, are on the host that it entered last. */
static void enter_host(size_t host)
{
	static const char *top;

	top = top ? top : format("%s", getcwd((char[PATH_MAX]){}, PATH_MAX));

	const char *folder = format("%s/%zu", top, host);

	mkdir(folder, 0755);
	ck_assert_int_eq(chdir(folder), 0);
	setenv("STATD_SOCKET", format("%s/statd.sock", folder), 1);
}

static void start_host(size_t host)
{
	enter_host(host);
	hosts[host].daemon = daemon_start(format("--metrics 127.0.0.1:%u", hosts[host].port));
	hosts[host].port = metrics_port();
}

static unsigned port_in_log(void)
{
	return (unsigned)strtoul(shell("sed -n 's/.*Listening on.*127.0.0.1://p' ../prometheus.log").out, nullptr, 10);
}

static pid_t start_prometheus(void)
{
	MUST("cp " CONFIGURATION "/*.yml .. && sed -i \"s/15s/200ms/; s/'localhost:9478'/'127.0.0.1:%u', "
	     "'127.0.0.1:%u', '127.0.0.1:%u'/\" ../prometheus.yml",
	     hosts[0].port, hosts[1].port, hosts[2].port);

	pid_t prometheus = child_start();

	if (prometheus == 0) {
		execl("/bin/sh", "sh", "-c",
		      "cd .. && exec prometheus --config.file=prometheus.yml --storage.tsdb.path=data "
		      "--web.listen-address=127.0.0.1:0 >prometheus.log 2>&1",
		      nullptr);
		_exit(127);
	}
	WAIT_UNTIL((prometheus_port = port_in_log()));
	return prometheus;
}

/* The value of an expression that gives one number, or -1. */
static double query(const char *expression)
{
	const char *body = format("query=%s", expression);
	char *reply =
		http_rest(http_open(prometheus_port, format("POST /api/v1/query HTTP/1.0\r\nContent-Length: %zu\r\n"
	                                                    "Content-Type: application/x-www-form-urlencoded\r\n\r\n%s",
	                                                    strlen(body), body)));
	const char *json = strstr(reply, "\r\n\r\n{");
	json_t *value = json ? at(parsed(json), "data/result/0/value/1") : nullptr;

	return value ? strtod(json_string_value(value), nullptr) : -1;
}

static void do_jobs(int count)
{
	statd_init("trainer");
	for (int i = 0; i < count; i++) {
		statd_counter_add(statd_counter_get("jobs.done", nullptr), 1);
		statd_timer_observe(statd_timer_get("job.cost", nullptr), 3 * MILLISECOND);
	}
}

static void resident(void)
{
	do_jobs(RESIDENT_JOBS);
	child_linger();
}

static void worker_that_exits(void)
{
	do_jobs(WORKER_JOBS);
}

static void worker_that_is_killed(void)
{
	do_jobs(WORKER_JOBS);
	raise(SIGKILL);
}

static void worker_that_hangs(void)
{
	statd_init("loader");
	statd_heartbeat_beat(statd_heartbeat_get("batches", 50 * MILLISECOND));
	child_linger();
}

static void await_total(int total)
{
	WAIT_UNTIL(query("sum(jobs_done_total)") == total);
	WAIT_UNTIL(query("sum(job_cost_seconds_bucket{le='0.004194303'})") == total);
	ck_assert(query("sum(job_cost_seconds_bucket{le='0.002097151'})") == 0);
}

static void disturb(size_t host, int round)
{
	if (round % 4 == 1) {
		daemon_stop(hosts[host].daemon, round == 1 ? SIGTERM : SIGKILL);
		start_host(host);
	} else if (round % 4 == 3) {
		ask("reset", "{}");
	}
}

START_TEST(prometheus_adds_up_a_cluster)
{
	static const char *const counters[] = { "jobs_done_total", "job_cost_seconds_count", "job_cost_seconds_sum",
		                                "job_cost_seconds_bucket" };
	int total = HOSTS * RESIDENT_JOBS;

	for (size_t host = 0; host < HOSTS; host++) {
		start_host(host);
		child_run(resident);
	}

	pid_t prometheus = start_prometheus();

	await_total(total);
	for (int round = 0; round < ROUNDS; round++) {
		size_t host = (size_t)round % HOSTS;

		enter_host(host);
		ck_assert_int_eq(child_wait(child_run(worker_that_exits)), 0);
		ck_assert_int_eq(child_wait(child_run(worker_that_is_killed)), 128 + SIGKILL);
		await_total(total += 2 * WORKER_JOBS);
		disturb(host, round);
	}
	child_run(worker_that_exits);
	await_total(total + WORKER_JOBS);
	ck_assert(query("sum(changes(statd_start_time_seconds[1h]))") == HOSTS);
	for (size_t i = 0; i < LENGTH(counters); i++)
		ck_assert_msg(query(format("sum(resets(%s[1h]))", counters[i])) == 0, "%s was reset", counters[i]);

	ck_assert(query("ALERTS{alertname='StatdStall'}") == -1);

	pid_t hanging = child_run(worker_that_hangs);

	WAIT_UNTIL(query(format("ALERTS{alertname='StatdStall',alertstate='firing',pid='%d'}", hanging)) == 1);
	WAIT_UNTIL(query("count(ALERTS{alertname='StatdKilled',alertstate='firing'})") == HOSTS);
	kill(hanging, SIGTERM);
	WAIT_UNTIL(query("ALERTS{alertname='StatdStall'}") == -1);
	kill(prometheus, SIGKILL);
	child_wait(prometheus);
}
END_TEST

START_TEST(the_socket_unit_serves_from_the_sandbox)
{
	service_start("");
	ask("push", "{'counters':{'jobs':3}}");
	ck_assert_str_eq(shell("systemctl is-active statd-metrics.socket").out, "inactive\n");
	MUST("systemctl enable statd-metrics.socket && systemctl restart statd");
	ck_assert_str_eq(MUST("systemd-analyze verify --man=no statd-metrics.socket 2>&1"), "");
	ck_assert(sum_samples(scrape(METRICS_SOCKET_PORT), "jobs_total{") == 3);
	ck_assert_str_eq(service_property("PrivateNetwork"), "yes");
	ck_assert_str_eq(service_property("RestrictAddressFamilies"), "AF_UNIX");

	/* A scrape that comes while the daemon is down waits for the next, which has every segment back. */
	child_run(resident);
	WAIT_UNTIL(sum_samples(scrape(METRICS_SOCKET_PORT), "jobs_done_total{") == RESIDENT_JOBS);
	service_hold_down();

	int waiting = http_open(METRICS_SOCKET_PORT, GET_METRICS);

	service_release();
	ck_assert(sum_samples(http_body(http_rest(waiting)), "jobs_done_total{") == RESIDENT_JOBS);

	/* A further address, as the manual adds it. */
	MUST("mkdir -p " DROP_INS);
	file_write(DROP_INS "/more.conf",
	           "[Socket]\nListenStream=127.0.0.1:9479\nIPAddressDeny=any\nIPAddressAllow=localhost\n");
	MUST("systemctl daemon-reload && systemctl stop statd-metrics.socket && systemctl restart statd");
	for (unsigned port = METRICS_SOCKET_PORT; port <= 9479; port++)
		ck_assert(sum_samples(scrape(port), "jobs_done_total{") == RESIDENT_JOBS);
	MUST("systemctl disable --now statd-metrics.socket && systemctl restart statd && rm -r " DROP_INS);
	ck_assert_ptr_null(strstr(file_read("/proc/net/tcp"), format(":%04X 00000000:0000 0A", METRICS_SOCKET_PORT)));
}
END_TEST

START_TEST(the_option_points_to_the_socket_unit_in_the_sandbox)
{
	service_clear();
	file_write("/etc/default/statd", "STATD_OPTIONS=\"--metrics 127.0.0.1:9478\"\n");
	ck_assert_int_ne(shell("systemctl start statd").status, 0);
	WAIT_UNTIL(strstr(shell("journalctl -u statd -n 30 -o cat").out, "enable statd-metrics.socket instead"));
	service_clear();
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("prometheus", the_configuration_is_valid_and_its_rules_pass_their_tests,
	                promtool_has_no_warning_whatever_the_names, prometheus_adds_up_a_cluster,
	                the_socket_unit_serves_from_the_sandbox, the_option_points_to_the_socket_unit_in_the_sandbox);
}
