/* Adds to a counter from many threads and across a fork, and checks the totals. It needs libstatd alone, so that it
 * runs under an emulator. */
#include <err.h>
#include <inttypes.h>
#include <pthread.h>
#include <statd.h>
#include <sys/wait.h>

#include "proto/base.h"

#define THREADS 8
#define ADDS 100000
#define AMOUNT UINT64_C(0x100000001) /* in both halves of a word */
#define ROUND_TOTAL (AMOUNT * ADDS * THREADS)

static statd_counter counter;

static void *add_many(void *unused)
{
	for (int i = 0; i < ADDS; i++)
		statd_counter_add(counter, AMOUNT);
	return unused;
}

static void add_round(uint64_t expected)
{
	pthread_t threads[THREADS - 1];

	for (size_t i = 0; i < LENGTH(threads); i++)
		if (pthread_create(&threads[i], nullptr, add_many, nullptr) != 0)
			errx(EXIT_FAILURE, "cannot start a thread");
	add_many(nullptr);
	for (size_t i = 0; i < LENGTH(threads); i++)
		pthread_join(threads[i], nullptr);

	if (statd_counter_value(counter) != expected)
		errx(EXIT_FAILURE, "counted %" PRIu64 ", not %" PRIu64, statd_counter_value(counter), expected);
}

int main(void)
{
	int status = -1;

	counter = statd_counter_get("emulated", nullptr);
	statd_counter_add(counter, 1);

	pid_t child = fork();

	if (child == 0) {
		add_round(ROUND_TOTAL);
		return EXIT_SUCCESS;
	}
	add_round(ROUND_TOTAL + 1);
	if (child < 0 || waitpid(child, &status, 0) != child || status != 0)
		errx(EXIT_FAILURE, "the child failed");
	add_round(2 * ROUND_TOTAL + 1);
	return EXIT_SUCCESS;
}
