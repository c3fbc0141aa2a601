/* Its main thread calls pthread_exit(). The other counts once more, and ends at SIGUSR1. */
#include <pthread.h>
#include <signal.h>
#include <statd.h>

/* The kernel frees this when the main thread has gone. ASan would abort a join of that thread. */
static pthread_mutex_t main_lives;
static sigset_t told_to_end;

static void *outlive_main(void *unused)
{
	int number;

	pthread_mutex_lock(&main_lives);
	statd_counter_add(statd_counter_get("adds", nullptr), 1);
	sigwait(&told_to_end, &number);
	return unused;
}

int main(void)
{
	pthread_mutexattr_t robust;
	pthread_t thread;

	statd_counter_add(statd_counter_get("adds", nullptr), 1);
	sigemptyset(&told_to_end);
	sigaddset(&told_to_end, SIGUSR1);
	pthread_sigmask(SIG_BLOCK, &told_to_end, nullptr);
	pthread_mutexattr_init(&robust);
	pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(&main_lives, &robust);
	pthread_mutex_lock(&main_lives);
	if (pthread_create(&thread, nullptr, outlive_main, nullptr) != 0 || pthread_detach(thread) != 0)
		return 1;
	pthread_exit(nullptr);
}
