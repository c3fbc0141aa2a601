#include "daemon/model/tally.h"

void tally_turn(struct tally *tally, uint32_t period)
{
	if (tally->period == period)
		return;
	cell_clear(tally->kind, &tally->last);
	if (tally->period + 1 == period)
		tally->last = tally->current;
	else
		cell_clear(tally->kind, &tally->current);
	tally->current = (union cell){};
	tally->period = period;
}

int tally_reserve(struct tally *tally, union cell *since, uint32_t period, union cell more)
{
	tally_turn(tally, period);
	if (tally->kind == KIND_COUNTER)
		return 0;

	int r = cell_reserve(tally->kind, &tally->total, more);

	if (r == 0 && kind_accumulates(tally->kind))
		r = cell_reserve(tally->kind, &tally->current, more);
	if (r == 0 && (tally->flags & TALLY_RESET))
		r = cell_reserve(tally->kind, since, more);
	return r;
}

static void merge_reserved(enum kind kind, union cell *into, union cell more)
{
	if (kind == KIND_COUNTER)
		count_update(&into->counter, more.counter);
	else
		(void)cell_merge(kind, into, more);
}

void tally_add(struct tally *tally, union cell *since, union cell more)
{
	merge_reserved(tally->kind, &tally->total, more);
	if (kind_accumulates(tally->kind))
		merge_reserved(tally->kind, &tally->current, more);
	if (tally->flags & TALLY_RESET)
		merge_reserved(tally->kind, since, more);
	tally->flags |= TALLY_PRESENT;
}

int tally_merge(struct tally *into, union cell *into_since, struct tally *from, const union cell *from_since,
                uint32_t period)
{
	enum kind kind = into->kind;
	bool reset = (into->flags | from->flags) & TALLY_RESET;
	int r = 0;

	tally_turn(into, period);
	tally_turn(from, period);
	if (reset && !(into->flags & TALLY_RESET))
		r = cell_copy(kind, into_since, into->total);

	union cell *targets[] = { &into->total, &into->current, &into->last, into_since };
	union cell amounts[] = { from->total, from->current, from->last, tally_shown(from, from_since) };
	size_t count = LENGTH(targets) - !reset;

	for (size_t i = 0; i < count && r == 0; i++)
		r = cell_reserve(kind, targets[i], amounts[i]);
	if (r < 0)
		return r;
	for (size_t i = 0; i < count; i++)
		merge_reserved(kind, targets[i], amounts[i]);
	into->flags |= from->flags & (TALLY_PRESENT | TALLY_RESET | TALLY_UNPAIRED);
	return 0;
}

int tally_copy(struct tally *copy, union cell *copy_since, const struct tally *tally, const union cell *since)
{
	*copy = *tally;
	if (tally->kind == KIND_COUNTER && !(tally->flags & TALLY_RESET))
		return 0;
	copy->total = copy->current = copy->last = (union cell){};

	int r = cell_copy(tally->kind, &copy->total, tally->total);

	if (r == 0)
		r = cell_copy(tally->kind, &copy->current, tally->current);
	if (r == 0)
		r = cell_copy(tally->kind, &copy->last, tally->last);
	if (r == 0 && (tally->flags & TALLY_RESET))
		r = cell_copy(tally->kind, copy_since, *since);
	return r;
}

void tally_clear(struct tally *tally, union cell *since)
{
	cell_clear(tally->kind, &tally->total);
	cell_clear(tally->kind, &tally->current);
	cell_clear(tally->kind, &tally->last);
	if (since)
		cell_clear(tally->kind, since);
	tally->flags &= TALLY_DIRTY;
}

size_t tally_weight(enum kind kind, union cell total)
{
	size_t size = cell_size(kind, total);

	/* No other cell of a timer is wider than its total. */
	return size ? (size + 16) * (kind == KIND_TIMER ? 4 : 1) : 0;
}
