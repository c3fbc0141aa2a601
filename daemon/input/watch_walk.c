#include "daemon/input/watch_walk.h"

static bool selects(const struct filter *filter, const struct process *process, const struct app *app)
{
	return filter_app(filter, app->user, app->name) && filter_process(filter, process ? process->entry.id : 0);
}

static enum walk_step next_in_segments(struct watch_walk *walk, const struct model *model, const struct filter *filter,
                                       struct watch_view *ret_view)
{
	const struct process *process = roster_after(&model->processes, count_subtract(walk->process, 1));
	const struct source *source = process ? process->sources : nullptr;

	if (!process)
		return WALK_DONE;
	while (source && (source->id < walk->source || !source->segment || source->retired))
		source = source->next;
	if (process->entry.id != walk->process || !source) {
		*walk = (struct watch_walk){ .watch = UINT64_MAX,
			                     .process = process->entry.id + (process->entry.id == walk->process) };
		return WALK_ON;
	}
	if (source->id != walk->source)
		walk->record = 0;
	walk->source = source->id;
	if (walk->record >= source->segment->watches.count || !selects(filter, process, source->app)) {
		walk->source++;
		walk->record = 0;
		return WALK_ON;
	}
	walk->found_segment = source->segment;
	walk->found_record = walk->record++;
	return segment_read_watch(source->segment, walk->found_record, ret_view) && filter_name(filter, ret_view->name)
	               ? WALK_FOUND
	               : WALK_ON;
}

enum walk_step watch_walk_next(struct watch_walk *walk, const struct model *model, const struct filter *filter,
                               struct watch_view *ret_view)
{
	const struct watch *watch = roster_after(&model->watches, walk->watch);

	walk->found_watch = watch;
	if (!watch)
		return next_in_segments(walk, model, filter, ret_view);
	walk->watch = watch->entry.id;
	if (!selects(filter, watch->process, watch->app) || !filter_name(filter, watch->name))
		return WALK_ON;
	watch_view(watch, ret_view);
	return WALK_FOUND;
}
