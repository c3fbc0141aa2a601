/* Runs the rows named as arguments, or all, and prints a Markdown table. */
#include <libgen.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "proto/units.h"
#include "tests/bench/bench.h"

#define RUNS 5
#define RUN_SECONDS_MAX 120

static struct row *rows;
static size_t row_count;

void row_add(const struct row *row)
{
	rows = reallocarray(rows, row_count + 1, sizeof(*rows));
	REQUIRE(rows);

	size_t i = row_count++;

	for (; i && rows[i - 1].place > row->place; i--)
		rows[i] = rows[i - 1];
	rows[i] = *row;
}

[[noreturn]] static void measure_in(const char *folder, measurement *measure, double *ret_cost)
{
	char socket[64];

	snprintf(socket, sizeof(socket), "%s/" SOCKET, folder);
	REQUIRE(chdir(folder) == 0 && setenv("STATD_SOCKET", socket, 1) == 0);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	alarm(RUN_SECONDS_MAX);
	*ret_cost = measure();
	_exit(EXIT_SUCCESS);
}

/* NAN if it failed, in which case its folder stays. */
static double measure_apart(measurement *measure)
{
	double *shared = mmap(nullptr, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	char folder[] = "/tmp/statd-bench.XXXXXX";

	REQUIRE(shared != MAP_FAILED && mkdtemp(folder) && fflush(stdout) == 0);
	*shared = NAN;
	if (fork() == 0)
		measure_in(folder, measure, shared);
	/* As their reaper, this also waits for the servers that the measurement started. */
	while (wait(nullptr) > 0)
		continue;

	double cost = *shared;

	munmap(shared, sizeof(*shared));
	if (isnan(cost))
		warnx("a measurement failed; its files are in %s", folder);
	else
		waitpid(spawn("rm -r %s", folder), nullptr, 0);
	return cost;
}

static char *cost_format(char to[UNITS_TEXT_SIZE], enum unit unit, double cost)
{
	if (unit == BYTES)
		return bytes_format(to, (uint64_t)fmax(cost, 0));
	if (unit == NANOSECONDS && cost >= 100)
		return duration_format(to, (uint64_t)cost);
	snprintf(to, UNITS_TEXT_SIZE, "%.3g%s", cost, unit == NANOSECONDS ? " ns" : "/s");
	return to;
}

static void row_print(const struct row *row, double ours, double peer)
{
	bool met = row->times ? peer >= row->times * ours : ours <= row->at_most;
	char text[UNITS_TEXT_SIZE];

	printf("| `%s` | %s | %s |", row->name, row->work, cost_format(text, row->unit, ours));
	if (row->peer)
		printf(" %s: %s", row->peer_name, cost_format(text, row->unit, peer));
	if (row->times)
		printf(" | %.3g× | %.3g× |", peer / ours, row->times);
	else
		printf(" | | at most %s |", cost_format(text, row->unit, row->at_most));
	printf(" %s |\n", met ? "yes" : "**no**");
}

/* The two sides take turns, so that a change in the machine's load reaches both. */
static bool row_run(const struct row *row)
{
	double ours[RUNS], peer[RUNS];

	for (int i = 0; i < RUNS; i++) {
		ours[i] = measure_apart(row->ours);
		peer[i] = row->peer ? measure_apart(row->peer) : 0;
		if (isnan(ours[i]) || isnan(peer[i])) {
			printf("| `%s` | %s | | | | | **failed** |\n", row->name, row->work);
			return false;
		}
	}
	row_print(row, quantile(ours, RUNS, 0.5), quantile(peer, RUNS, 0.5));
	return true;
}

static const struct row *row_find(const char *name)
{
	for (size_t i = 0; i < row_count; i++)
		if (strcmp(rows[i].name, name) == 0)
			return &rows[i];
	warnx("there is no row '%s'. The rows are:", name);
	for (size_t i = 0; i < row_count; i++)
		fprintf(stderr, "  %-14s %s\n", rows[i].name, rows[i].work);
	exit(2);
}

static void find_programs(void)
{
	AUTO(drop_memory) char *self = realpath("/proc/self/exe", nullptr);
	AUTO(drop_memory) char *path = nullptr;

	REQUIRE(self);

	const char *folder = dirname(self);

	REQUIRE(asprintf(&path, "%s:%s/../bin:%s", folder, folder, getenv("PATH")) > 0 && setenv("PATH", path, 1) == 0);
}

int main(int argc, char **argv)
{
	size_t count = argc > 1 ? (size_t)argc - 1 : row_count;
	bool failed = false;

	for (int i = 1; i < argc; i++)
		row_find(argv[i]);
	find_programs();
	REQUIRE(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);

	puts("| Row | Work | statd | Peer | Ratio | Target | Met |\n| --- | --- | --- | --- | --- | --- | --- |");
	for (size_t i = 0; i < count; i++)
		failed |= !row_run(argc > 1 ? row_find(argv[i + 1]) : &rows[i]);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
