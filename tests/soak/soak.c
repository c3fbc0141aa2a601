/* While the lanes work, the daemon has many short lives and then one long one, in which a leak can show. */
#include "tests/soak/soak.h"

#include <signal.h>

#include "proto/units.h"
#include "tests/soak/job.h"
#include "tests/soak/lane.h"
#include "tests/soak/levels.h"
#include "tests/support/scrape.h"

#define SHORT_LIVES_SHARE 0.4
#define PROGRESS_LINES 30

struct soak *soak;

static unsigned seconds, port, stops, scrapes;
static uint64_t began;
static pid_t statd;
static _Atomic json_int_t *revision_seen;

static double share_passed(void)
{
	return (double)(clock_ns(CLOCK_MONOTONIC) - began) / (double)(seconds * SECOND);
}

static void start_life(void)
{
	unlink("statd.log");
	statd = daemon_start(ANY_PORT " --sample-interval 100ms --period 1s");
	port = metrics_port();
	soak->life++;
}

/* It ends in the middle of a scrape, or just after it has shown the totals. */
static void restart(int signal)
{
	int scraper = http_open(port, GET_METRICS);

	if (random_below(2))
		ledger_read();
	else
		sleep_below(2);
	soak->life++;
	daemon_stop(statd, signal);
	close(scraper);
	sleep_below(100);
	start_life();
}

static void stop_for_a_while(void)
{
	process_pause(statd);
	if (++stops % 100 == 0)
		sleep(PATIENCE_SECONDS + 1);
	else
		sleep_below(300);
	kill(statd, SIGCONT);
}

static void check_scraped_totals(void)
{
	uint64_t floor = 0, offered = 0;

	for (unsigned i = 0; i < ledger->count; i++)
		floor += ledger->accounts[i].kind == KIND_COUNTER ? ledger->accounts[i].floor : 0;

	uint64_t total = (uint64_t)sum_samples(scrape(port), "ledger_total{");

	for (unsigned i = 0; i < ledger->count; i++)
		offered += ledger->accounts[i].kind == KIND_COUNTER ? ledger->accounts[i].offered : 0;
	ck_assert_msg(total >= floor && total <= offered, "a scrape shows %ju in all, outside %ju to %ju",
	              (uintmax_t)total, (uintmax_t)floor, (uintmax_t)offered);
}

static bool is_deserved(json_t *finding)
{
	for (size_t i = 0; i < FATES && json_is_string(at(finding, "app")); i++)
		if (strcmp(string_at(finding, "app"), fates[i].app) == 0)
			return strcmp(string_at(finding, "kind"), fates[i].finding) == 0;
	return false;
}

static void check_findings(void)
{
	json_t *dump = ask("dump", "{'parts':['findings'],'after':%jd}", (intmax_t)*revision_seen), *finding;
	size_t i;

	json_array_foreach(at(dump, "findings"), i, finding)
		if (!is_deserved(finding))
			ck_abort_msg("a false finding: %.1500s", json_dumps(finding, 0));
	*revision_seen = integer_at(dump, "revision");
}

static void inspect(void)
{
	check_scraped_totals();
	check_findings();
	ck_assert_str_eq(string_at(ask("status", "{}"), "store/state"), "ok");
	ck_assert_msg(shell("ls state | grep damaged").status == 1, "the store was damaged");
}

/* The harness keeps all that it hands out, so this is left to a child. */
static void have_inspected(void)
{
	ck_assert_int_eq(child_wait(child_run(inspect)), 0);
	scrapes++;
}

static void print_progress(struct level level)
{
	char memory[UNITS_TEXT_SIZE], store[UNITS_TEXT_SIZE];

	printf("%5.0f s: life %u, %u jobs, %u processes; memory %s, %ju descriptors, store %s\n",
	       share_passed() * seconds, (soak->life + 1) / 2, soak->jobs, soak->processes,
	       bytes_format(memory, level.memory), (uintmax_t)level.descriptors, bytes_format(store, level.store));
}

static void take_turn(void)
{
	static double next_line;
	double share = share_passed();
	struct level level = level_of(statd);
	uint64_t choice = random_below(16);

	if (share >= next_line) {
		print_progress(level);
		next_line = share + (double)greatest(seconds / PROGRESS_LINES, 5) / seconds;
	}
	if (share >= SHORT_LIVES_SHARE)
		levels_note(level, (share - SHORT_LIVES_SHARE) / (1 - SHORT_LIVES_SHARE));

	if (choice < 4 && share < SHORT_LIVES_SHARE)
		restart(choice ? SIGKILL : SIGTERM);
	else if (choice == 4)
		stop_for_a_while();
	else if (choice > 11)
		have_inspected();
	sleep_below(500);
	child_assert_running(statd);
	lanes_assert_running();
}

static int64_t in_use(const char *limit)
{
	return integer_at(ask("status", "{}"), format("limits/%s/used", limit));
}

static void check_at_rest(size_t descriptors)
{
	WAIT_UNTIL(in_use("processes") == 0);
	ask("profile.clear", "{}");
	WAIT_UNTIL(in_use("segments") == 0 && in_use("watches") == 0 && in_use("recordings") == 0);
	WAIT_UNTIL(descriptors_of(statd) <= descriptors);
}

static void print_summary(void)
{
	printf("daemon       %u lives, %u stops, %u scrapes, %u traces\n", (soak->life + 1) / 2, stops, scrapes,
	       soak->traces);
	printf("jobs         %u, with %u libstatd processes; %u killed, %u stopped, %u planted faults found\n",
	       soak->jobs, soak->processes, soak->jobs_killed, soak->jobs_stopped, soak->faults_found);
	printf("totals       exact after %u jobs, and within bounds after the %u that lost their daemon\n",
	       soak->exact_jobs, soak->jobs - soak->exact_jobs);
}

START_TEST(totals_hold_and_the_daemon_levels_off)
{
	soak = shared_memory(sizeof(*soak));
	revision_seen = shared_memory(sizeof(*revision_seen));
	ledger_open();
	start_life();

	size_t descriptors = descriptors_of(statd);

	lanes_start();
	for (began = clock_ns(CLOCK_MONOTONIC); share_passed() < 1;)
		take_turn();
	lanes_stop();
	check_at_rest(descriptors);
	have_inspected();

	/* Every account is settled, so from here on each total has one right value. */
	restart(SIGKILL);
	ledger_read();
	daemon_stop(statd, SIGTERM);
	print_summary();
	levels_judge();
}
END_TEST

Suite *test_suite(void)
{
	const char *text = getenv("SOAK_SECONDS");
	char *end = nullptr;

	seconds = text ? (unsigned)strtoul(text, &end, 10) : 0;
	if (!seconds || *end || *text == '-') {
		fprintf(stderr, "SOAK_SECONDS must be a whole number above 0\n");
		exit(2);
	}
	setlinebuf(stdout);
	/* A test has two minutes. */
	setenv("CK_TIMEOUT_MULTIPLIER", format("%u", seconds / 120 + 3), 1);
	return SUITE_OF("soak", totals_hold_and_the_daemon_levels_off);
}
