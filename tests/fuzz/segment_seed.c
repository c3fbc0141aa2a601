/* Uses libstatd, and prints what that does to its segment as an input of the segment target.
 * The arguments are the parts of the library to use. The daemon gets to read after each. */
#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <semaphore.h>
#include <statd.h>
#include <stdio.h>
#include <string.h>

#include "tests/fuzz/stores.h"

#define DESCRIPTORS_SEARCHED 2048

static void use_series(void)
{
	const char *const labels[] = { "queue", "in", nullptr };
	statd_resource resource = statd_resource_get("buffers", nullptr, 0);

	statd_counter_add(statd_counter_get("jobs", labels), 3);
	statd_gauge_set(statd_gauge_get("depth", nullptr), 1.5);
	statd_timer_observe(statd_timer_get("wait", labels), 1000);
	statd_timer_observe(statd_timer_get("wait", labels), 5000000);
	statd_resource_acquired(resource, 4096);
	statd_resource_acquired(resource, 4096);
	statd_resource_released(resource, 4096);
	statd_resource_released(statd_resource_get("events", nullptr, STATD_UNPAIRED), 0);
}

static void use_spans(void)
{
	statd_span outer = statd_span_get("outer"), inner = statd_span_get("inner");

	statd_heartbeat_beat(statd_heartbeat_get("loop", SECOND));
	statd_step(7);
	statd_span_begin(outer, 1);
	statd_span_begin(inner, 2);
	statd_span_event(inner, 3);
	statd_span_end(inner);
	statd_span_record(inner, 4, statd_now());
}

static void use_watches(void)
{
	static float values[4];

	statd_watch("w", &(statd_tensor){ .data = values, .size = sizeof(values), .dtype = STATD_F32 }, STATD_FROZEN);
	statd_op_begin("matmul");
	values[1] = NAN;
	statd_op_end(nullptr, 0);
	statd_report("custom", "name", "op", "message");
}

static void *stay_in_op(void *begun)
{
	statd_op_begin("copy");
	sem_post(begun);
	pause();
	return nullptr;
}

/* The change may be the work of the other thread's op, so its finding is held back. */
static void use_overlapping_ops(void)
{
	static float value;
	static sem_t begun;
	pthread_t thread;

	statd_watch("v", &(statd_tensor){ .data = &value, .size = sizeof(value), .dtype = STATD_F32 }, STATD_FROZEN);
	if (sem_init(&begun, 0, 0) < 0 || pthread_create(&thread, nullptr, stay_in_op, &begun) != 0)
		abort();
	sem_wait(&begun);
	value++;
	statd_check();
}

static int find_segment(void)
{
	for (int fd = STDERR_FILENO + 1; fd < DESCRIPTORS_SEARCHED; fd++) {
		int seals = fcntl(fd, F_GET_SEALS);

		if (seals > 0 && (seals & F_SEAL_SHRINK))
			return fd;
	}
	return -1;
}

static void print_store(uint32_t word, uint64_t value)
{
	fwrite(&(struct store_word){ word, value }, sizeof(struct store_word), 1, stdout);
}

static bool print_changes(void)
{
	static uint64_t before[STORE_WORDS], now[STORE_WORDS];
	ssize_t size = pread(find_segment(), now, sizeof(now), 0);

	if (size <= 0)
		return false;
	/* The last word sets the size. */
	print_store((uint32_t)((size_t)size / sizeof(*now) - 1), 0);
	for (uint32_t word = 0; word < STORE_WORDS; word++)
		if (now[word] != before[word])
			print_store(word, now[word]);
	memcpy(before, now, sizeof(now));
	return true;
}

int main(int argc, char **argv)
{
	setenv("STATD_SOCKET", "/dev/null", true);
	setenv("STATD_THREAD", "0", true);
	setenv("STATD_PROFILE", "1", true);
	for (int i = 1; i < argc; i++) {
		if (i > 1)
			print_store(STORE_PAUSE, 0);
		if (strcmp(argv[i], "series") == 0)
			use_series();
		else if (strcmp(argv[i], "spans") == 0)
			use_spans();
		else if (strcmp(argv[i], "overlap") == 0)
			use_overlapping_ops();
		else
			use_watches();
		if (!print_changes()) {
			perror("cannot read the library's segment");
			return EXIT_FAILURE;
		}
	}
	return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
