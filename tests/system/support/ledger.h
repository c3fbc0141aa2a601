/* What clients have added, in memory that all processes of a test share, to hold the daemon's totals against. */
#pragma once

#include <stdatomic.h>

#include "client/rpc/rpc.h"
#include "proto/key.h"
#include "tests/support/daemon.h"

#define ACCOUNTS_MAX 16384

/* The series ledger{account=N}, over all apps: a counter's total, a timer's sum or a resource's acquired bytes. */
struct account {
	const char *owner;
	enum kind kind;
	_Atomic uint64_t sure, offered; /* they differ while an addition may or may not have arrived */
	_Atomic uint64_t floor;         /* no later dump may show less */
};

extern struct ledger {
	atomic_uint count;
	struct account accounts[ACCOUNTS_MAX];
} *ledger;

/* Zeroed memory that later children share. */
void *shared_memory(size_t size);

void ledger_open(void);
/* Outlasts restarts of the daemon. Fails if a total has gone down, or is more than was offered. The result is by
 * account, and good until the next call. */
const uint64_t *ledger_read(void);

unsigned account_open(const char *owner, enum kind kind);
void account_raise_floor(unsigned number, uint64_t floor);
/* Adds through libstatd. */
void account_add(unsigned number, uint64_t amount);
/* Offers the amount, and gives the parameters of the `push` that adds it. */
json_t *account_offer(unsigned number, uint64_t amount);

/* For a daemon that may go away at any time, which gives false. A refusal fails the test. */
bool answered(const struct rpc *rpc, int r);
bool notified(struct rpc *rpc, const char *method, json_t *params);
void reconnect(struct rpc *rpc);
