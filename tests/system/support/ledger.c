#include "tests/system/support/ledger.h"

#include <errno.h>
#include <statd.h>
#include <sys/mman.h>

struct ledger *ledger;

void *shared_memory(size_t size)
{
	void *memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	ck_assert_ptr_ne(memory, MAP_FAILED);
	return memory;
}

void ledger_open(void)
{
	ledger = shared_memory(sizeof(*ledger));
}

static void note_total(void *totals, const char *member, json_t *series)
{
	static const char *const figures[] = { [KIND_COUNTER] = "total",
		                               [KIND_TIMER] = "sum_ns",
		                               [KIND_RESOURCE] = "acquired_bytes" };

	if (strcmp(member, "series") != 0)
		return;

	size_t number = strtoul(string_at(series, "labels/account"), nullptr, 10);

	((uint64_t *)totals)[number] += (uint64_t)integer_at(series, figures[ledger->accounts[number].kind]);
}

const uint64_t *ledger_read(void)
{
	static uint64_t floors[ACCOUNTS_MAX], totals[ACCOUNTS_MAX];
	struct rpc rpc = {};
	int r;

	for (unsigned i = 0; i < ledger->count; i++)
		floors[i] = ledger->accounts[i].floor;
	do {
		reconnect(&rpc);
		memset(totals, 0, ledger->count * sizeof(*totals));
		r = rpc_walk(&rpc, "dump", json_pack("{s:s,s:[s]}", "match", "ledger", "parts", "series"), note_total,
		             totals);
	} while (!answered(&rpc, r));
	rpc_close(&rpc);

	for (unsigned i = 0; i < ledger->count; i++) {
		const struct account *account = &ledger->accounts[i];

		if (totals[i] < floors[i] || totals[i] > account->offered)
			ck_abort_msg("account %u, of %s, went from %ju to %ju; %ju were added", i, account->owner,
			             (uintmax_t)floors[i], (uintmax_t)totals[i], (uintmax_t)account->offered);
		account_raise_floor(i, totals[i]);
	}
	return totals;
}

unsigned account_open(const char *owner, enum kind kind)
{
	unsigned number = ledger->count++;

	if (number >= ACCOUNTS_MAX)
		ck_abort_msg("out of accounts");
	ledger->accounts[number].owner = owner;
	ledger->accounts[number].kind = kind;
	return number;
}

void account_raise_floor(unsigned number, uint64_t floor)
{
	uint64_t old = ledger->accounts[number].floor;

	while (old < floor && !atomic_compare_exchange_weak(&ledger->accounts[number].floor, &old, floor))
		continue;
}

void account_add(unsigned number, uint64_t amount)
{
	struct account *account = &ledger->accounts[number];
	char text[16];
	const char *const labels[] = { "account", text, nullptr };

	snprintf(text, sizeof(text), "%u", number);
	account->offered += amount;
	if (account->kind == KIND_COUNTER) {
		statd_counter_add(statd_counter_get("ledger", labels), amount);
	} else if (account->kind == KIND_TIMER) {
		statd_timer_observe(statd_timer_get("ledger", labels), amount);
	} else {
		statd_resource_acquired(statd_resource_get("ledger", labels, 0), amount);
		statd_resource_released(statd_resource_get("ledger", labels, 0), amount);
	}
	account->sure += amount;
}

json_t *account_offer(unsigned number, uint64_t amount)
{
	struct account *account = &ledger->accounts[number];
	json_int_t value = (json_int_t)amount;

	account->offered += amount;
	if (account->kind == KIND_RESOURCE)
		return json_pack("{s:{s:i},s:{s:{s:i,s:I,s:i,s:I}}}", "labels", "account", number, "resources",
		                 "ledger", "acquired", 1, "acquired_bytes", value, "released", 1, "released_bytes",
		                 value);
	return json_pack("{s:{s:i},s:{s:I}}", "labels", "account", number,
	                 account->kind == KIND_COUNTER ? "counters" : "timers", "ledger", value);
}

bool answered(const struct rpc *rpc, int r)
{
	if (r == -EREMOTEIO || r == -ETIMEDOUT || r == -EBADMSG)
		ck_abort_msg("%s", rpc->message);
	return r == 0;
}

bool notified(struct rpc *rpc, const char *method, json_t *params)
{
	AUTO(drop_json)
	json_t *message = json_pack("{s:s,s:s,s:o}", "jsonrpc", "2.0", "method", method, "params", params);
	AUTO(drop_memory) char *line = json_dumps(message, JSON_COMPACT);
	size_t size = strlen(line) + 1;

	line[size - 1] = '\n';
	return send(rpc->fd, line, size, MSG_NOSIGNAL) == (ssize_t)size;
}

void reconnect(struct rpc *rpc)
{
	rpc_close(rpc);
	WAIT_UNTIL(rpc_connect(rpc, nullptr) == 0);
}
