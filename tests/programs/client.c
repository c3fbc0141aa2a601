#include "tests/programs/client.h"

#include <semaphore.h>
#include <sys/mman.h>

/* In shared memory, because some children close every descriptor. */
static struct {
	sem_t reached, resumed;
} *breakpoint;

void require(bool holds, const char *condition, int line)
{
	if (holds)
		return;
	fprintf(stderr, "line %d: not true: %s\n", line, condition);
	_exit(99);
}

pid_t client_start(void (*body)(void))
{
	if (!breakpoint) {
		breakpoint =
			mmap(nullptr, sizeof(*breakpoint), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
		ck_assert(breakpoint != MAP_FAILED);
		ck_assert(sem_init(&breakpoint->reached, true, 0) == 0 && sem_init(&breakpoint->resumed, true, 0) == 0);
	}

	pid_t child = child_start();

	if (child)
		return child;
	body();
	exit(0);
}

pid_t client_run(void (*body)(void))
{
	pid_t child = client_start(body);

	ck_assert_int_eq(child_wait(child), 0);
	return child;
}

void client_breakpoint(void)
{
	sem_post(&breakpoint->reached);
	REQUIRE(sem_wait(&breakpoint->resumed) == 0);
}

void client_await_breakpoint(void)
{
	WAIT_UNTIL(sem_trywait(&breakpoint->reached) == 0);
}

void client_resume(void)
{
	sem_post(&breakpoint->resumed);
}

void hang(void)
{
	for (;;)
		pause();
}

struct task {
	pthread_t thread;
	void (*body)(size_t number);
	size_t number;
};

static void *task_run(void *context)
{
	const struct task *task = context;

	task->body(task->number);
	return nullptr;
}

void threads_run(size_t count, void (*body)(size_t number))
{
	AUTO(drop_memory) struct task *tasks = calloc(count, sizeof(*tasks));

	REQUIRE(tasks);
	for (size_t i = 0; i < count; i++) {
		tasks[i] = (struct task){ .body = body, .number = i };
		REQUIRE(pthread_create(&tasks[i].thread, nullptr, task_run, &tasks[i]) == 0);
	}
	for (size_t i = 0; i < count; i++)
		REQUIRE(pthread_join(tasks[i].thread, nullptr) == 0);
}

void count(const char *name, uint64_t amount)
{
	statd_counter_add(statd_counter_get(name, nullptr), amount);
}

void count_many(const char *name, unsigned series)
{
	for (unsigned i = 0; i < series; i++) {
		char number[16];

		snprintf(number, sizeof(number), "%u", i);
		statd_counter_add(statd_counter_get(name, LABELS("number", number)), 1);
	}
}

json_t *series_of(const char *name)
{
	return at(ask("dump", "{'match':'%s','parts':['series']}", name), "series/0");
}

int64_t sum_of(const char *name)
{
	json_t *all = at(ask("dump", "{'match':'%s','parts':['series']}", name), "series"), *series;
	int64_t sum = 0;
	size_t i;

	json_array_foreach(all, i, series)
		sum += integer_at(series, "total");
	return sum;
}

size_t finding_count(const char *kind)
{
	return json_array_size(findings_of(kind));
}
