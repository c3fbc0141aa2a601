/* reset and forget. Each goes over the series in slices, and each slice is stored or taken back on its own. */
#include <errno.h>

#include "daemon/input/sampler.h"
#include "daemon/model/watch.h"
#include "daemon/rpc/methods.h"
#include "daemon/rpc/params.h"
#include "daemon/rpc/peer.h"

#define SLICE 2048

struct sweep {
	enum verb verb;
	struct filter filter;
	struct catch_up catch_up;
	struct cursor cursor;
	struct change *change;
	uint64_t series, series_stored;
};

static int sweep_part(struct sweep *sweep, struct part part)
{
	if (!(part_tally(part)->flags & TALLY_PRESENT))
		return 0;
	return change_part(sweep->change, part, sweep->verb, (union cell){});
}

static int sweep_series(void *context, struct series *series)
{
	struct sweep *sweep = context;
	size_t steps = sweep->change->count;

	if (sweep->verb == VERB_RESET && !kind_accumulates(series->tally.kind))
		return 0;

	int r = sweep_part(sweep, (struct part){ series, nullptr });

	for (struct share *share = series->more->shares; share && r == 0 && sweep->verb == VERB_RESET;
	     share = share->next)
		r = sweep_part(sweep, (struct part){ series, share });
	sweep->series += sweep->change->count > steps;
	return r;
}

static int sweep_start(struct call *call, enum verb verb)
{
	const char *match = nullptr, *app = nullptr;
	json_t *user = nullptr;
	const struct param params[] = {
		{ "match", PARAM_TEXT, verb == VERB_FORGET, &match },
		{ "app", PARAM_NAME, OPTIONAL, &app },
		{ "user", PARAM_ANY, OPTIONAL, &user },
	};
	int r = PARAMS(call, params);

	if (r == 0)
		r = call_start_job(call, sizeof(struct sweep));
	if (r < 0)
		return r;

	struct sweep *sweep = call->job;

	sweep->verb = verb;
	sweep->change = &call->peer->peers->change;
	return param_filter(call, match, app, user, &sweep->filter);
}

static int sweep_run(struct call *call, enum verb verb)
{
	struct manager *manager = call->manager;
	int r = call->job ? 0 : sweep_start(call, verb);
	struct sweep *sweep = call->job;

	if (r < 0)
		return r;
	if (!sampler_caught_up(manager->sampler, &sweep->catch_up, &sweep->filter, verb == VERB_RESET))
		return PROGRESS_WAIT;
	r = cursor_series(&sweep->cursor, &manager->model, &sweep->filter, SLICE, sweep_series, sweep);
	if (r == 0 && sweep->change->count)
		r = manager_apply(manager, sweep->change, call->id);
	change_end(sweep->change);
	if (r == -EIO && sweep->series_stored)
		return call_fail(call, RPC_STORE, "the store has failed after %ju series: %s",
		                 (uintmax_t)sweep->series_stored, store_problem(manager->store));
	sweep->series_stored = sweep->series;
	return r < 0 ? r : sweep->cursor.done ? PROGRESS_DONE : PROGRESS_MORE;
}

int method_reset(struct call *call, uint64_t)
{
	int r = sweep_run(call, VERB_RESET);

	if (r != PROGRESS_DONE)
		return r;

	struct writer *writer = call_result(call);

	write_open(writer, nullptr, '{');
	write_count(writer, "series", ((struct sweep *)call->job)->series);
	write_close(writer, '}');
	return 0;
}

/* Returns how many. */
static int forget_watches(struct call *call, const struct filter *filter)
{
	const struct list *watches = &call->manager->model.watches.entries;
	AUTO(list_free) struct list gone = {};
	int r = list_reserve(&gone, watches->count);

	for (size_t i = watches->count; i-- > 0 && r == 0;) {
		struct watch *watch = watches->items[i];

		if (!watch->process && filter_app(filter, watch->entry.user, watch->app->name) &&
		    filter_name(filter, watch->name)) {
			watch_leave(watch);
			list_put(&gone, watch);
		}
	}
	if (r == 0 && gone.count)
		r = call_commit(call);
	for (size_t i = gone.count; i-- > 0 && r < 0;)
		(void)watch_enter(gone.items[i]);
	return r < 0 ? r : (int)gone.count;
}

int method_forget(struct call *call, uint64_t)
{
	int r = sweep_run(call, VERB_FORGET);
	const struct sweep *sweep = call->job;

	if (r != PROGRESS_DONE)
		return r;
	r = forget_watches(call, &sweep->filter);
	if (r < 0)
		return r;

	struct writer *writer = call_result(call);

	write_open(writer, nullptr, '{');
	write_count(writer, "series", sweep->series);
	write_integer(writer, "watches", r);
	write_close(writer, '}');
	return 0;
}
