#include "daemon/model/change.h"

#include <errno.h>

#include "daemon/model/model.h"

static int change_grow(struct change *change)
{
	size_t capacity = 2 * change->capacity + 128;
	struct step *steps = reallocarray(change->steps, capacity, sizeof(*steps));

	if (!steps)
		return -ENOMEM;
	change->steps = steps;
	change->capacity = capacity;
	return 0;
}

int change_part(struct change *change, struct part part, enum verb verb, union cell amount)
{
	enum kind kind = part.series->tally.kind;
	int r = change->count == change->capacity ? change_grow(change) : 0;

	if (r == 0 && verb == VERB_RESET && !part.share)
		r = series_widen(part.series);
	if (r == 0)
		r = part_reserve(part, amount);
	if (r < 0) {
		cell_clear(kind, &amount);
		return r;
	}

	struct step *step = &change->steps[change->count++];

	step->part = part;
	step->amount = amount;
	step->verb = (uint8_t)verb;
	step->kind = (uint8_t)kind;
	step->made = step->saved = false;
	return 0;
}

int change_named(struct change *change, struct app *app, struct source *source, struct key key, enum verb verb,
                 union cell amount)
{
	struct part part;
	int made = part_get(app, source, key, &part);

	if (made < 0) {
		cell_clear(key_kind(key), &amount);
		return made;
	}

	int r = change_part(change, part, verb, amount);

	if (r == 0)
		change->steps[change->count - 1].made = made;
	else if (made)
		part_release(part);
	return r;
}

static void step_apply(const struct step *step)
{
	struct tally *tally = part_tally(step->part);

	if (step->verb == VERB_FORGET) {
		part_clear(step->part);
	} else if (step->verb == VERB_RESET) {
		cell_clear(tally->kind, part_since(step->part));
		cell_clear(tally->kind, &tally->current);
		cell_clear(tally->kind, &tally->last);
		tally->flags |= TALLY_RESET;
	} else if (step->verb == VERB_SET) {
		tally->total = step->amount;
		tally->flags |= TALLY_PRESENT;
	} else {
		tally_add(tally, part_since(step->part), step->amount);
		if (step->verb == VERB_ADD_UNPAIRED)
			tally->flags |= TALLY_UNPAIRED;
	}
	part_touch(step->part);
}

int change_apply(struct change *change, bool undoable)
{
	int r = model_reserve_dirty(change->model, change->count);

	for (size_t i = 0; undoable && i < change->count && r == 0; i++) {
		struct step *step = &change->steps[i];

		step->saved = true;
		step->since = (union cell){};
		r = tally_copy(&step->tally, &step->since, part_tally(step->part), part_since(step->part));
	}
	if (r < 0)
		return r;
	change->dirty_series = change->model->dirty_series.count;
	change->dirty_shares = change->model->dirty_shares.count;
	for (size_t i = 0; i < change->count; i++)
		step_apply(&change->steps[i]);
	return 0;
}

void change_undo(struct change *change)
{
	for (size_t i = 0; i < change->count; i++)
		part_replace(change->steps[i].part, &change->steps[i].tally, &change->steps[i].since);
	change->model->dirty_series.count = change->dirty_series;
	change->model->dirty_shares.count = change->dirty_shares;
}

void change_end(struct change *change)
{
	while (change->count) {
		struct step *step = &change->steps[--change->count];

		if (step->kind != KIND_COUNTER) {
			cell_clear(step->kind, &step->amount);
			if (step->saved)
				tally_clear(&step->tally, &step->since);
		}
		if (step->made)
			part_release(step->part);
	}
}

void change_free(struct change *change)
{
	change_end(change);
	free(change->steps);
	change->steps = nullptr;
	change->capacity = 0;
}
