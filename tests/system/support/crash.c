#include "tests/system/support/crash.h"

#include <pthread.h>
#include <signal.h>

#include "tests/system/support/children.h"
#include "tests/system/support/ledger.h"

#define UPTIME_MAX_US 400000

/* Shared by all processes of the test. */
static struct {
	atomic_bool stopping;
	atomic_uint ready, dumps, attached_workers;
} *run;

static void wait_until_shown(unsigned number)
{
	WAIT_UNTIL(ledger_read()[number] > 0);
}

static void *add_until_stopped(void *number)
{
	for (uint64_t amount = 1; !run->stopping; amount++) {
		account_add(*(unsigned *)number, amount);
		usleep(500);
	}
	return nullptr;
}

static void run_library_client(void)
{
	unsigned number = account_open("a library client", KIND_COUNTER);
	pthread_t thread;

	account_add(number, 1);
	wait_until_shown(number);
	run->ready++;
	ck_assert_int_eq(pthread_create(&thread, nullptr, add_until_stopped, &number), 0);
	add_until_stopped(&number);
	pthread_join(thread, nullptr);
}

/* A notification and then a request, whose reply stands for both. */
static bool push_pair(struct rpc *rpc, unsigned first, unsigned second, uint64_t amount)
{
	if (!notified(rpc, "push", account_offer(first, amount)) ||
	    !answered(rpc, rpc_call(rpc, "push", account_offer(second, amount), nullptr)))
		return false;
	ledger->accounts[first].sure += amount;
	ledger->accounts[second].sure += amount;
	return true;
}

/* Each connection has new accounts and rising amounts, so a push that was kept twice cannot pass for the one in doubt.
 */
static void push_until_stopped(bool tracked)
{
	struct rpc rpc = {};

	run->ready++;
	while (!run->stopping) {
		reconnect(&rpc);
		if (tracked && !answered(&rpc, rpc_call(&rpc, "hello", json_object(), nullptr)))
			continue;

		unsigned first =
			account_open(tracked ? "a tracked client's notifications" : "notifications", KIND_COUNTER);
		unsigned second = account_open(tracked ? "a tracked client's requests" : "requests", KIND_COUNTER);

		for (uint64_t amount = 1; !run->stopping && push_pair(&rpc, first, second, amount); amount++)
			usleep(500);
	}
	rpc_close(&rpc);
}

static void run_plain_client(void)
{
	push_until_stopped(false);
}

static void run_tracked_client(void)
{
	push_until_stopped(true);
}

/* A worker that a dump has shown is attached, and must be exact. One in a hurry is counted whole or not at all. */
static void run_worker(void)
{
	bool hurried = random_below(2);
	unsigned number = account_open(hurried ? "a worker in a hurry" : "an attached worker", KIND_COUNTER);

	account_add(number, 1 + random_below(1000));
	if (hurried) {
		ledger->accounts[number].sure = 0;
	} else {
		wait_until_shown(number);
		run->attached_workers++;
		usleep((useconds_t)random_below(UPTIME_MAX_US));
		account_add(number, 1001 + random_below(1000));
	}

	uint64_t ending = random_below(3);

	if (ending == 0)
		raise(SIGKILL);
	if (ending == 1)
		_exit(EXIT_SUCCESS);
}

static void run_workers(void)
{
	run->ready++;
	while (!run->stopping) {
		pid_t workers[4];

		for (size_t i = 0; i < LENGTH(workers); i++) {
			workers[i] = child_run(run_worker);
			usleep((useconds_t)random_below(50000));
		}
		for (size_t i = 0; i < LENGTH(workers); i++) {
			int status = child_wait(workers[i]);

			ck_assert_msg(status == 0 || status == 128 + SIGKILL, "a worker ended with %d", status);
		}
	}
}

static void run_watcher(void)
{
	run->ready++;
	for (; !run->stopping; run->dumps++) {
		ledger_read();
		usleep(5000);
	}
}

static void check_accounts(void)
{
	const uint64_t *totals = ledger_read();

	for (unsigned i = 0; i < ledger->count; i++) {
		const struct account *account = &ledger->accounts[i];

		ck_assert_msg(totals[i] == account->sure || totals[i] == account->offered,
		              "account %u, of %s, shows %ju, not %ju or %ju", i, account->owner, (uintmax_t)totals[i],
		              (uintmax_t)account->sure, (uintmax_t)account->offered);
	}
}

void crash_run(struct crash_plan plan)
{
	void (*const roles[])(void) = { run_library_client, run_library_client, run_plain_client,
		                        run_tracked_client, run_watcher,        run_workers };
	size_t count = LENGTH(roles) - (plan.workers ? 0 : 1);
	pid_t clients[LENGTH(roles)];

	ledger_open();
	run = shared_memory(sizeof(*run));
	for (size_t i = 0; i < count; i++)
		clients[i] = child_run(roles[i]);
	WAIT_UNTIL(run->ready == count);

	for (unsigned round = 0; round < plan.rounds; round++) {
		usleep((useconds_t)random_below(UPTIME_MAX_US));
		plan.interrupt();
		for (size_t i = 0; i < count; i++)
			child_assert_running(clients[i]);
	}

	/* Without systemd, only a client that is attached again when it ends is sure to be exact. */
	unsigned dumps = run->dumps;

	WAIT_UNTIL((child_assert_running(clients[4]), run->dumps > dumps + 1));
	run->stopping = true;
	for (size_t i = 0; i < count; i++)
		ck_assert_int_eq(child_wait(clients[i]), 0);
	ck_assert_uint_ge(run->dumps, plan.rounds);
	ck_assert(!plan.workers || run->attached_workers >= plan.rounds / 2);

	check_accounts();
	plan.interrupt();
	check_accounts();
}
