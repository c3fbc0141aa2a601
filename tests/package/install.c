/* The two ways to install statd, each from nothing, in the container that `make test-package` boots. */
#include <signal.h>
#include <statd.h>

#include "proto/address.h"
#include "proto/limits.h"
#include "tests/system/support/service.h"

#define APT "DEBIAN_FRONTEND=noninteractive apt-get --quiet --yes "
#define OUR_PACKAGES "statd libstatd0 libstatd-dev python3-statd"
#define FIND_OUR_FILES                                                                               \
	"find /etc /usr /var/lib /run -xdev -regextype egrep -regex '.*/(lib|_)?(statd|statctl).*' " \
	"! -name statd-test-container ! -name statd.8.gz"
#define AS_NOBODY "setpriv --reuid nobody --regid nogroup --clear-groups env -u STATD_SOCKET "

static const char program[] = "#include <statd.h>\n"
			      "int main(void) { statd_counter_add(statd_counter_get(\"from.c\", NULL), 7); }\n";

static void purge(void)
{
	ck_assert_msg(access("/etc/statd-test-container", F_OK) == 0,
	              "this test wipes the system's statd: run it only through 'make test-package'");
	MUST("dpkg --purge " OUR_PACKAGES);
	setenv("STATD_SOCKET", SYSTEM_SOCKET, 1);
}

static void install(void)
{
	purge();
	MUST(APT "install /opt/packages/*.deb");
}

/* To the same packages, under a later version. */
static void upgrade(void)
{
	MUST("set -e; for package in /opt/packages/*.deb; do dpkg-deb --raw-extract $package files;"
	     "sed -Ei 's/^Version: .*/&+1/; s/\\(= ([^)]*)/(= \\1+1/' files/DEBIAN/control;"
	     "dpkg-deb -Znone --build files .; rm -r files; done");
	MUST(APT "install ./*.deb");
	ASSERT_CONTAINS(MUST("dpkg-query --show statd"), "+1\n");
}

static void assert_unit(const char *unit, const char *states)
{
	ck_assert_str_eq(MUST("echo %s $(systemctl is-enabled %s) $(systemctl is-active %s)", unit, unit, unit),
	                 format("%s %s\n", unit, states));
}

static int64_t dumped_total(const char *dump, const char *name)
{
	return integer_at(parsed(dump), format("series/name=%s/total", name));
}

static void enable_optional_units(void)
{
	MUST("systemctl enable --now statd-devices && systemctl enable statd-metrics.socket && systemctl restart "
	     "statd");
	assert_unit("statd-devices", "enabled active");
	assert_unit("statd-metrics.socket", "enabled active");
}

START_TEST(the_packages_install_beside_nfs)
{
	const char *nfs_user = MUST("getent passwd statd");

	install();
	assert_unit("statd.socket", "enabled active");
	assert_unit("statd", "enabled active");
	assert_unit("statd-devices", "disabled inactive");
	assert_unit("statd-metrics.socket", "disabled inactive");

	MUST("systemctl stop statd.socket statd.service && systemctl start statd");
	ck_assert_str_eq(string_at(parsed(MUST(AS_NOBODY "statctl status --json")), "version"), STATD_RELEASE);
	ASSERT_CONTAINS(file_read(format("/proc/%ld/status", service_number("MainPID"))),
	                format("Uid:\t%u\t", user_named("_statd")));
	ck_assert_str_eq(MUST("getent passwd statd"), nfs_user);
	ck_assert_str_eq(MUST("getent group statd | cut -d: -f1,4"), "statd:\n");
	ASSERT_CONTAINS(MUST("dpkg-query --search man8/statd.8"), "nfs-common: ");
	MUST("cd /usr/share && ls man/man1/statctl.1.gz man/man3/libstatd.3.gz man/man8/statd-daemon.8.gz "
	     "doc/statd/README.md doc/statd/examples/worker.c doc/statd/prometheus/alerts_test.yml");

	enable_optional_units();
	ck_assert_str_eq(MUST("systemctl show --value --property=NRestarts statd-devices"), "0\n");
}
END_TEST

START_TEST(c_and_python_programs_show_in_a_dump)
{
	install();
	file_write("job.c", program);
	MUST("cc job.c $(pkg-config --cflags --libs statd) -o job && " AS_NOBODY "./job");
	MUST("cc -static job.c $(pkg-config --static --cflags --libs statd) -o job && " AS_NOBODY "./job");
	MUST(AS_NOBODY "python3 -c 'import statd; statd.counter(\"from.python\").add(3)'");

	const char *dump = MUST(AS_NOBODY "statctl dump --json");

	ck_assert_int_eq(dumped_total(dump, "from.c"), 14);
	ck_assert_int_eq(dumped_total(dump, "from.python"), 3);
	ck_assert_str_eq(MUST("python3 -c 'import importlib.metadata as m; print(m.version(\"statd\"))'"),
	                 STATD_RELEASE "\n");
}
END_TEST

/* It adds 1000 at once, and again at each SIGUSR1. */
static void count_on_signal(void)
{
	sigset_t usr1;

	sigemptyset(&usr1);
	sigaddset(&usr1, SIGUSR1);
	sigprocmask(SIG_BLOCK, &usr1, nullptr);
	for (;;) {
		statd_counter_add(statd_counter_get("live", nullptr), 1000);
		sigwaitinfo(&usr1, nullptr);
	}
}

static pid_t start_client(int64_t total)
{
	pid_t client = child_run(count_on_signal);

	WAIT_UNTIL(total_of("live") == total);
	return client;
}

START_TEST(an_upgrade_keeps_the_store_and_running_clients_counts)
{
	install();
	enable_optional_units();
	MUST("statctl add stored 5");

	pid_t running = start_client(1000), paused = start_client(2000);
	long old_daemon = service_number("MainPID");
	const char *socket_run = MUST("systemctl show --property=InvocationID statd.socket");
	const char *old_devices = MUST("systemctl show --property=InvocationID statd-devices");

	/* It cannot send its segment again, so the new daemon has it only if systemd held on to it. */
	process_pause(paused);
	upgrade();
	ck_assert_int_ne(service_number("MainPID"), old_daemon);
	ck_assert_str_ne(MUST("systemctl show --property=InvocationID statd-devices"), old_devices);
	ck_assert_str_eq(MUST("systemctl show --property=InvocationID statd.socket"), socket_run);
	assert_unit("statd-metrics.socket", "enabled active");
	ck_assert_int_eq(total_of("stored"), 5);
	ck_assert_int_eq(total_of("live"), 2000);

	kill(paused, SIGKILL);
	ck_assert(json_is_false(at(process_ended(paused), "incomplete")));
	kill(running, SIGUSR1);
	WAIT_UNTIL(total_of("live") == 3000);
}
END_TEST

START_TEST(an_upgrade_turns_nothing_on)
{
	install();
	upgrade();
	assert_unit("statd", "enabled active");
	assert_unit("statd-devices", "disabled inactive");
	assert_unit("statd-metrics.socket", "disabled inactive");
}
END_TEST

START_TEST(a_removal_keeps_the_store_and_a_purge_leaves_nothing)
{
	install();
	MUST("statctl add stored 5 && " APT "remove statd && " APT "install /opt/packages/*.deb");
	assert_unit("statd", "enabled active");
	ck_assert_int_eq(total_of("stored"), 5);

	enable_optional_units();
	MUST("python3 -c 'import statd'");

	pid_t client = start_client(1000);

	purge();
	child_assert_running(client);
	ck_assert_str_eq(shell("grep -ls '^Uid:\t%u\t' /proc/*/status", user_named("_statd")).out, "");
	ck_assert_str_eq(MUST("systemctl list-units --plain --no-legend 'statd*'"), "");
	ck_assert_str_eq(MUST(FIND_OUR_FILES), "");
	MUST("getent passwd statd");
}
END_TEST

/* It comes last, since nothing uninstalls it. */
START_TEST(an_install_from_a_clone_needs_no_checkout)
{
	purge();
	MUST("git init -q origin && cd origin && tar --no-same-owner -xf /opt/source.tar && git add . && "
	     "git -c user.name=Test -c user.email=test@statd.invalid commit -qm Sources");
	MUST("git clone -q file://$PWD/origin clone");
	MUST("make -C clone -s -j$(nproc) CC=clang-22 CFLAGS=-O0 install && rm -r origin clone");
	MUST("ldconfig && systemd-sysusers && systemctl daemon-reload && systemctl enable --now statd");
	ck_assert_str_eq(MUST("readlink /proc/%ld/exe", service_number("MainPID")), "/usr/local/bin/statd\n");

	file_write("job.c", program);
	MUST("cc job.c $(pkg-config --cflags --libs statd) -o job && " AS_NOBODY "./job");
	ck_assert_int_eq(dumped_total(MUST(AS_NOBODY "statctl dump --json"), "from.c"), 7);
	ck_assert_int_eq(dumped_total(MUST(AS_NOBODY "statctl run --json -- ./job 2>&1"), "from.c"), 7);
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("install", the_packages_install_beside_nfs, c_and_python_programs_show_in_a_dump,
	                an_upgrade_keeps_the_store_and_running_clients_counts, an_upgrade_turns_nothing_on,
	                a_removal_keeps_the_store_and_a_purge_leaves_nothing,
	                an_install_from_a_clone_needs_no_checkout);
}
