#include "daemon/model/model.h"

#include "daemon/model/finding.h"
#include "daemon/model/process.h"
#include "daemon/model/recording.h"
#include "daemon/model/watch.h"

#define DIRTY_KEPT 2048 /* a longer list gives its memory back */

void model_init(struct model *model, uint64_t now)
{
	series_indexes_init(model);
	model->period.began = now;
	model->period.last_length = model->period.length;
}

void period_follow(struct period *period, uint64_t now)
{
	if (now - period->began < period->length)
		return;

	uint64_t ended = (now - period->began) / period->length;

	period->number += (uint32_t)least(ended, 2);
	period->began += ended * period->length;
	period->last_length = period->length;
}

void period_end(struct period *period, uint64_t now)
{
	period->number++;
	period->last_length = greatest(now - period->began, 1);
	period->began = now;
}

int model_reserve_dirty(struct model *model, size_t more)
{
	int r = list_reserve(&model->dirty_series, more);

	return r < 0 ? r : list_reserve(&model->dirty_shares, more);
}

size_t model_dirty_parts(const struct model *model)
{
	return model->dirty_series.count + model->dirty_shares.count;
}

bool model_dirty_entries(const struct model *model)
{
	return model->processes.dirty || model->watches.dirty || model->findings.dirty || model->heartbeats.dirty;
}

static void settle_parts(struct list *list, bool shares)
{
	for (size_t i = 0; i < list->count; i++) {
		struct share *share = shares ? list->items[i] : nullptr;
		struct part part = { share ? share->series : list->items[i], share };
		struct tally *tally = part_tally(part);

		tally->flags &= ~TALLY_DIRTY;
		if (!(tally->flags & TALLY_PRESENT))
			part_release(part);
	}
	list->count = 0;
	if (list->capacity > DIRTY_KEPT)
		list_free(list);
}

void model_settle(struct model *model)
{
	settle_parts(&model->dirty_shares, true);
	settle_parts(&model->dirty_series, false);
	for (struct watch *watch; (watch = roster_pop_dirty(&model->watches));)
		if (watch->entry.removed)
			watch_free(watch);
	for (struct finding *finding; (finding = roster_pop_dirty(&model->findings));)
		if (finding->entry.removed)
			finding_free(finding);
	for (struct heartbeat *heartbeat; (heartbeat = roster_pop_dirty(&model->heartbeats));)
		if (heartbeat->entry.removed)
			heartbeat_free(heartbeat);
	for (struct process *process; (process = roster_pop_dirty(&model->processes));)
		if (process->entry.removed)
			process_free(process);
}

static void free_series(struct model *model)
{
	for (struct series *series; (series = order_at(&model->order, (struct position){}));) {
		struct part part = { series, series->more->shares };

		part_clear(part);
		part_release(part);
	}
	for (size_t i = 0; i < INDEX_SHARDS; i++) {
		free(model->series.shards[i].slots);
		free(model->shares.shards[i].slots);
	}
	list_free(&model->pool.slabs);
	list_free(&model->dirty_series);
	list_free(&model->dirty_shares);
}

void model_free(struct model *model)
{
	struct user *user = model->users;

	model_settle(model);
	free_series(model);
	while (model->recordings.entries.count)
		recording_free(model->recordings.entries.items[model->recordings.entries.count - 1]);
	while (model->watches.entries.count)
		watch_leave(model->watches.entries.items[model->watches.entries.count - 1]);
	while (model->findings.entries.count)
		finding_remove(model->findings.entries.items[model->findings.entries.count - 1]);
	while (model->processes.entries.count)
		process_remove(model->processes.entries.items[model->processes.entries.count - 1]);
	model_settle(model);
	HASH_CLEAR(hh, model->users);
	for (struct user *next; user; user = next) {
		next = user->hh.next;
		free(user);
	}
}
