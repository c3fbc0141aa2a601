/* push, counter.get and counter.add. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "daemon/input/tracker.h"
#include "daemon/model/conclude.h"
#include "daemon/rpc/methods.h"
#include "daemon/rpc/params.h"
#include "daemon/rpc/peer.h"

/* Where a message's series go. */
struct target {
	struct call *call;
	struct change *change;
	struct app *app;
	struct source *source;
	size_t items;
	struct labels labels;
};

static int target_open(struct target *target, struct call *call, const char *app, json_t *labels)
{
	target->call = call;
	target->change = &call->peer->peers->change;
	target->app = nullptr;
	target->source = nullptr;
	target->items = 0;

	int r = param_labels(call, labels, &target->labels);

	if (r == 0)
		r = app_get(call->peer->user, call_app(call, app), &target->app);
	if (r == 0 && call->process)
		r = source_get(call->process, target->app->name, 0, &target->source);
	return r;
}

static void target_close(struct target *target)
{
	change_end(target->change);
	app_put(target->app);
}

static int target_step(struct target *target, enum kind kind, struct key name, enum verb verb, union cell amount)
{
	char buffer[KEY_BYTES_MAX];

	return change_named(target->change, target->app, target->source,
	                    key_build(buffer, kind, name.bytes, name.size, &target->labels), verb, amount);
}

static int push_counter(struct target *target, struct key name, json_t *value)
{
	union cell amount = {};
	int r = param_count(target->call, value, "counters", name.bytes, &amount.counter);

	return r < 0 ? r : target_step(target, KIND_COUNTER, name, VERB_ADD, amount);
}

static int push_gauge(struct target *target, struct key name, json_t *value)
{
	union cell amount = {};
	int r = param_real(target->call, value, "gauges", name.bytes, &amount.gauge);

	return r < 0 ? r : target_step(target, KIND_GAUGE, name, VERB_SET, amount);
}

static int push_gauge_step(struct target *target, struct key name, json_t *value)
{
	union cell amount = {};
	int r = param_real(target->call, value, "gauge_steps", name.bytes, &amount.gauge);

	return r < 0 ? r : target_step(target, KIND_GAUGE, name, VERB_ADD, amount);
}

static int observe(struct target *target, struct key name, const json_t *value, struct timer_cell **timer)
{
	uint64_t ns = 0;
	int r = param_count(target->call, value, "timers", name.bytes, &ns);
	unsigned bucket = timer_bucket(ns);

	if (r == 0)
		r = timer_cover(timer, bucket, bucket + 1);
	if (r == 0)
		timer_update(&(*timer)->head, &(*timer)->buckets[bucket - (*timer)->first], ns);
	return r;
}

static int push_timer(struct target *target, struct key name, json_t *value)
{
	size_t count = json_array_size(value);
	union cell amount = {};

	target->items += count - (count > 0);
	if (target->items > REQUEST_ITEMS_MAX)
		return fail_too_many_items(target->call);

	int r = json_is_array(value) ? 0 : observe(target, name, value, &amount.timer);

	for (size_t i = 0; i < count && r == 0; i++)
		r = observe(target, name, json_array_get(value, i), &amount.timer);
	if (r == 0)
		return target_step(target, KIND_TIMER, name, VERB_ADD, amount);
	cell_clear(KIND_TIMER, &amount);
	return r;
}

static int push_resource(struct target *target, struct key name, json_t *value)
{
	uint64_t acquire_attempts = 0, release_attempts = 0, acquired[2] = {}, released[2] = {};
	bool unpaired = false;
	const struct param params[] = {
		{ "acquire_attempts", PARAM_COUNT, OPTIONAL, &acquire_attempts },
		{ "acquired", PARAM_COUNT, OPTIONAL, &acquired[PAIR_COUNT] },
		{ "acquired_bytes", PARAM_COUNT, OPTIONAL, &acquired[PAIR_SUM] },
		{ "release_attempts", PARAM_COUNT, OPTIONAL, &release_attempts },
		{ "released", PARAM_COUNT, OPTIONAL, &released[PAIR_COUNT] },
		{ "released_bytes", PARAM_COUNT, OPTIONAL, &released[PAIR_SUM] },
		{ "unpaired", PARAM_FLAG, OPTIONAL, &unpaired },
	};
	char within[sizeof("resources.") + NAME_BYTES_MAX] = "resources.";
	union cell amount = {};

	memcpy(within + strlen(within), name.bytes, name.size);

	int r = params_read(target->call, value, within, params, LENGTH(params));

	if (r == 0)
		r = resource_cover(&amount.resource);
	if (r < 0)
		return r;
	amount.resource->counts = (struct resource_counts){
		{ acquired[0], acquired[1] }, { released[0], released[1] }, acquire_attempts, release_attempts
	};
	return target_step(target, KIND_RESOURCE, name, unpaired ? VERB_ADD_UNPAIRED : VERB_ADD, amount);
}

static const struct {
	const char *name;
	int (*push)(struct target *target, struct key name, json_t *value);
} sections[] = {
	{ "counters", push_counter }, { "gauges", push_gauge },       { "gauge_steps", push_gauge_step },
	{ "timers", push_timer },     { "resources", push_resource },
};

static int push_section(struct target *target, size_t section, json_t *object)
{
	const char *name;
	size_t size;
	json_t *value;

	target->items += json_object_size(object);
	if (target->items > REQUEST_ITEMS_MAX)
		return fail_too_many_items(target->call);
	json_object_keylen_foreach(object, name, size, value) {
		int r = param_name(target->call, sections[section].name, name, size);

		if (r == 0)
			r = sections[section].push(target, (struct key){ name, size }, value);
		if (r < 0)
			return r;
	}
	return 0;
}

/* What it releases here, it may have acquired in a segment that is not read yet. */
static void judge_resource(const struct call *call, struct part part)
{
	if (call->process && tracker_has_segments(call->process->tracker))
		tracker_poke(call->process->tracker, WANT_LOOK);
	else
		conclude_over_release(part);
}

int method_push(struct call *call, uint64_t)
{
	json_t *labels = nullptr, *objects[LENGTH(sections)] = {};
	const char *app = nullptr;
	struct param params[2 + LENGTH(sections)] = {
		{ "app", PARAM_NAME, OPTIONAL, &app },
		{ "labels", PARAM_OBJECT, OPTIONAL, &labels },
	};

	for (size_t i = 0; i < LENGTH(sections); i++)
		params[2 + i] = (struct param){ sections[i].name, PARAM_OBJECT, OPTIONAL, &objects[i] };

	int r = PARAMS(call, params);

	if (r < 0)
		return r;

	struct target target;

	r = target_open(&target, call, app, labels);
	for (size_t i = 0; i < LENGTH(sections) && r == 0; i++)
		r = objects[i] ? push_section(&target, i, objects[i]) : 0;
	if (r == 0)
		r = manager_apply(call->manager, target.change, call->id);
	for (size_t i = 0; i < target.change->count && r == 0; i++)
		if (target.change->steps[i].kind == KIND_RESOURCE)
			judge_resource(call, target.change->steps[i].part);
	target_close(&target);
	return r;
}

/* The share is good only while its process runs. After that, the handle adds to the app's totals. */
struct handle {
	struct handle_key {
		struct part part;
		uint64_t process;
	} key;
	size_t number;
	UT_hash_handle hh;
};

struct handles {
	struct list by_number;
	struct handle *by_key;
};

void handles_free(struct peer *peer)
{
	struct handles *handles = peer->handles;

	if (!handles)
		return;
	HASH_CLEAR(hh, handles->by_key);
	for (size_t i = 0; i < handles->by_number.count; i++) {
		struct handle *handle = handles->by_number.items[i];

		series_unpin(handle->key.part.series);
		user_free(peer->user, handle, sizeof(*handle));
	}
	list_free(&handles->by_number);
	free(handles);
}

/* Applies the change that makes the counter, and gives its handle. */
static int handle_get(struct call *call, struct change *change, struct handle **ret_handle)
{
	struct handle_key key = { change->steps[0].part, call->process ? call->process->entry.id : 0 };
	struct handles *handles = call->peer->handles;
	struct handle *handle;

	/* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): it cannot follow a struct read as bytes */
	HASH_FIND(hh, handles->by_key, &key, sizeof(key), *ret_handle);
	if (*ret_handle)
		return manager_apply(call->manager, change, call->id);

	int r = user_allocate(call->peer->user, sizeof(*handle), &handle);

	if (r < 0)
		return r;
	r = list_reserve(&handles->by_number, 1);
	if (r == 0)
		r = series_widen(key.part.series);
	if (r == 0)
		r = manager_apply(call->manager, change, call->id);
	if (r < 0) {
		user_free(call->peer->user, handle, sizeof(*handle));
		return r;
	}
	series_pin(key.part.series);
	handle->key = key;
	handle->number = handles->by_number.count;
	list_put(&handles->by_number, handle);
	HASH_ADD(hh, handles->by_key, key, sizeof(key), handle);
	*ret_handle = handle;
	return 0;
}

int method_counter_get(struct call *call, uint64_t)
{
	const char *name = "", *app = nullptr;
	json_t *labels = nullptr;
	const struct param params[] = {
		{ "name", PARAM_NAME, REQUIRED, &name },
		{ "labels", PARAM_OBJECT, OPTIONAL, &labels },
		{ "app", PARAM_NAME, OPTIONAL, &app },
	};
	int r = PARAMS(call, params);

	if (r == 0 && !call->peer->handles)
		call->peer->handles = calloc(1, sizeof(struct handles));
	if (r < 0 || !call->peer->handles)
		return r < 0 ? r : -ENOMEM;

	struct target target;
	struct handle *handle;

	r = target_open(&target, call, app, labels);
	if (r == 0)
		r = target_step(&target, KIND_COUNTER, (struct key){ name, strlen(name) }, VERB_ADD, (union cell){});
	if (r == 0)
		r = handle_get(call, target.change, &handle);
	if (r == 0)
		write_count(call_result(call), nullptr, handle->number);
	target_close(&target);
	return r;
}

static int add_pair(struct call *call, struct change *change, size_t at)
{
	const struct handles *handles = call->peer->handles;
	uint64_t number = 0;
	union cell amount = {};
	int r = param_count(call, json_array_get(call->params, at), nullptr, "a handle", &number);

	if (r == 0)
		r = param_count(call, json_array_get(call->params, at + 1), nullptr, "an amount", &amount.counter);
	if (r < 0)
		return r;
	if (!handles || number >= handles->by_number.count)
		return call_fail(call, RPC_INVALID_PARAMS, "handle %" PRIu64 " was not given to this connection",
		                 number);

	const struct handle *handle = handles->by_number.items[number];
	bool running = call->process && call->process->entry.id == handle->key.process;

	return change_part(change, (struct part){ handle->key.part.series, running ? handle->key.part.share : nullptr },
	                   VERB_ADD, amount);
}

int method_counter_add(struct call *call, uint64_t)
{
	struct change *change = &call->peer->peers->change;
	size_t count = json_array_size(call->params);
	int r = 0;

	if (!json_is_array(call->params) || count % 2)
		return call_fail(call, RPC_INVALID_PARAMS, "params must be an array of handle, amount, handle, amount");
	if (count / 2 > REQUEST_ITEMS_MAX)
		return fail_too_many_items(call);
	for (size_t at = 0; at < count && r == 0; at += 2)
		r = add_pair(call, change, at);
	if (r == 0)
		r = manager_apply(call->manager, change, call->id);
	change_end(change);
	return r;
}
