/* Which connections have input that is not applied yet, and since when. A query, and the end of a process, wait for
 * all that was sent before them, but not for what a flooding client sends afterwards. */
#pragma once

#include "daemon/model/user.h"

/* Time is a count of tickets. */
struct arrears {
	uint64_t clock;
	struct debt *debts; /* oldest first */
};

struct debt {
	const struct user *user;
	uint64_t since; /* 0 while nothing is owed */
	struct debt *next, *prev;
};

static inline uint64_t arrears_ticket(struct arrears *arrears)
{
	return ++arrears->clock;
}

/* All that came before `since` is applied, and something later may not be. */
void debt_set(struct arrears *arrears, struct debt *debt, uint64_t since);
void debt_clear(struct arrears *arrears, struct debt *debt);

/* Starts zeroed. */
struct barrier {
	bool polled;
	uint64_t ticket;
};

/* Ask again after each look for events, until it is true. The first answer is always false, so that the loop hears
 * of whatever the kernel already holds. */
bool barrier_passed(struct barrier *barrier, struct arrears *arrears, struct reach reach);
