#include "client/lib/watch_state.h"

#include <errno.h>

#include "client/lib/memory.h"
#include "client/lib/process.h"

static struct watching not_set_up;
struct watching *watching = &not_set_up;

[[gnu::tls_model("initial-exec")]] static thread_local struct {
	bool inside;
	int saved_errno, cancel_state;
} caller;

/* The kernel has zeroed the page already. Emulators and some sandboxes have not. */
static void after_fork_in_child(void)
{
	memset(watching, 0, sizeof(*watching));
}

static void set_up(void)
{
	struct watching *page = pages_new(sizeof(*page), FORK_WIPES);

	if (page && pthread_atfork(nullptr, nullptr, after_fork_in_child) == 0)
		watching = page;
}

[[gnu::constructor]] static void set_up_once(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	int saved_errno = errno;

	pthread_once(&once, set_up);
	errno = saved_errno;
}

struct timespec watching_deadline(void)
{
	struct timespec deadline = {};

	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_sec++;
	return deadline;
}

static int mutex_take(pthread_mutex_t *mutex, const struct timespec *deadline)
{
	return -(deadline ? pthread_mutex_timedlock(mutex, deadline) : pthread_mutex_lock(mutex));
}

/* A waiter holds the turnstile, or a thread that runs op after op would always have the lock back before it woke. */
static int take_turn(const struct timespec *deadline)
{
	int r = mutex_take(&watching->turnstile, deadline);

	if (r < 0)
		return r;
	r = mutex_take(&watching->lock, deadline);
	pthread_mutex_unlock(&watching->turnstile);
	return r;
}

static int lock_until(const struct timespec *deadline)
{
	static unsigned generations;

	if (caller.inside)
		return -EDEADLK;
	set_up_once();

	int r = watching == &not_set_up ? -ENOMEM : take_turn(deadline);

	if (r < 0)
		return r;
	caller.inside = true;
	caller.saved_errno = errno;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &caller.cancel_state);
	if (!watching->generation) {
		__atomic_store_n(&watching->generation, ++generations, __ATOMIC_RELAXED);
		TAILQ_INIT(&watching->watches);
		TAILQ_INIT(&watching->suspicions);
		TAILQ_INIT(&watching->spare_suspicions);
		rule_load_environment(&watching->rule.order);
	}
	return 0;
}

int watching_lock(void)
{
	return lock_until(nullptr);
}

int watching_lock_soon(void)
{
	struct timespec deadline = watching_deadline();

	return lock_until(&deadline);
}

void watching_unlock(void)
{
	bool quiet = !watching->watch_count && !watching->suspicion_count && !watching->rule.order.to[0];

	__atomic_store_n(&watching->quiet, quiet, __ATOMIC_RELAXED);
	pthread_mutex_unlock(&watching->lock);
	errno = caller.saved_errno;
	caller.inside = false;
	pthread_setcancelstate(caller.cancel_state, nullptr);
}

void *watching_allocate(size_t size)
{
	if (process_lock() < 0)
		return nullptr;

	void *memory = arena_take(size);

	process_unlock();
	return memory;
}
