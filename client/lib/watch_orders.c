#include "client/lib/watch_orders.h"

#include "client/lib/process.h"
#include "client/lib/watch_state.h"

bool watches_obey_rule(const struct op_rule *rule)
{
	if (watching_lock_soon() < 0)
		return false;
	rule_replace(rule);
	watching_unlock();
	return true;
}

static void *checker_run(void *unused)
{
	statd_check();
	return unused;
}

/* A tensor's `read` may need a full-sized stack, and may hang on a sick device. So the keeper, which has the daemon to
 * stay in touch with, leaves the check to a thread that inherits its blocked signals. */
bool watches_obey_check(void)
{
	if (!statd_watching())
		return true;
	if (!process_is_kept())
		return statd_check() >= 0;
	if (!watching->has_checker && pthread_create(&watching->checker, nullptr, checker_run, nullptr) != 0)
		return false;

	struct timespec deadline = watching_deadline();

	watching->has_checker = pthread_timedjoin_np(watching->checker, nullptr, &deadline) != 0;
	return !watching->has_checker;
}
