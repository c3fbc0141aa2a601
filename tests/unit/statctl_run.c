/* statctl run, with the daemon that it starts itself and with a running one. */
#include <pty.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "tests/statctl/lines.h"

/* dd fills one buffer of this size, and is gone in milliseconds. */
#define FILL(size) "dd if=/dev/zero of=/dev/null count=1 status=none bs=" size
#define AS_USER(uid) "setpriv --reuid " uid " --regid " uid " --clear-groups "
#define IN_PID_NAMESPACE "unshare --pid --fork --kill-child --mount-proc "

/* A program that says hello and ends with a resource live, once the daemon has answered. */
static void write_leaker(void)
{
	file_write("leak.json", "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"hello\",\"params\":{\"app\":\"leaker\"}}\n"
	                        "{\"jsonrpc\":\"2.0\",\"id\":2,\"method\":\"push\",\"params\":"
	                        "{\"counters\":{\"work\":5},\"resources\":{\"stream\":{\"acquired\":2}}}}\n");
	file_write("leaker", "#!/bin/sh\nexec socat -t 60 - \"UNIX:$STATD_SOCKET\" <leak.json >/dev/null\n");
	ck_assert_int_eq(chmod("leaker", 0755), 0);
}

/* The same program, with one more request. */
static void write_client(const char *method, const char *params)
{
	write_leaker();
	file_write("leak.json", format("%s{\"jsonrpc\":\"2.0\",\"id\":3,\"method\":\"%s\",\"params\":%s}\n",
	                               file_read("leak.json"), method, params));
}

static bool can(const char *what, const char *probe)
{
	bool allowed = geteuid() == 0 && shell("%s true", probe).status == 0;

	if (!allowed)
		fprintf(stderr, "%s: a test is skipped, since it needs %s\n", tcase_name(), what);
	return allowed;
}

static json_t *report(void)
{
	return parsed(file_read("report.json"));
}

static bool exists(const char *path)
{
	return access(path, F_OK) == 0;
}

/* Gone, or dead and waiting for whoever adopted it. */
static bool is_over(int64_t pid)
{
	return shell("grep -qs '^State:.[^Z]' /proc/%lld/status", (long long)pid).status != 0;
}

static bool is_blocked_in(pid_t child, long system_call)
{
	return strtol(file_read(format("/proc/%d/syscall", child)), nullptr, 10) == system_call;
}

static void keep_temporary_files_here(void)
{
	AUTO(drop_memory) char *here = get_current_dir_name();

	ck_assert(mkdir("tmp", 0700) == 0 && chmod("tmp", 0711) == 0);
	setenv("TMPDIR", format("%s/tmp", here), 1);
}

[[noreturn]] static void become_run(const char *option, const char *script)
{
	signal(SIGINT, SIG_DFL);
	execlp("statctl", "statctl", "run", "--report", "report.json", option, "sh", "-c", script, nullptr);
	_exit(127);
}

/* In a group of its own. The script creates "ready". */
static pid_t run_start_with(const char *option, const char *script)
{
	unlink("ready");

	pid_t pid = child_start();

	if (pid == 0 && setpgid(0, 0) == 0 && freopen("summary", "w", stderr))
		become_run(option, script);
	WAIT_UNTIL(exists("ready"));
	return pid;
}

#define run_start(script) run_start_with("--", script)
#define attached_run_start(script) run_start_with("--attach", script)

START_TEST(the_program_keeps_its_streams_and_arguments)
{
	struct outcome outcome = shell("echo in | statctl run sh -c 'cat; echo \"$@\"; echo own >&2' sh --json -h");

	ck_assert_int_eq(outcome.status, 0);
	ck_assert_str_eq(outcome.out, "in\n--json -h\n");
	ASSERT_CONTAINS(outcome.err, "own\n\nExited with status 0 after ");

	const char *inheritance = "sh -c 'ls /proc/$$/fd; exec grep -E \"^Sig(Blk|Ign)\" /proc/self/status' <&-";

	ck_assert_str_eq(shell("env --ignore-signal=CHLD,HUP statctl run --report r -- %s", inheritance).out,
	                 shell("env --ignore-signal=CHLD,HUP %s", inheritance).out);
}
END_TEST

START_TEST(the_status_is_the_programs)
{
	ck_assert_int_eq(shell("statctl run --report report.json -- sh -c 'exit 7'").status, 7);
	ck_assert_int_eq(integer_at(report(), "run/status"), 7);
	ck_assert_int_gt(integer_at(report(), "run/elapsed_ns"), 0);
	ck_assert_uint_eq(length_at(report(), "processes"), 1);
	ck_assert_int_eq(integer_at(report(), "processes/app=sh/exit_status"), 7);

	struct outcome killed = shell("statctl run --report report.json -- sh -c 'kill -KILL $$'");

	ck_assert_int_eq(killed.status, 128 + SIGKILL);
	ASSERT_CONTAINS(killed.err, "Died of signal 9");
	ck_assert_int_eq(integer_at(report(), "findings/kind=signaled/signal"), SIGKILL);

	ck_assert_int_eq(shell("env --ignore-signal=CHLD statctl run -- sh -c 'exit 7'").status, 7);
	ck_assert_int_eq(shell("statctl run -- sh -c 'exit 7' 2>&-").status, 7);
}
END_TEST

START_TEST(what_cannot_start_says_why)
{
	keep_temporary_files_here();
	file_write("plain", "");
	ck_assert_int_eq(shell("statctl run -- ./absent").status, 127);
	ASSERT_CONTAINS(file_read(".err"), "./absent: No such file");
	ck_assert_int_eq(shell("statctl run -- ./plain").status, 126);
	ck_assert_int_eq(shell("statctl run --report absent/r -- touch ran").status, 1);
	ASSERT_CONTAINS(shell("cp %s . && ./statctl run -- touch ran", built("bin/statctl")).err,
	                "/statd: No such file");
	ck_assert_int_eq(shell("ln -s /bin/false statd && ./statctl run -- touch ran").status, 1);
	ck_assert(!exists("ran"));
	ck_assert_int_eq(shell("statctl run --report /dev/full -- true").status, 1);
	ck_assert_int_eq(rmdir("tmp"), 0);
}
END_TEST

START_TEST(a_report_on_stdout_follows_the_programs_output)
{
	const char *names[] = { "-", "/dev/stdout" };

	for (size_t i = 0; i < LENGTH(names); i++) {
		ck_assert_int_eq(shell("statctl run --report %s echo own >out", names[i]).status, 0);
		ck_assert_mem_eq(file_read("out"), "own\n{", 5);
		ck_assert_int_eq(integer_at(parsed(file_read("out") + 4), "run/status"), 0);
	}
}
END_TEST

START_TEST(a_limit_on_file_size_does_not_cost_the_status)
{
	ck_assert_int_eq(shell("ulimit -f 0; statctl run --report report.json sh -c 'exit 7' 2>/dev/null").status, 7);
}
END_TEST

START_TEST(a_job_may_clear_out_the_temporary_folder)
{
	keep_temporary_files_here();
	ck_assert_int_eq(shell("statctl run --report report.json sh -c 'statctl add n && rm -r tmp/*'").status, 0);
	ck_assert_int_eq(integer_at(report(), "series/name=n/total"), 1);
}
END_TEST

START_TEST(series_and_findings_are_reported_and_can_fail_the_run)
{
	write_leaker();

	struct outcome outcome = shell("statctl run --report report.json -- sh -c './leaker; ./leaker; statctl add "
	                               "plain; statctl add idle 0'");

	ck_assert_int_eq(outcome.status, 0);
	ASSERT_CONTAINS(outcome.err, "\nwork ");
	ASSERT_CONTAINS(outcome.err, "\nleak ");
	ASSERT_CONTAINS(outcome.err, "Not shown: 1 series");
	ck_assert_int_eq(integer_at(report(), "series/name=idle/total"), 0);
	ck_assert_int_eq(integer_at(report(), "series/name=work/total"), 10);
	ck_assert_int_eq(integer_at(report(), "series/name=plain/total"), 1);
	ck_assert_uint_eq(length_at(report(), "findings"), 2);
	ck_assert_uint_eq(length_at(report(), "watches"), 0);

	ck_assert_int_eq(shell("statctl run --fail-on stall,growth ./leaker").status, 0);
	ck_assert_int_eq(shell("statctl run --fail-on 'stall, Leak' ./leaker").status, 4);
	ck_assert_int_eq(shell("statctl run --fail-on leak --fail-on stall ./leaker").status, 4);
	ck_assert_int_eq(shell("statctl run --fail-on any ./leaker").status, 4);
	ck_assert_int_eq(shell("statctl run --fail-on leak sh -c './leaker; exit 9'").status, 9);
	ck_assert_int_eq(integer_at(parsed(shell("statctl run --json ./leaker").err), "series/name=work/total"), 5);
	ASSERT_CONTAINS(shell("statctl run --format csv ./leaker").err, "\ncounter,work,{},leaker,");
}
END_TEST

START_TEST(the_table_shows_what_ended_processes_left_live)
{
	write_client("push", "{\"resources\":{\"stream\":{\"acquired_bytes\":10,\"released\":1}}}");
	ASSERT_CONTAINS(shell("statctl run ./leaker 2>&1 | tr -s ' ' | grep ^stream").out, " 2 1 1 10 B\n");
}
END_TEST

START_TEST(the_last_gauges_of_ended_processes_are_reported)
{
	write_client("push", "{\"gauges\":{\"depth\":7}}");

	struct outcome outcome =
		shell("statctl run --report report.json sh -c './leaker; ./leaker; statctl set kept 3'");

	ck_assert_uint_eq(length_at(report(), "series"), 5);
	ck_assert_double_eq(json_number_value(at(report(), "series/name=depth/value")), 7);
	ck_assert_int_gt(integer_at(report(), "series/name=depth/pid"), 0);
	ck_assert_double_eq(json_number_value(at(report(), "series/name=kept/value")), 3);
	ck_assert_int_eq(integer_at(report(), "series/name=work/total"), 10);
	ASSERT_CONTAINS(outcome.err, "\ndepth ");
}
END_TEST

START_TEST(a_terminated_worker_fails_only_a_run_that_asks)
{
	file_write("job", "sleep 600 & statctl track $! && kill $!; wait\n");
	ck_assert_int_eq(shell("statctl run --fail-on any sh job").status, 4);
	ck_assert_int_eq(shell("statctl run --fail-on leak,stall sh job").status, 0);
}
END_TEST

START_TEST(a_job_may_change_its_user)
{
	static const char *const folders[] = { "open", "closed", "closed/open", "closed/link" };

	if (!can("two users", AS_USER("54321")))
		return;
	write_leaker();
	ck_assert_int_eq(shell("chmod 711 . && chmod 644 leak.json && mkdir -m 711 open && mkdir -m 700 closed && "
	                       "mkdir -m 711 closed/open && ln -s ../open closed/link")
	                         .status,
	                 0);
	for (size_t i = 0; i < LENGTH(folders); i++) {
		ck_assert_int_eq(
			shell("umask 077; TMPDIR=$PWD/%s statctl run --fail-on leak --report report.json " AS_USER(
				      "54321") "./leaker",
		              folders[i])
				.status,
			4);
		ck_assert_int_eq(integer_at(report(), "series/name=work/total"), 5);
		ck_assert_str_eq(string_at(report(), "series/name=work/user"), "54321");
		ck_assert_int_eq(integer_at(report(), "processes/app=leaker/exit_status"), 0);
	}
}
END_TEST

START_TEST(only_the_job_knows_the_sockets_name)
{
	keep_temporary_files_here();
	file_write("job", "basename $STATD_SOCKET >>names; stat -c %a ${STATD_SOCKET%/*} $STATD_SOCKET\n"
	                  "ls ${STATD_SOCKET%/*} | wc -l\n"
	                  "statctl status --json >status; cat /proc/net/unix >public\n"
	                  "for pid in $(cat /proc/$PPID/task/*/children); do\n"
	                  "  for p in $pid $(cat /proc/$pid/task/*/children); do cat /proc/$p/cmdline; done\n"
	                  "done >>public\n");
	for (int i = 0; i < 2; i++)
		ck_assert_str_eq(shell("statctl run sh job").out, "711\n666\n1\n");
	ck_assert_str_eq(shell("sort -u names | grep -c '^[0-9a-f]\\{32\\}$'").out, "2\n");
	ck_assert_int_eq(shell("grep -q -e --no-store public").status, 0);
	ck_assert_int_eq(shell("grep -qFf names public").status, 1);
}
END_TEST

START_TEST(the_peak_matches_time_even_between_samples)
{
	const char *job = "sh -c '" FILL("24M") "; " FILL("48M") "; true'";
	double expected = strtod(shell("env time -f %%M %s", job).err, nullptr) * KIB;

	ASSERT_CONTAINS(shell("statctl run --sample-interval 1m --report report.json -- %s", job).err,
	                "between samples");
	ck_assert_double_eq_tol((double)integer_at(report(), "run/peak_rss"), expected, expected / 20);
	ck_assert_int_lt(json_integer_value(at(report(), "processes/app=sh/memory/rss/peak")), 8 * MIB);
	ck_assert_int_eq(integer_at(report(), "processes/1/memory/rss/peak"), integer_at(report(), "run/peak_rss"));
	ck_assert(json_is_null(at(report(), "processes/1/pid")));

	shell("statctl run --sample-interval 1m --report report.json -- " FILL("48M"));
	ck_assert_double_eq_tol((double)integer_at(report(), "processes/app=dd/memory/rss/peak"), expected,
	                        expected / 20);
	ck_assert_uint_eq(length_at(report(), "processes"), 1);
}
END_TEST

START_TEST(workers_that_share_pages_are_not_summed)
{
	file_write(
		"job",
		"text=$(head -c 16000000 /dev/zero | tr '\\0' x)\n"
		"for i in 1 2 3 4 5 6; do (until [ -e done ]; do sleep 0.01; done) & done\n"
		"until [ $(statctl ps --app sh --format csv | awk -F, '$16 > 16000000' | wc -l) -ge 8 ]; do :; done\n"
		"touch done; wait\n");

	struct outcome outcome = shell("statctl run --report report.json sh job");

	ck_assert_int_eq(outcome.status, 0);
	ck_assert_int_gt(integer_at(report(), "run/peak_rss"), 16000000);
	ck_assert_int_lt(integer_at(report(), "run/peak_rss"), 6 * 16000000L);
	ck_assert_ptr_null(strstr(outcome.err, "statd"));
}
END_TEST

START_TEST(device_memory_is_reported)
{
	file_write("nvml", "");
	file_write("job", "echo use 0 $$ 3145728 >next; mv next nvml\n"
	                  "until statctl ps --pid $$ --format csv | grep -q ,3145728; do sleep 0.01; done\n");

	struct outcome outcome =
		shell("LD_LIBRARY_PATH=%s statctl run --report report.json sh job", built("tests/nvml"));

	ASSERT_CONTAINS(strstr(outcome.err, "PEAK DEVICE"), "3.0 MiB\n");
	ck_assert_ptr_null(strstr(file_read("report.json"), "statd-devices"));
}
END_TEST

START_TEST(orphans_are_followed)
{
	file_write("orphan", "while kill -0 $1 2>/dev/null; do :; done\n"
	                     "until statctl ps --pid $$ >/dev/null 2>&1; do :; done\n"
	                     "statctl add late; exit 5\n");
	ck_assert_int_eq(shell("statctl run --linger 1m --report report.json sh -c 'setsid sh orphan $$ &'").status, 0);
	ck_assert_int_eq(integer_at(report(), "series/name=late/total"), 1);
	ck_assert_ptr_nonnull(at(report(), "processes/exit_status=5"));

	struct outcome outcome = shell("statctl run --linger 0 --report report.json sh -c "
	                               "'sleep 600 & until statctl ps | grep -q sleep; do :; done'");
	pid_t left = (pid_t)integer_at(report(), "processes/app=sleep/pid");

	ck_assert(!is_over(left));
	kill(left, SIGKILL);
	ASSERT_CONTAINS(outcome.err, "STILL RUNNING");
}
END_TEST

START_TEST(signals_reach_the_program_and_not_the_daemon)
{
	static const int signals[] = { SIGTERM, SIGINT, SIGHUP, SIGUSR1 };

	for (size_t i = 0; i < LENGTH(signals); i++) {
		pid_t run = run_start(
			format("trap 'statctl add caught; exit 42' %d; : >ready; while :; do :; done", signals[i]));

		kill(run, signals[i]);
		ck_assert_int_eq(child_wait(run), 42);
		ck_assert_int_eq(integer_at(report(), "series/name=caught/total"), 1);
	}

	pid_t run = run_start(": >ready; exec sleep 600");

	kill(-run, SIGTERM);
	ck_assert_int_eq(child_wait(run), 128 + SIGTERM);
	ck_assert_int_eq(integer_at(report(), "processes/0/signal"), SIGTERM);
}
END_TEST

/* statctl is stopped until the program has taken the terminal's signal, so a second could not merge with it. */
START_TEST(ctrl_c_arrives_once)
{
	int terminal;
	pid_t run = forkpty(&terminal, nullptr, nullptr, nullptr);

	if (run == 0)
		become_run("--", "trap 'echo >>interrupts' INT; trap 'exit 0' TERM; : >ready; while :; do :; done");
	WAIT_UNTIL(exists("ready"));
	process_pause(run);
	ck_assert_int_eq(write(terminal, "\003", 1), 1);
	WAIT_UNTIL(exists("interrupts"));
	kill(run, SIGTERM);
	kill(run, SIGCONT);
	ck_assert_int_eq(child_wait(run), 0);
	ck_assert_str_eq(file_read("interrupts"), "\n");
}
END_TEST

START_TEST(nothing_is_left_behind)
{
	const char *script = "statctl status --json >status; : >ready; until [ -e done ]; do sleep 0.01; done";

	keep_temporary_files_here();

	pid_t run = run_start(script);
	int64_t daemon = integer_at(parsed(file_read("status")), "pid");

	ck_assert_str_ne(shell("ls tmp").out, "");
	kill(-run, SIGKILL);
	child_wait(run);
	WAIT_UNTIL(is_over(daemon) && !*shell("ls tmp").out);

	file_write("done", "");
	ck_assert_int_eq(child_wait(run_start(script)), 0);
	ck_assert(is_over(integer_at(parsed(file_read("status")), "pid")));
	ck_assert_str_eq(shell("ls tmp").out, "");

	output("mkdir -m 711 %0120d", 0);
	ck_assert_int_eq(shell("TMPDIR=$PWD/%0120d statctl run true", 0).status, 0);
}
END_TEST

START_TEST(the_job_outlives_its_daemon)
{
	pid_t run = run_start(
		"statctl status --json >status; : >ready; until [ -e done ]; do sleep 0.01; done; : >finished");

	kill((pid_t)integer_at(parsed(file_read("status")), "pid"), SIGKILL);
	file_write("done", "");
	ck_assert_int_eq(child_wait(run), 1);
	ck_assert(exists("finished"));
	ASSERT_CONTAINS(file_read("summary"), "cannot report on the job");
}
END_TEST

START_TEST(a_private_run_leaves_the_running_daemon_alone)
{
	daemon_start("");
	ck_assert_int_eq(shell("statctl run statctl add inside").status, 0);
	ck_assert_int_eq(total_of("inside"), -1);
	ck_assert_uint_eq(length_at(ask("dump", "{'all':true}"), "processes"), 0);
}
END_TEST

START_TEST(an_attached_run_reports_only_its_own)
{
	daemon_start("");
	write_leaker();
	ck_assert_int_eq(shell("statctl run --attach --fail-on leak ./leaker").status, 4);

	/* The leak checker starts a process of its own, which a sample could catch. */
	file_write("job", ": >ready; until [ -e done ]; do :; done\n"
	                  "cd /; ASAN_OPTIONS=detect_leaks=0 exec statctl add moved\n");

	pid_t run = child_start();

	if (run == 0 && freopen("summary", "w", stderr))
		_exit(execlp("statctl", "statctl", "--socket", "statd.sock", "run", "--attach", "--fail-on", "leak",
		             "--report", "report.json", "sh", "job", nullptr));
	WAIT_UNTIL(exists("ready"));
	shell("./leaker");
	WAIT_UNTIL(json_array_size(findings_of("leak")) == 2);
	file_write("done", "");
	ck_assert_int_eq(child_wait(run), 0);
	ck_assert_uint_eq(length_at(report(), "processes"), 1);
	ck_assert_uint_eq(length_at(report(), "findings"), 0);
	ck_assert_int_eq(total_of("moved"), 1);
	ck_assert_int_eq(total_of("work"), 10);
}
END_TEST

START_TEST(an_attached_run_finds_children_of_parents_never_sampled)
{
	daemon_start("--sample-interval 1m");
	write_leaker();
	ck_assert_int_eq(
		shell("statctl run --attach --fail-on leak --report report.json sh -c 'sh -c \"./leaker; :\"; :'")
			.status,
		4);
	ck_assert_int_eq(integer_at(report(), "series/name=work/total"), 5);
}
END_TEST

/* The outer namespace plays the host, so that a wrong pid can name nothing of this machine. */
START_TEST(an_attached_run_in_a_container_reports_only_its_own)
{
	if (!can("namespaces", IN_PID_NAMESPACE))
		return;
	write_leaker();
	file_write("host", "statd --no-store --quiet --sample-interval 20ms & sleep 600 &\n"
	                   "until statctl status >/dev/null 2>&1; do sleep 0.01; done\n"
	                   "run='statctl run --attach --fail-on leak --report'\n" IN_PID_NAMESPACE
	                   "$run first.json sh -c './leaker; exit 7'; echo $?\n" IN_PID_NAMESPACE
	                   "sh -c \"$run later.json ./leaker; echo \\$?\"\n"
	                   "statctl ps --json >running.json\n");
	ck_assert_str_eq(shell(IN_PID_NAMESPACE "sh host").out, "7\n4\n");

	json_t *first = parsed(file_read("first.json")), *later = parsed(file_read("later.json"));

	ck_assert_int_eq(integer_at(first, "processes/app=sh/exit_status"), 7);
	ck_assert_ptr_null(at(first, "processes/app=sleep"));
	ck_assert_int_eq(integer_at(first, "series/name=work/total"), 5);
	ck_assert_uint_eq(length_at(first, "findings"), 1);
	ck_assert_int_eq(integer_at(later, "series/name=work/total"), 5);
	ck_assert_uint_eq(length_at(later, "findings"), 1);
	ck_assert_uint_eq(length_at(parsed(file_read("running.json")), "processes"), 0);
}
END_TEST

START_TEST(an_attached_run_outlasts_a_restart)
{
	pid_t daemon = daemon_start(""), run = attached_run_start(": >ready; until [ -e done ]; do :; done; exit 7");

	daemon_stop(daemon, SIGTERM);
	daemon_start("");
	file_write("done", "");
	ck_assert_int_eq(child_wait(run), 7);
	ck_assert_int_eq(integer_at(report(), "processes/app=sh/exit_status"), 7);
}
END_TEST

/* The job ends with 7 once "go" is written. */
static pid_t start_job_while_the_daemon_is_away(void)
{
	pid_t daemon = daemon_start("");

	/* The pipe holds statctl between its first call and the job's start. */
	output("mkfifo report.pipe go");

	pid_t run = background("statctl run --attach --report report.pipe sh -c ': >ready; read go <go; exit 7'");

	WAIT_UNTIL(integer_at(ask("status", "{}"), "limits/processes/used") == 1 && is_blocked_in(run, SYS_openat));
	daemon_stop(daemon, SIGTERM);
	background("sh -c 'cp report.pipe part && mv part report.json'");
	WAIT_UNTIL(exists("ready") && is_blocked_in(run, SYS_rt_sigtimedwait));
	return run;
}

static void assert_job_is_reported_once(pid_t run)
{
	file_write("go", "");
	ck_assert_int_eq(child_wait(run), 7);
	WAIT_UNTIL(exists("report.json"));
	ck_assert_int_eq(integer_at(report(), "processes/app=sh/exit_status"), 7);
	ck_assert_uint_eq(length_at(ask("dump", "{'all':true,'app':'sh'}"), "processes"), 1);
}

START_TEST(a_job_that_the_restarted_daemon_never_sampled_is_reported)
{
	pid_t run = start_job_while_the_daemon_is_away();

	daemon_start("--sample-interval 1h");
	assert_job_is_reported_once(run);
}
END_TEST

START_TEST(a_job_that_the_restarted_daemon_found_is_reported_once)
{
	pid_t run = start_job_while_the_daemon_is_away();

	daemon_start("");
	WAIT_UNTIL(at(ask("dump", "{}"), "processes/app=sh"));
	assert_job_is_reported_once(run);
}
END_TEST

START_TEST(a_stopped_daemon_holds_up_neither_signals_nor_ctrl_c)
{
	ck_assert_int_eq(mkfifo("go", 0600), 0);

	pid_t daemon = daemon_start("");
	pid_t run = attached_run_start("trap ': >caught; exit' TERM; : >ready; read go <go; "
	                               "(: &); (: &); (: &); (: &); : >orphaned; while kill -0 $PPID; do :; done");

	process_pause(daemon);
	file_write("go", "");
	WAIT_UNTIL(exists("orphaned"));
	kill(run, SIGTERM);
	WAIT_UNTIL(exists("caught"));
	WAIT_UNTIL(kill(run, SIGINT) == 0 && is_over(run));
	ck_assert_int_eq(child_wait(run), 128 + SIGINT);
}
END_TEST

START_TEST(a_signal_before_the_start_keeps_the_job_from_starting)
{
	pid_t daemon = daemon_start("");

	process_pause(daemon);

	pid_t run = child_start();

	if (run == 0)
		become_run("--attach", ": >ran");
	WAIT_UNTIL(shell("ls -l /proc/%d/fd | grep -q socket && grep -q statctl /proc/%d/comm", run, run).status == 0);
	kill(run, SIGTERM);
	kill(daemon, SIGCONT);
	ck_assert_int_eq(child_wait(run), 128 + SIGTERM);
	ck_assert_ptr_null(at(ask("dump", "{'all':true}"), "processes/app=sh"));
	ck_assert(!exists("ran"));
}
END_TEST

START_TEST(series_that_a_shared_daemon_did_not_keep_are_counted)
{
	daemon_start("");
	file_write("job", "seq 1500 | sed 's/.*/{\"jsonrpc\":\"2.0\",\"method\":\"push\",\"params\":"
	                  "{\"counters\":{\"c&\":1}}}/' | cat leak.json - >all && mv all leak.json; exec ./leaker\n");
	write_leaker();
	ASSERT_CONTAINS(shell("statctl run --attach --report report.json sh job").err, "Not shown: 502 series");
	ASSERT_CONTAINS(shell("statctl report %lld", (long long)integer_at(report(), "processes/0/pid")).out,
	                "Not shown: 502 series");
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("statctl run", the_program_keeps_its_streams_and_arguments, the_status_is_the_programs,
	                what_cannot_start_says_why, series_and_findings_are_reported_and_can_fail_the_run,
	                the_peak_matches_time_even_between_samples, workers_that_share_pages_are_not_summed,
	                device_memory_is_reported, orphans_are_followed, signals_reach_the_program_and_not_the_daemon,
	                ctrl_c_arrives_once, nothing_is_left_behind, the_job_outlives_its_daemon,
	                a_private_run_leaves_the_running_daemon_alone, an_attached_run_reports_only_its_own,
	                an_attached_run_finds_children_of_parents_never_sampled,
	                a_report_on_stdout_follows_the_programs_output, a_limit_on_file_size_does_not_cost_the_status,
	                a_job_may_clear_out_the_temporary_folder, an_attached_run_outlasts_a_restart,
	                a_job_that_the_restarted_daemon_never_sampled_is_reported,
	                a_job_that_the_restarted_daemon_found_is_reported_once,
	                a_stopped_daemon_holds_up_neither_signals_nor_ctrl_c,
	                a_signal_before_the_start_keeps_the_job_from_starting,
	                series_that_a_shared_daemon_did_not_keep_are_counted,
	                the_table_shows_what_ended_processes_left_live, the_last_gauges_of_ended_processes_are_reported,
	                a_terminated_worker_fails_only_a_run_that_asks, a_job_may_change_its_user,
	                only_the_job_knows_the_sockets_name, an_attached_run_in_a_container_reports_only_its_own);
}
