/* statctl top, in tmux and off a terminal. */
#include <signal.h>
#include <string.h>

#include "tests/statctl/lines.h"
#include "tests/support/scrape.h"

#define TOP "statctl top --interval 100ms"
#define LONG_NAME "a-name-that-is-far-too-long-for-any-terminal-of-eighty-columns-and-a-few-more-than-that"
#define OVERVIEW                                                                                               \
	"2 processes by ", "RECENT RSS DEVICE LIVE", " 3.0 GiB ", " 12 ... stalled", "\ntokens ...\nbatches ", \
		"\nloss ... 0.25\n", "\nFINDING ...\nstall "

struct host {
	pid_t daemon;
	struct worker trainer, loader;
};

static struct host host_start(void)
{
	struct host host = { daemon_start("--period 200ms"), worker_start("trainer"), worker_start("loader") };
	struct connection trainer = host.trainer.connection;

	call(trainer, "push",
	     "{'counters':{'batches':5,'tokens':900},'gauges':{'loss':0.25},"
	     "'resources':{'buffer':{'acquired':12,'acquired_bytes':4096}}}");
	call(trainer, "heartbeat.beat", "{'name':'fine','timeout_ns':1e12}");
	call(trainer, "heartbeat.beat", "{'name':'loop','timeout_ns':1e6}");
	call(connection_open(), "devices.update",
	     "{'source':'nvml','interval_ns':1e12,'processes':[{'pid':%d,'devices':{'0':{'now':%llu}}}]}",
	     host.loader.pid, 3ULL << 30);
	WAIT_UNTIL(json_array_size(findings_of("stall")));
	return host;
}

START_TEST(off_a_terminal_it_prints_one_frame)
{
	host_start();

	const char *frame = output("LC_ALL=C statctl top --sort app");
	const char *missing = first_missing(frame, PATTERNS(OVERVIEW, " loader ... trainer ...\nSERIES "));

	ck_assert_msg(!missing, "no \"%s\" in: %s", missing, frame);
	ck_assert_ptr_null(strchr(frame, '\033'));
	ASSERT_CONTAINS(output("statctl top --filter 'TR*ner'"), "1 process by rss, 4 series, 1 finding");
	ASSERT_CONTAINS(output("statctl top --app loader"), "1 process by rss, 0 series, 0 findings");
	ASSERT_CONTAINS(output("TERM=dumb script -qec 'statctl top' /dev/null"), "2 processes");
	ck_assert_str_eq(string_at(parsed(output("statctl top --json --sort heartbeat")), "processes/0/heartbeat"),
	                 "stalled");
	ck_assert_int_eq(shell("TERM=xterm script -qec 'statctl top --user nobody-at-all' /dev/null").status, 1);
	ASSERT_CONTAINS(shell("TERM=unheard-of script -qec 'statctl top' /dev/null").out, "unknown terminal");
}
END_TEST

START_TEST(it_fits_both_sizes_and_follows_a_resize)
{
	host_start();
	pane_start(80, 24, TOP);
	pane_await(OVERVIEW, "\u2587");
	ask("push", "{'labels':{'l':'" LONG_NAME "'},'counters':{'wide':4242}}");
	pane_await("\nwide{l=a-name...\u2026 ... 4242");

	output(TMUX "resize-window -x 200 -y 50");
	pane_await(OVERVIEW, LONG_NAME);
	WAIT_UNTIL(strstr(output(TMUX "capture-pane -p -S 49 -E 49"), "q quit\n"));
	output(TMUX "resize-window -x 9 -y 2");
	pane_await("statd 2\narrows se\n");
	output(TMUX "resize-window -x 80 -y 24");
	pane_await(OVERVIEW);
	pane_keys("q");
	ck_assert_ptr_null(strstr(pane_await("ended with 0"), "RSS"));
}
END_TEST

START_TEST(it_sorts_filters_and_opens_a_report)
{
	struct host host = host_start();

	pane_start(200, 50, TOP);
	pane_await("tokens");
	pane_keys("s s");
	pane_await("by device,... loader ... trainer ...\nSERIES ");
	pane_keys("r");
	pane_await("(reversed)... trainer ... loader ...\nSERIES ");

	pane_keys("Down Enter");
	pane_await(format("PID %d\n", host.loader.pid));
	worker_kill(host.loader, SIGKILL);
	pane_await("signaled SIGKILL");
	pane_keys("Escape");
	pane_await("1 process by");

	pane_keys("/ 't\u00e9' BSpace okq BSpace");
	pane_await("1 series, 0 findings, matching tok\n", "No running process matches");
	pane_keys("Enter Escape");
	pane_await("batches");
}
END_TEST

START_TEST(the_busiest_series_leads)
{
	struct host host = host_start();

	pane_start(80, 24, TOP);
	pane_await("tokens");
	WAIT_UNTIL(call(host.trainer.connection, "push", "{'timers':{'cost':1000}}") &&
	           strstr(squeezed(pane_text()), "NOW\ncost timer trainer "));
}
END_TEST

START_TEST(a_chart_grows_with_each_refresh)
{
	daemon_start("");
	pane_start(200, 50, TOP);
	pane_await("No tracked process");
	worker_start("late");
	pane_await("\u2587\u2587\u2587");
}
END_TEST

START_TEST(names_stay_text)
{
	daemon_start("");

	struct worker worker = worker_start("\\u001b[2J\\u001bf\\n\u961f\u5217");

	call(worker.connection, "push", "{'labels':{'a':'\\u001b]0;x\\u0007'},'counters':{'%%s%%n\\r':1}}");
	call(worker.connection, "report", "{'kind':'odd','message':'\\u001bz\\u202e'}");
	pane_start(200, 50, TOP);
	ASSERT_CONTAINS(pane_await("%s%n\\x0d{a=\\x1b]0;x"), "\\x1b[2J\\x1bf\\n\u961f\u5217  ");
	pane_keys("Enter");
	pane_await("App \\x1b[2J\\x1bf\\n\u961f\u5217\n");
}
END_TEST

START_TEST(it_rides_out_a_restart_and_a_stopped_daemon)
{
	struct host host = host_start();

	pane_start(80, 24, TOP);
	pane_await("tokens");
	daemon_stop(host.daemon, SIGKILL);
	pane_await(OVERVIEW, "Waiting for the daemon");
	host.daemon = daemon_start("");
	worker_start("newcomer");
	pane_await("newcomer");
	pane_await_gone("Waiting");

	process_pause(host.daemon);
	pane_keys("s");
	pane_await("by xsmem");
	pane_await("it is slow to answer");
	pane_keys("q");
	pane_await("ended with 0");
}
END_TEST

START_TEST(a_thousand_processes_and_a_hundred_thousand_series)
{
	pid_t last = 0;

	/* If a period ended among the pushes, the earlier series would lead by their rates. */
	daemon_start("--sample-interval 1s --period 1h");

	struct connection connection = connection_open();

	for (unsigned i = 0; i < 1000; i++) {
		last = child_start();
		if (last == 0)
			_exit(pause());
		notify(connection, "track", "{'pid':%d,'app':'idle-%u'}", last, i);
	}
	push_counters("series.", 100000, "");
	call(connection, "push", "{'counters':{'series.77777':5}}");
	pane_start(80, 24, TOP " --sort app");
	pane_await("1000 processes by app, 100000 series", "\nseries.77777 ");
	pane_keys("End");
	pane_await(" idle-999 ", "\nseries.77777 ");
	pane_keys("Enter");
	pane_await(format("PID %d\n", last));
	pane_keys("End q Home / series.4242 Enter");
	pane_await(" 11 series");
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("top", off_a_terminal_it_prints_one_frame, it_fits_both_sizes_and_follows_a_resize,
	                it_sorts_filters_and_opens_a_report, the_busiest_series_leads, a_chart_grows_with_each_refresh,
	                names_stay_text, it_rides_out_a_restart_and_a_stopped_daemon,
	                a_thousand_processes_and_a_hundred_thousand_series);
}
