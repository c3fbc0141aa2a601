/* Its main thread calls pthread_exit(). The other counts once more, and ends at SIGUSR1. */
#include <pthread.h>
#include <signal.h>
#include <statd.h>
#include <stddef.h>

static pthread_t main_thread;
static sigset_t told_to_end;

static void *outlive_main(void *unused)
{
	int number;

	pthread_join(main_thread, NULL);
	statd_counter_add(statd_counter_get("adds", NULL), 1);
	sigwait(&told_to_end, &number);
	return unused;
}

int main(void)
{
	pthread_t thread;

	statd_counter_add(statd_counter_get("adds", NULL), 1);
	sigemptyset(&told_to_end);
	sigaddset(&told_to_end, SIGUSR1);
	pthread_sigmask(SIG_BLOCK, &told_to_end, NULL);
	main_thread = pthread_self();
	if (pthread_create(&thread, NULL, outlive_main, NULL) != 0 || pthread_detach(thread) != 0)
		return 1;
	pthread_exit(NULL);
}
