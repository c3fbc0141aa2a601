/* The daemon's sampling loop, watching real processes. */
#include <signal.h>
#include <sys/stat.h>

#include "daemon/model/growth.h"
#include "tests/support/puppet.h"

#define SAMPLES_TO_JUDGE ((GROWTH_WARM_UP + GROWTH_FLOORS) * GROWTH_WINDOW)

static int64_t rss_of(struct puppet puppet, const char *figure)
{
	return integer_at(await_state(puppet, "rss", "ok"), figure);
}

static void xsmem_write(struct puppet puppet, const char *rows)
{
	file_replace(driver_file("xsmem", puppet.pid), xsmem_text(rows));
}

START_TEST(rss_has_now_average_and_peak)
{
	daemon_start("");

	struct puppet puppet = puppet_tracked();
	int64_t before = rss_of(puppet, "now");

	puppet_hold(puppet, 64 * MIB);
	WAIT_UNTIL(rss_of(puppet, "now") > before + (int64_t)(60 * MIB));

	json_t *rss = figures_of(puppet, "rss");

	ck_assert_int_lt(integer_at(rss, "now"), before + 70 * MIB);
	ck_assert_int_gt(integer_at(rss, "avg"), before);
	ck_assert_int_lt(integer_at(rss, "avg"), integer_at(rss, "now"));
	ck_assert_int_ge(integer_at(rss, "peak"), integer_at(rss, "now"));
	ck_assert_int_ge(integer_at(rss, "samples"), 2);
}
END_TEST

START_TEST(a_spike_between_two_samples_is_in_the_peak)
{
	pid_t daemon = daemon_start("");
	struct puppet puppet = puppet_tracked();
	int64_t before = rss_of(puppet, "now");

	process_pause(daemon);
	puppet_spike(puppet, 128 * MIB);
	kill(daemon, SIGCONT);
	WAIT_UNTIL(rss_of(puppet, "peak") > before + (int64_t)(120 * MIB));
	puppet_kill(puppet, SIGKILL);

	json_t *rss = at(process_ended(puppet.pid), "memory/rss");

	ck_assert_int_gt(integer_at(rss, "peak"), before + 120 * MIB);
	ck_assert_int_lt(integer_at(rss, "avg"), before + 32 * MIB);
}
END_TEST

START_TEST(a_process_is_sampled_after_its_main_thread_ends)
{
	daemon_start("");

	struct puppet puppet = puppet_tracked();
	int64_t before = rss_of(puppet, "now");

	puppet_end_main_thread(puppet);
	puppet_hold(puppet, 32 * MIB);
	WAIT_UNTIL(rss_of(puppet, "now") > before + (int64_t)(28 * MIB));
	ck_assert_str_eq(string_at(process_of(puppet.pid), "state"), "running");
}
END_TEST

START_TEST(odd_names_reach_the_dump)
{
	static const char *const names[][2] = {
		{ "a) Z 1 (b", "a) Z 1 (b" },
		{ "\"\n\x1b[2J\\", "\"\n\x1b[2J\\" },
		{ "x训练训练训练", "x训练训练" },
		{ "\xff", "?" },
	};

	daemon_start("");
	for (size_t i = 0; i < LENGTH(names); i++) {
		struct puppet puppet = puppet_start();

		puppet_rename(puppet, names[i][0]);
		ask("track", "{'pid':%d}", puppet.pid);
		ck_assert_str_eq(string_at(process_of(puppet.pid), "name"), names[i][1]);
		ck_assert_int_eq(integer_at(process_of(puppet.pid), "ppid"), getpid());
		ck_assert_int_gt(rss_of(puppet, "now"), 0);
	}
}
END_TEST

START_TEST(a_new_name_is_seen_at_any_age)
{
	daemon_start("--sample-interval 2ms");

	struct puppet puppet = puppet_tracked();

	WAIT_UNTIL(rss_of(puppet, "samples") > 10);
	puppet_rename(puppet, "loader");
	WAIT_UNTIL(strcmp(string_at(process_of(puppet.pid), "name"), "loader") == 0);
	puppet_exec_sleep(puppet);
	WAIT_UNTIL(strcmp(string_at(process_of(puppet.pid), "app"), "sleep") == 0);
}
END_TEST

START_TEST(a_zombie_has_ended_and_keeps_its_last_figures)
{
	daemon_start("");

	struct puppet exited = puppet_tracked(), killed = puppet_tracked();

	ck_assert(rss_of(exited, "now") > 0 && rss_of(killed, "now") > 0);
	puppet_exit(exited, 3);
	puppet_kill(killed, SIGTERM);
	ck_assert_str_eq(string_at(process_ended(exited.pid), "state"), "exited");
	ck_assert_int_eq(integer_at(process_of(exited.pid), "exit_status"), 3);
	ck_assert_int_eq(integer_at(process_ended(killed.pid), "signal"), SIGTERM);
	ck_assert_int_gt(integer_at(figures_of(exited, "rss"), "now"), 0);
	ck_assert_int_gt(integer_at(figures_of(killed, "rss"), "now"), 0);
}
END_TEST

START_TEST(xsmem_can_come_late_and_go_early)
{
	daemon_start("--driver-root drivers");

	struct puppet puppet = puppet_tracked();
	json_t *xsmem = await_state(puppet, "xsmem", "absent");

	ck_assert(json_is_null(at(xsmem, "now")) && json_is_null(at(xsmem, "peak")));
	ck_assert_int_eq(integer_at(xsmem, "samples"), 0);

	xsmem_write(puppet, "1(G_18446614043574950784) 1 1000 1500\n2(my (odd) G_18446614043574950784) 1 800 800\n");
	xsmem = await_now(puppet, "xsmem", 1800);
	ck_assert_int_eq(integer_at(xsmem, "avg"), 1800);
	ck_assert_int_eq(integer_at(xsmem, "peak"), 1800);
	ck_assert_int_eq(integer_at(xsmem, "groups/G/now"), 1000);
	ck_assert_int_eq(integer_at(xsmem, "groups/G/peak"), 1500);
	ck_assert_int_eq(integer_at(xsmem, "groups/my (odd) G/now"), 800);

	xsmem_write(puppet, "1(G_18446614043574950784) 1 10 4000\n");
	xsmem = await_now(puppet, "xsmem", 10);
	ck_assert_int_eq(integer_at(xsmem, "peak"), 4000);
	ck_assert_int_eq(integer_at(xsmem, "groups/my (odd) G/now"), 0);
	ck_assert_int_eq(integer_at(xsmem, "groups/my (odd) G/peak"), 800);

	xsmem_write(puppet, "");
	await_now(puppet, "xsmem", 0);
	ck_assert_int_eq(unlink(driver_file("xsmem", puppet.pid)), 0);

	int64_t samples = integer_at(await_state(puppet, "xsmem", "absent"), "samples");
	int64_t rounds = rss_of(puppet, "samples");

	WAIT_UNTIL(rss_of(puppet, "samples") > rounds + 2);
	ck_assert_int_eq(integer_at(figures_of(puppet, "xsmem"), "samples"), samples);
	ck_assert_int_eq(integer_at(figures_of(puppet, "xsmem"), "peak"), 4000);
}
END_TEST

START_TEST(a_bad_xsmem_file_gives_a_state_and_spoils_nothing)
{
	/* An ordinary user may be unable to reach the build folder. */
	ck_assert_int_eq(shell("cp '%s' .", built("bin/statd")).status, 0);
	setenv("PATH", format(".:%s", getenv("PATH")), 1);
	drop_root();
	daemon_start("--driver-root drivers");

	struct puppet puppet = puppet_tracked(), other = puppet_tracked();

	xsmem_write(puppet, "1(G_1) 1 10\n");
	xsmem_write(other, "1(G_1) 1 20 20\n");
	ck_assert(json_is_null(at(await_state(puppet, "xsmem", "unreadable"), "now")));
	ck_assert_int_eq(chmod(driver_file("xsmem", puppet.pid), 0), 0);
	ck_assert(json_is_null(at(await_state(puppet, "xsmem", "denied"), "now")));
	await_now(other, "xsmem", 20);
	ck_assert_int_gt(rss_of(puppet, "now"), 0);
	xsmem_write(puppet, "1(G_1) 1 10 10\n");
	await_now(puppet, "xsmem", 10);
}
END_TEST

/* Returns the number of the next sample, once it is taken. */
static int64_t await_sample(struct puppet puppet, int64_t last)
{
	int64_t samples;

	WAIT_UNTIL((samples = rss_of(puppet, "samples")) > last);
	return samples;
}

START_TEST(only_the_leak_is_growth)
{
	daemon_start("--sample-interval 5ms");

	struct puppet leak = puppet_tracked(), cache = puppet_tracked(), sawtooth = puppet_tracked();
	int64_t done = 0;

	/* Paced by the daemon's samples, so that the shapes are the same on a slow machine. */
	while (done < 2 * SAMPLES_TO_JUDGE) {
		int64_t next = await_sample(leak, done);

		puppet_hold(leak, (size_t)(next - done) * 64 * KIB);
		if (next < SAMPLES_TO_JUDGE / 2)
			puppet_hold(cache, (size_t)(next - done) * 256 * KIB);
		if (next % 8 == 0)
			puppet_spike(sawtooth, (size_t)next * 16 * KIB);
		done = next;
	}

	json_t *findings = findings_of("growth");

	ck_assert_uint_eq(json_array_size(findings), 1);
	ck_assert_str_eq(string_at(findings, "0/name"), "rss");
	ck_assert_int_eq(integer_at(findings, "0/pid"), leak.pid);
	ck_assert_int_gt(integer_at(findings, "0/to"), integer_at(findings, "0/from") + 8 * MIB);
	ck_assert_int_eq(integer_at(findings, "0/over_ns"), 330 * 5 * MILLISECOND);
}
END_TEST

START_TEST(a_resource_that_piles_up_is_growth)
{
	daemon_start("--sample-interval 5ms");

	struct connection connection = connection_open();
	struct puppet self = { .pid = getpid() };

	call(connection, "hello", "{'app':'trainer'}");
	call(connection, "push", "{'resources':{'pool':{'acquired':500}}}");
	for (int64_t done = 0; done < 2 * SAMPLES_TO_JUDGE; done = await_sample(self, done)) {
		call(connection, "push",
		     "{'resources':{'stream':{'acquired':1},'event':{'acquired':9},'notice':{'acquired':1,'unpaired':"
		     "true}}}");
		call(connection, "push", "{'resources':{'event':{'released':9}}}");
	}

	/* This process itself grows, since it keeps every reply. */
	json_t *findings = findings_of("growth");

	ck_assert_uint_eq(json_array_size(findings), at(findings, "name=rss") ? 2 : 1);
	ck_assert_int_ge(integer_at(findings, "name=stream/to"), integer_at(findings, "name=stream/from") + 10);
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("sampling", rss_has_now_average_and_peak, a_spike_between_two_samples_is_in_the_peak,
	                a_process_is_sampled_after_its_main_thread_ends, odd_names_reach_the_dump,
	                a_new_name_is_seen_at_any_age, a_zombie_has_ended_and_keeps_its_last_figures,
	                xsmem_can_come_late_and_go_early, a_bad_xsmem_file_gives_a_state_and_spoils_nothing,
	                only_the_leak_is_growth, a_resource_that_piles_up_is_growth);
}
