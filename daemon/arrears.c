#include "daemon/arrears.h"

#include <utlist.h>

void debt_set(struct arrears *arrears, struct debt *debt, uint64_t since)
{
	debt_clear(arrears, debt);
	debt->since = since;

	struct debt *earlier = arrears->debts ? arrears->debts->prev : nullptr;

	while (earlier && earlier->since > since)
		earlier = earlier == arrears->debts ? nullptr : earlier->prev;
	DL_APPEND_ELEM(arrears->debts, earlier, debt);
}

void debt_clear(struct arrears *arrears, struct debt *debt)
{
	if (debt->since)
		DL_DELETE(arrears->debts, debt);
	debt->since = 0;
}

bool barrier_passed(struct barrier *barrier, struct arrears *arrears, struct reach reach)
{
	if (!barrier->polled) {
		barrier->polled = true;
		return false;
	}
	if (!barrier->ticket)
		barrier->ticket = arrears_ticket(arrears);
	for (const struct debt *debt = arrears->debts; debt && debt->since < barrier->ticket; debt = debt->next)
		if (reaches(reach, debt->user))
			return false;
	return true;
}
