#include "tests/system/support/crash.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <statd.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "client/rpc/rpc.h"
#include "tests/system/support/children.h"

#define ACCOUNTS_MAX 16384
#define UPTIME_MAX_US 400000

/* What one series, crash{account=N}, has to show. The two differ while an addition may or may not have arrived. */
struct account {
	const char *owner;
	_Atomic uint64_t sure, offered;
};

/* Shared by all processes of the test. */
static struct ledger {
	atomic_bool stopping;
	atomic_uint ready, dumps, attached_workers, count;
	struct account accounts[ACCOUNTS_MAX];
} * ledger;

static unsigned account_open(const char *owner)
{
	unsigned number = ledger->count++;

	if (number >= ACCOUNTS_MAX)
		ck_abort_msg("out of accounts");
	ledger->accounts[number].owner = owner;
	return number;
}

static statd_counter account_counter(unsigned number)
{
	char text[16];

	snprintf(text, sizeof(text), "%u", number);
	return statd_counter_get("crash", (const char *const[]){ "account", text, NULL });
}

/* False if the daemon went away first. A refusal fails the test. */
static bool answered(const struct rpc *rpc, int r)
{
	if (r == -EREMOTEIO || r == -ETIMEDOUT)
		ck_abort_msg("%s", rpc->message);
	return r == 0;
}

static void reconnect(struct rpc *rpc)
{
	rpc_close(rpc);
	WAIT_UNTIL(rpc_connect(rpc, NULL) == 0);
}

static void note_total(void *totals, const char *member, json_t *series)
{
	if (strcmp(member, "series") == 0)
		((uint64_t *)totals)[strtoul(string_at(series, "labels/account"), NULL, 10)] +=
			(uint64_t)integer_at(series, "total");
}

static void read_totals(uint64_t totals[static ACCOUNTS_MAX])
{
	struct rpc rpc = { 0 };
	int r;

	do {
		reconnect(&rpc);
		memset(totals, 0, ACCOUNTS_MAX * sizeof(*totals));
		r = rpc_walk(&rpc, "dump", json_pack("{s:s,s:[s]}", "match", "crash", "parts", "series"), note_total,
		             totals);
	} while (!answered(&rpc, r));
	rpc_close(&rpc);
}

static void wait_until_shown(unsigned number)
{
	static uint64_t totals[ACCOUNTS_MAX];

	WAIT_UNTIL((read_totals(totals), totals[number] > 0));
}

static void library_add(unsigned number, uint64_t amount)
{
	ledger->accounts[number].offered += amount;
	statd_counter_add(account_counter(number), amount);
	ledger->accounts[number].sure += amount;
}

static void *add_until_stopped(void *number)
{
	for (uint64_t amount = 1; !ledger->stopping; amount++) {
		library_add(*(unsigned *)number, amount);
		usleep(500);
	}
	return NULL;
}

static void run_library_client(void)
{
	unsigned number = account_open("a library client");
	pthread_t thread;

	library_add(number, 1);
	wait_until_shown(number);
	ledger->ready++;
	ck_assert_int_eq(pthread_create(&thread, NULL, add_until_stopped, &number), 0);
	add_until_stopped(&number);
	pthread_join(thread, NULL);
}

/* A notification and then a request, whose reply stands for both. */
static bool push_pair(struct rpc *rpc, unsigned notified, unsigned requested, uint64_t amount)
{
	char line[200];
	int size = snprintf(line, sizeof(line),
	                    "{\"jsonrpc\":\"2.0\",\"method\":\"push\",\"params\":"
	                    "{\"labels\":{\"account\":%u},\"counters\":{\"crash\":%ju}}}\n",
	                    notified, (uintmax_t)amount);

	ledger->accounts[notified].offered += amount;
	ledger->accounts[requested].offered += amount;
	if (send(rpc->fd, line, (size_t)size, MSG_NOSIGNAL) != size)
		return false;

	json_t *push =
		json_pack("{s:{s:i},s:{s:I}}", "labels", "account", requested, "counters", "crash", (json_int_t)amount);

	if (!answered(rpc, rpc_call(rpc, "push", push, NULL)))
		return false;
	ledger->accounts[notified].sure += amount;
	ledger->accounts[requested].sure += amount;
	return true;
}

/* Each connection has new accounts and rising amounts, so a push that was kept twice cannot pass for the one in doubt.
 */
static void push_until_stopped(bool tracked)
{
	struct rpc rpc = { 0 };

	ledger->ready++;
	while (!ledger->stopping) {
		reconnect(&rpc);
		if (tracked && !answered(&rpc, rpc_call(&rpc, "hello", json_object(), NULL)))
			continue;

		unsigned notified = account_open(tracked ? "a tracked client's notifications" : "notifications");
		unsigned requested = account_open(tracked ? "a tracked client's requests" : "requests");

		for (uint64_t amount = 1; !ledger->stopping && push_pair(&rpc, notified, requested, amount); amount++)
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
	unsigned number = account_open(hurried ? "a worker in a hurry" : "an attached worker");

	library_add(number, 1 + random_below(1000));
	if (hurried) {
		ledger->accounts[number].sure = 0;
	} else {
		wait_until_shown(number);
		ledger->attached_workers++;
		usleep((useconds_t)random_below(UPTIME_MAX_US));
		library_add(number, 1001 + random_below(1000));
	}

	uint64_t ending = random_below(3);

	if (ending == 0)
		raise(SIGKILL);
	if (ending == 1)
		_exit(EXIT_SUCCESS);
}

static void run_workers(void)
{
	ledger->ready++;
	while (!ledger->stopping) {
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
	static uint64_t before[ACCOUNTS_MAX], now[ACCOUNTS_MAX];

	ledger->ready++;
	for (; !ledger->stopping; ledger->dumps++) {
		read_totals(now);
		for (unsigned i = 0; i < ledger->count; i++) {
			const struct account *account = &ledger->accounts[i];

			if (now[i] < before[i] || now[i] > account->offered)
				ck_abort_msg("account %u, of %s, went from %ju to %ju; %ju were added", i,
				             account->owner, (uintmax_t)before[i], (uintmax_t)now[i],
				             (uintmax_t)account->offered);
			before[i] = now[i];
		}
		usleep(5000);
	}
}

static void check_accounts(void)
{
	static uint64_t totals[ACCOUNTS_MAX];

	read_totals(totals);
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

	ledger = mmap(NULL, sizeof(*ledger), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	ck_assert_ptr_ne(ledger, MAP_FAILED);
	for (size_t i = 0; i < count; i++)
		clients[i] = child_run(roles[i]);
	WAIT_UNTIL(ledger->ready == count);

	for (unsigned round = 0; round < plan.rounds; round++) {
		usleep((useconds_t)random_below(UPTIME_MAX_US));
		plan.interrupt();
		for (size_t i = 0; i < count; i++)
			child_assert_running(clients[i]);
	}

	/* Without systemd, only a client that is attached again when it ends is sure to be exact. */
	unsigned dumps = ledger->dumps;

	WAIT_UNTIL((child_assert_running(clients[4]), ledger->dumps > dumps + 1));
	ledger->stopping = true;
	for (size_t i = 0; i < count; i++)
		ck_assert_int_eq(child_wait(clients[i]), 0);
	ck_assert_uint_ge(ledger->dumps, plan.rounds);
	ck_assert(!plan.workers || ledger->attached_workers >= plan.rounds / 2);

	check_accounts();
	plan.interrupt();
	check_accounts();
}
