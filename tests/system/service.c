#include <signal.h>
#include <sys/stat.h>

#include "proto/limits.h"
#include "tests/system/support/disk.h"
#include "tests/system/support/service.h"

#define AS(user) "setpriv --reuid " user " --regid " user " --init-groups env -u STATD_SOCKET "

START_TEST(root_and_an_ordinary_user_can_dump)
{
	service_clear();
	MUST("systemctl start statd");
	MUST(AS("alice") "statctl add jobs 3");
	ck_assert_int_eq(integer_at(parsed(MUST(AS("alice") "statctl dump --json")), "series/name=jobs/total"), 3);
	ck_assert_str_eq(string_at(parsed(MUST(AS("root") "statctl dump --json")), "series/name=jobs/user"), "alice");
	ck_assert_uint_eq(length_at(parsed(MUST(AS("bob") "statctl dump --json")), "series"), 0);
	ASSERT_CONTAINS(MUST(AS("alice") "statctl dump"), "jobs");
	ck_assert_str_ne(service_property("StatusText"), "");
}
END_TEST

START_TEST(the_first_client_starts_the_daemon)
{
	service_clear();
	MUST("systemctl start statd.socket");
	ck_assert_int_eq(service_number("MainPID"), 0);
	ask("push", "{'counters':{'first':1}}");
	ck_assert_int_eq(integer_at(ask("status", "{}"), "pid"), service_number("MainPID"));
	ck_assert_int_eq(total_of("first"), 1);
}
END_TEST

START_TEST(an_ordinary_user_needs_no_service)
{
	service_clear();
	MUST("install -d -o alice home");
	file_write("script", "export HOME=$PWD/home XDG_RUNTIME_DIR=$PWD/home\n"
	                     "statd & until statctl add jobs 3; do kill -0 $!; sleep 0.05; done\n"
	                     "statctl dump --json; kill $!; wait $!\n");
	ck_assert_int_eq(integer_at(parsed(MUST(AS("alice") "sh -e script")), "series/name=jobs/total"), 3);
	MUST("test -f home/.local/state/statd/statd.db");
}
END_TEST

START_TEST(it_runs_unprivileged_in_a_tight_sandbox)
{
	service_start("");

	char *status = file_read(format("/proc/%ld/status", service_number("MainPID")));

	ASSERT_CONTAINS(status, format("Uid:\t%u\t", user_named("_statd")));
	ASSERT_CONTAINS(status, "CapEff:\t0000000000000000\nCapBnd:\t0000000000000000\n");
	ASSERT_CONTAINS(status, "NoNewPrivs:\t1\nSeccomp:\t2\n");
	MUST("systemd-analyze security --threshold=15 statd");
	ck_assert_str_eq(MUST("systemd-analyze verify --man=no statd.socket statd.service statd-devices.service 2>&1"),
	                 "");
	ck_assert_int_ne(shell(AS("alice") "ls " STATE_FOLDER).status, 0);
}
END_TEST

START_TEST(options_come_from_the_environment_file)
{
	service_start("--period 3s --limit series=7");
	ck_assert_int_eq(integer_at(ask("status", "{}"), "period_ns"), 3 * SECOND);
	ck_assert_int_eq(integer_at(ask("status", "{}"), "limits/series/limit"), 7);
}
END_TEST

/* A container mounts the folder, and would go on seeing one that had been removed. */
START_TEST(the_sockets_folder_outlives_a_stop)
{
	struct stat before, after;

	service_start("");
	ck_assert_int_eq(stat("/run/statd", &before), 0);
	MUST("systemctl stop statd.socket statd.service && systemctl start statd");
	ck_assert_int_eq(stat("/run/statd", &after), 0);
	ck_assert_uint_eq(after.st_ino, before.st_ino);
}
END_TEST

START_TEST(the_watchdog_spares_an_idle_daemon_and_replaces_a_hung_one)
{
	service_clear();
	MUST("mkdir -p /run/systemd/system/statd.service.d && cd /run/systemd/system/statd.service.d &&"
	     "printf '[Service]\\nWatchdogSec=2s\\nLimitCORE=0\\n' >short.conf");
	MUST("systemctl daemon-reload && systemctl start statd");
	ask("push", "{'counters':{'before':1}}");

	long daemon = service_number("MainPID"), began = service_number("ExecMainStartTimestampMonotonic");

	WAIT_UNTIL(service_number("WatchdogTimestampMonotonic") > began + 3000000);
	ck_assert_int_eq(service_number("MainPID"), daemon);
	ck_assert_int_eq(kill((pid_t)daemon, SIGSTOP), 0);
	WAIT_UNTIL(service_number("NRestarts") == 1);
	ck_assert_int_eq(total_of("before"), 1);
}
END_TEST

START_TEST(a_finding_reaches_the_journal_with_its_fields)
{
	char *line;

	service_start("");
	become(user_named("alice"));
	struct worker worker = worker_start("trainer");
	become(0);
	call(worker.connection, "push", "{'resources':{'stream\\nSTATD_APP=forged':{'acquired':2}}}");
	worker_exit(worker, 0);
	WAIT_UNTIL(*(line = MUST("journalctl -o json -u statd STATD_FINDING=leak STATD_PID=%d", worker.pid)));

	json_t *entry = parsed(line);

	ck_assert_str_eq(string_at(entry, "STATD_APP"), "trainer");
	ck_assert_str_eq(string_at(entry, "STATD_USER"), "alice");
	ASSERT_CONTAINS(string_at(entry, "STATD_NAME"), "stream");
	ASSERT_CONTAINS(string_at(entry, "MESSAGE"), "stream");
	ck_assert_ptr_null(strchr(string_at(entry, "MESSAGE"), '\n'));
	ck_assert_str_eq(string_at(entry, "PRIORITY"), "4");
}
END_TEST

START_TEST(the_group_statd_reads_everything_and_changes_nothing)
{
	service_start("");
	become(user_named("alice"));
	struct worker worker = worker_start("trainer");
	call(worker.connection, "push", "{'counters':{'running':2}}");
	ask("push", "{'counters':{'retained':3}}");
	ask("report", "{'kind':'note','message':'from alice'}");

	become(user_named("carol"));
	ck_assert_str_eq(string_at(process_of(worker.pid), "user"), "alice");
	ck_assert_uint_eq(json_array_size(findings_of("note")), 1);
	ck_assert_int_eq(integer_at(ask("status", "{}"), "limits/series/used"), 2);

	struct connection carol = connection_open();

	ck_assert_int_eq(integer_at(call(carol, "reset", "{}"), "series"), 0);
	ck_assert_int_eq(integer_at(call(carol, "forget", "{'match':'*'}"), "series"), 0);
	refusal(carol, RPC_DENIED, "reset", "{'user':'alice'}");
	refusal(carol, RPC_DENIED, "forget", "{'match':'*','user':'alice'}");
	refusal(carol, RPC_NOT_FOUND, "untrack", "{'pid':%d}", worker.pid);
	refusal(carol, RPC_DENIED, "devices.update", "{'source':'svm','interval_ns':1000000000,'processes':[]}");
	ck_assert_int_eq(total_of("running"), 2);
	ck_assert_int_eq(total_of("retained"), 3);

	become(user_named("bob"));
	ck_assert_int_eq(total_of("retained"), -1);
}
END_TEST

static void enlarge_disk(void)
{
	MUST("mount -o remount,size=64M " STATE_FOLDER);
}

START_TEST(a_full_disk_refuses_changes_until_there_is_room)
{
	service_clear();
	MUST("mkdir " STATE_FOLDER " && mount -t tmpfs -o size=1M tmpfs " STATE_FOLDER " && systemctl start statd");

	int64_t kept = disk_fill_and_recover(enlarge_disk);

	ck_assert_int_eq(service_number("NRestarts"), 0);
	service_kill();
	ck_assert_int_eq(disk_total_kept(), kept);
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("service", root_and_an_ordinary_user_can_dump, the_first_client_starts_the_daemon,
	                an_ordinary_user_needs_no_service, it_runs_unprivileged_in_a_tight_sandbox,
	                options_come_from_the_environment_file, the_sockets_folder_outlives_a_stop,
	                the_watchdog_spares_an_idle_daemon_and_replaces_a_hung_one,
	                a_finding_reaches_the_journal_with_its_fields,
	                the_group_statd_reads_everything_and_changes_nothing,
	                a_full_disk_refuses_changes_until_there_is_room);
}
