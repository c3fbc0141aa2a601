#include "tests/system/support/service.h"

#include <pwd.h>
#include <signal.h>

#include "proto/address.h"

#define DROP_INS "/run/systemd/system/statd.service.d"
#define HOLD "/run/statd-hold"

char *must(struct outcome outcome, int line)
{
	ck_assert_msg(outcome.status == 0, "line %d: status %d: %.700s%.700s\n%.1500s", line, outcome.status,
	              outcome.out, outcome.err, shell("journalctl -u statd -n 10 -o cat").out);
	return outcome.out;
}

void service_clear(void)
{
	ck_assert_msg(access("/etc/statd-test-container", F_OK) == 0,
	              "this test wipes the system's statd: run it only through 'make test-system'");
	setenv("STATD_SOCKET", SYSTEM_SOCKET, 1);
	MUST("systemctl stop statd.socket statd.service");
	MUST("! mountpoint -q " STATE_FOLDER " || umount " STATE_FOLDER);
	MUST("rm -rf " STATE_FOLDER " " DROP_INS " " HOLD " /etc/default/statd && systemctl daemon-reload");
}

void service_start(const char *options)
{
	service_clear();
	file_write("/etc/default/statd", format("STATD_OPTIONS=\"--sample-interval 50ms %s\"\n", options));
	MUST("systemctl start statd");
}

char *service_property(const char *name)
{
	char *value = MUST("systemctl show --value --property=%s statd", name);

	value[strcspn(value, "\n")] = '\0';
	return value;
}

long service_number(const char *name)
{
	return strtol(service_property(name), nullptr, 10);
}

static pid_t daemon_other_than(pid_t old)
{
	pid_t daemon;

	WAIT_UNTIL((daemon = (pid_t)service_number("MainPID")) > 0 && daemon != old);
	return daemon;
}

static pid_t kill_daemon(void)
{
	pid_t daemon = daemon_other_than(0);

	ck_assert_int_eq(kill(daemon, SIGKILL), 0);
	return daemon;
}

void service_kill(void)
{
	daemon_other_than(kill_daemon());
}

void service_set(const char *name, const char *value)
{
	MUST("mkdir -p " DROP_INS);
	file_write(format(DROP_INS "/%s.conf", name), format("[Service]\n%s=%s\n", name, value));
	MUST("systemctl daemon-reload");
}

void service_hold_down(void)
{
	MUST("touch " HOLD);
	service_set("ExecStartPre", "/bin/sh -c 'while [ -e " HOLD " ]; do sleep 0.02; done'");
	kill_daemon();
	WAIT_UNTIL(service_number("MainPID") == 0);
}

void service_release(void)
{
	ck_assert_int_eq(service_number("MainPID"), 0);
	MUST("rm " HOLD " && systemctl start statd");
}

uid_t user_named(const char *name)
{
	const struct passwd *entry = getpwnam(name);

	ck_assert_ptr_nonnull(entry);
	return entry->pw_uid;
}
