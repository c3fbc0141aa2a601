#include "client/lib/keeper.h"

#include <link.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "client/lib/orders.h"
#include "client/lib/process.h"
#include "client/lib/thread.h"

#define BACKOFF_MIN_MS 10
/* Also how often we look round when connected: nothing wakes us if the host closes our socket or ends its threads. */
#define BACKOFF_MAX_MS 1000

/* Small, because mlockall() makes all of it real. As the last thread, it also runs the program's exit handlers. */
static size_t stack_size = 256 * KIB;

/* A thread's variables are carved out of its stack. */
static int add_thread_variables(struct dl_phdr_info *object, size_t, void *)
{
	for (size_t i = 0; i < object->dlpi_phnum; i++)
		if (object->dlpi_phdr[i].p_type == PT_TLS)
			stack_size += object->dlpi_phdr[i].p_memsz + object->dlpi_phdr[i].p_align;
	return 0;
}

void keeper_set_up(void)
{
	dl_iterate_phdr(add_thread_variables, nullptr);
}

/* Once the main thread has called pthread_exit(), we must not be what keeps the process alive. This opens nothing,
 * since the host may be counting on the lowest free descriptor. */
static bool keeper_is_left_over(void)
{
	const nlink_t main_thread_and_us = 4; /* "." and ".." count too */
	struct stat tasks;
	char byte;

	if (readlink("/proc/self/exe", &byte, 1) >= 0)
		return false;
	return !threads_present(process->segment) ||
	       (stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink <= main_thread_and_us);
}

static void *keeper_run(void *unused)
{
	int backoff = BACKOFF_MIN_MS;
	bool reconnect = false;

	__atomic_store_n(&process->keeper_starting, false, __ATOMIC_RELAXED);
	prctl(PR_SET_NAME, "statd");
	while (process_lock() == 0) {
		if (keeper_is_left_over()) {
			count_store(&process->next_visit, 0);
			__atomic_store_n(&process->kept, false, __ATOMIC_RELAXED);
			process_unlock();
			break;
		}

		bool connected = process_tend(reconnect);
		struct pollfd socket = { .fd = process->segment->socket.fd, .events = POLLIN };

		process_unlock();
		reconnect = !connected;
		if (!orders_obey()) {
			poll(nullptr, 0, BACKOFF_MIN_MS);
			continue;
		}

		/* poll() refuses even our one descriptor in a sandbox that has lowered RLIMIT_NOFILE to 0. */
		int ready = connected ? poll(&socket, 1, BACKOFF_MAX_MS) : -1;

		if (ready == 0)
			backoff = BACKOFF_MIN_MS;
		if (ready < 0) {
			poll(nullptr, 0, backoff);
			backoff = (int)least(2 * (uint64_t)backoff, BACKOFF_MAX_MS);
		}
	}
	return unused;
}

int keeper_start(void)
{
	pthread_attr_t attributes;
	pthread_t thread;
	sigset_t all, saved;

	pthread_attr_init(&attributes);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_attr_setstacksize(&attributes, stack_size);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &saved);
	__atomic_store_n(&process->keeper_starting, true, __ATOMIC_RELAXED);

	int r = pthread_create(&thread, &attributes, keeper_run, nullptr);

	if (r != 0)
		__atomic_store_n(&process->keeper_starting, false, __ATOMIC_RELAXED);
	pthread_sigmask(SIG_SETMASK, &saved, nullptr);
	pthread_attr_destroy(&attributes);
	return -r;
}

void keeper_await_start(void)
{
	uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + SECOND;

	while (__atomic_load_n(&process->keeper_starting, __ATOMIC_RELAXED) && clock_ns(CLOCK_MONOTONIC) < deadline)
		sched_yield();
}
