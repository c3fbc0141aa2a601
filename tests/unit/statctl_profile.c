/* statctl profile, and run --trace. */
#include <signal.h>
#include <string.h>

#include "tests/statctl/lines.h"

/* A JSON client that makes one span and waits for the replies. */
static const char json_job[] =
	"exec socat -t 10 - \"UNIX:$STATD_SOCKET\" >/dev/null <<END\n"
	"{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"hello\",\"params\":{\"app\":\"script\"}}\n"
	"{\"jsonrpc\":\"2.0\",\"id\":2,\"method\":\"span.begin\",\"params\":{\"name\":\"said\"}}\n"
	"{\"jsonrpc\":\"2.0\",\"id\":3,\"method\":\"span.end\",\"params\":{\"name\":\"said\"}}\n"
	"END\n";

static void record_spans(struct worker worker, const char *name, unsigned count, unsigned ns)
{
	for (unsigned i = 0; i < count; i++) {
		unsigned long long began = clock_ns(CLOCK_MONOTONIC) - ns;

		notify(worker.connection, "span.record", "{'name':'%s','item':%u,'began':%llu,'ended':%llu}", name, i,
		       began, began + ns);
	}
	call(worker.connection, "status", "{}");
}

static struct worker recorded(const char *daemon_options, const char *options, unsigned spans)
{
	daemon_start(daemon_options);

	struct worker worker = worker_start("busy");

	ASSERT_CONTAINS(output("statctl profile start %s", options), "Recording 1 process");
	record_spans(worker, "work", spans, 1000);
	return worker;
}

/* How many events have this text at this path. */
static size_t events_with(const char *file, const char *path, const char *text)
{
	json_t *events = at(parsed(file_read(file)), "traceEvents");
	size_t count = 0;

	for (size_t i = 0; i < json_array_size(events); i++) {
		const char *found = json_string_value(at(json_array_get(events, i), path));

		count += found && strcmp(found, text) == 0;
	}
	return count;
}

static void assert_fails(const char *line, const char *message)
{
	struct outcome outcome = shell("%s", line);

	ck_assert_msg(outcome.status == 1, "%s gave %d: %s", line, outcome.status, outcome.err);
	ASSERT_CONTAINS(outcome.err, message);
	ck_assert_str_eq(output("ls -A | grep -c '^.statctl' || true"), "0\n");
}

START_TEST(start_save_stop_and_clear)
{
	struct worker worker = recorded("", "--app busy", 3), other = worker_start("other");

	record_spans(other, "unseen", 1, 1000);
	record_spans(worker, "=long\\u001b", 1, 5000000);
	ASSERT_CONTAINS(output("statctl profile save -o early.json"), " records to early.json (");
	ck_assert_uint_eq(events_with("early.json", "name", "work"), 3);
	ASSERT_CONTAINS(words("statctl profile summary"), "MAX\n=long\\x1b 1 5 ms ");
	ASSERT_CONTAINS(output("statctl profile summary --format csv"), "\nwork,3,3000,3000,1000,1000,1000\n");
	ASSERT_CONTAINS(words("statctl report %d", worker.pid), format("LAST SPANS ITEM ENDED TOOK\n"));
	ASSERT_CONTAINS(words("statctl report %d", worker.pid), format("%d work 2 20", worker.pid));

	record_spans(worker, "work", 2, 1000);

	json_t *stopped = parsed(output("statctl profile stop --app busy -o late.json --json"));

	ck_assert_int_eq(integer_at(stopped, "processes"), 1);
	ck_assert_int_eq(integer_at(stopped, "size"), strlen(file_read("late.json")));
	ck_assert_uint_eq(events_with("late.json", "name", "work"), 5);
	ck_assert_uint_eq(events_with("late.json", "name", "unseen"), 0);
	assert_fails("statctl profile stop", "has not been started");
	ck_assert_str_eq(output("statctl profile clear --pid %d", worker.pid),
	                 "Dropped the recordings of 1 process.\n");
	assert_fails("statctl profile save -o late.json", "nothing has been recorded");
	ck_assert_uint_eq(events_with("late.json", "name", "work"), 5);
}
END_TEST

START_TEST(a_file_that_cannot_be_written_costs_nothing)
{
	recorded("", "", 5000);
	file_write("trace.json", "good");
	assert_fails("statctl profile stop -o absent/trace.json", "'absent/trace.json': No such file");
	assert_fails("statctl profile stop -o .", "Is a directory");
	assert_fails("statctl profile stop -o ''", "cannot write ''");
	ck_assert_str_eq(string_at(ask("profile.summary", "{}"), "recordings/0/state"), "recording");
	assert_fails("ulimit -f 100; statctl profile stop -o trace.json", "File too large; the recording is kept");
	ck_assert_str_eq(file_read("trace.json"), "good");
	assert_fails("statctl profile save -o /dev/full", "No space left on device; the recording is kept");
	output("statctl profile save -o trace.json");
	ck_assert_uint_eq(events_with("trace.json", "name", "work"), 5000);
}
END_TEST

START_TEST(an_interrupted_save_leaves_no_draft)
{
	pid_t daemon = daemon_start("");

	process_pause(daemon);

	pid_t saver = background("statctl profile save -o trace.json");

	WAIT_UNTIL(shell("ls .statctl.*").status == 0);
	kill(saver, SIGTERM);
	ck_assert_int_eq(child_wait(saver), 128 + SIGTERM);
	ck_assert_int_ne(shell("ls .statctl.* || ls trace.json").status, 0);
}
END_TEST

START_TEST(links_pipes_and_permissions_stay_what_they_are)
{
	recorded("", "", 10);
	output("statctl profile stop && echo >real && chmod 640 real && ln -s real link && mkfifo pipe");
	output("statctl profile save -o link && test -L link");
	ck_assert_str_eq(output("stat -c %%a real"), "640\n");
	output("cat pipe >piped & statctl profile save -o pipe && wait && test -p pipe");
	output("statctl profile save -o - >dashed && statctl profile save -o /dev/stdout | cat >named");
	output("statctl profile save --json -o \"$(printf 'caf\\351')\" && mv caf* latin");

	const char *const files[] = { "real", "piped", "dashed", "named", "latin" };

	for (size_t i = 0; i < LENGTH(files); i++)
		ck_assert_uint_eq(events_with(files[i], "name", "work"), 10);
	ASSERT_CONTAINS(output("script -qec 'statctl profile save -o real' /dev/null"), "\rSaving: ");
}
END_TEST

START_TEST(what_was_lost_is_shown)
{
	recorded("--limit recordings=256K", "", 100000);
	ASSERT_CONTAINS(output("statctl profile summary"), "Records lost: ");
	ASSERT_CONTAINS(output("statctl profile stop"), "Records lost: ");
	ASSERT_CONTAINS(output("statctl profile save -o trace.json"), "Records lost: ");
	ASSERT_CONTAINS(shell("statctl profile save -o - >trace.json").err, "Records lost: ");
	ASSERT_CONTAINS(words("statctl status"), " of 256.0 KiB");
}
END_TEST

START_TEST(a_flight_recorder_says_what_aged_out)
{
	recorded("--limit recordings=256K", "--flight", 100000);
	ASSERT_CONTAINS(output("statctl profile save -o trace.json"), "aged out of the flight recorder: ");
	ASSERT_CONTAINS(words("statctl profile summary"), "busy recording flight");
}
END_TEST

START_TEST(a_run_is_traced_whole)
{
	file_write("script.sh", json_job);

	struct outcome run =
		shell("statctl run --trace trace.json -- sh -c 'sh script.sh; %s --fixed; sleep 0.2; exit 7'",
	              built("examples/stomp"));

	ck_assert_int_eq(run.status, 7);
	ASSERT_CONTAINS(run.err, " records to trace.json");
	ck_assert_uint_eq(events_with("trace.json", "name", "said"), 1);
	ck_assert_uint_eq(events_with("trace.json", "name", "relu"), 1);
	ck_assert_uint_eq(events_with("trace.json", "args/name", "statd-devices"), 0);
	ck_assert_uint_eq(events_with("trace.json", "args/name", "statctl"), 0);
	ck_assert_uint_ge(events_with("trace.json", "args/name", "sleep"), 1);
	assert_fails("statctl run --trace absent/trace.json -- touch ran", "cannot write");
	ck_assert_int_ne(access("ran", F_OK), 0);
}
END_TEST

/* A daemon keeps 2,000 reports of processes that failed. */
START_TEST(a_trace_keeps_processes_whose_reports_have_made_way)
{
	file_write("job", "for i in $(seq 2100); do sleep 600 & pids=\"$pids $!\"; done\n"
	                  "until [ $(statctl ps --app sleep | wc -l) -gt 2100 ]; do :; done; kill $pids; wait\n");

	struct outcome run = shell(
		"statctl run --sample-interval 200ms --trace trace.json --format csv --report report.json sh job");

	ck_assert_int_eq(run.status, 0);
	ck_assert_int_ge(integer_at(parsed(file_read("report.json")), "run/processes_omitted"), 1);
	ck_assert_uint_ge(events_with("trace.json", "args/name", "sleep"), 2100);
}
END_TEST

START_TEST(an_attached_run_takes_its_own_and_leaves_the_rest)
{
	recorded("", "--app busy", 3);
	/* The leak checker starts a process of its own, after the recordings are dropped. */
	setenv("ASAN_OPTIONS", "detect_leaks=0", true);
	file_write("script.sh", json_job);
	ck_assert_int_eq(
		shell("statctl run --attach --trace trace.json -- sh -c '%s --fixed; sh script.sh; sleep 0.2; :'",
	              built("examples/stomp"))
			.status,
		0);
	ck_assert_uint_eq(events_with("trace.json", "name", "said"), 1);
	ck_assert_uint_eq(events_with("trace.json", "name", "relu"), 1);
	ck_assert_uint_eq(events_with("trace.json", "name", "work"), 0);
	ck_assert_uint_ge(events_with("trace.json", "args/name", "sleep"), 1);

	json_t *summary = ask("profile.summary", "{}");

	ck_assert_uint_eq(length_at(summary, "recordings"), 1);
	ck_assert_str_eq(string_at(summary, "recordings/0/state"), "recording");
	ck_assert_int_eq(integer_at(summary, "spans/name=work/count"), 3);
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("statctl_profile", start_save_stop_and_clear, a_file_that_cannot_be_written_costs_nothing,
	                an_interrupted_save_leaves_no_draft, links_pipes_and_permissions_stay_what_they_are,
	                what_was_lost_is_shown, a_flight_recorder_says_what_aged_out, a_run_is_traced_whole,
	                an_attached_run_takes_its_own_and_leaves_the_rest,
	                a_trace_keeps_processes_whose_reports_have_made_way);
}
