/* The rows of processes, watches, findings and heartbeats. They share a table: a row's key is its roster's number and
 * its id. */
#include <errno.h>

#include "daemon/model/finding.h"
#include "daemon/model/watch.h"
#include "daemon/store/codec.h"
#include "daemon/store/database.h"

#define ID_BITS 56

/* Processes come first, since watches and heartbeats refer to them. */
static const struct {
	size_t roster;
	const struct codec *codec;
} tables[] = {
	{ offsetof(struct model, processes), &process_codec },
	{ offsetof(struct model, watches), &watch_codec },
	{ offsetof(struct model, findings), &finding_codec },
	{ offsetof(struct model, heartbeats), &heartbeat_codec },
};

static json_t *watch_encode(const struct entry *entry)
{
	const struct watch *watch = CONTAINER_OF(entry, struct watch, entry);
	const struct watch_tensor *tensor = &watch->tensor;
	const struct judge *judge = &watch->judge;

	return json_pack("{sIsssssIsIsssbsbsb s[bbbII]}", "process",
	                 AS_JSON(watch->process ? watch->process->entry.id : 0), "app", watch->app->name, "name",
	                 watch->name, "address", AS_JSON(tensor->address), "size", AS_JSON(tensor->size), "dtype",
	                 tensor->dtype, "has_address", tensor->has_address, "frozen", tensor->frozen, "allow_inf",
	                 tensor->allow_inf, "judge", judge->started, judge->hashed, judge->nonfinite,
	                 AS_JSON(judge->hash), AS_JSON(judge->infinities));
}

static int watch_decode(struct user *user, uint64_t id, json_t *json)
{
	struct watch_tensor tensor = {};
	const char *app, *name, *dtype;
	int has_address, frozen, allow_inf, started, hashed, nonfinite;
	uint64_t process_id, hash, infinities;

	if (json_unpack(json, "{sIsssssIsIsssbsbsb s[bbbII]}", "process", &process_id, "app", &app, "name", &name,
	                "address", &tensor.address, "size", &tensor.size, "dtype", &dtype, "has_address", &has_address,
	                "frozen", &frozen, "allow_inf", &allow_inf, "judge", &started, &hashed, &nonfinite, &hash,
	                &infinities) < 0 ||
	    name_check(app, strlen(app)) < 0 || strlen(dtype) >= sizeof(tensor.dtype))
		return -EBADMSG;

	struct process *process = process_running(user->model, process_id);
	struct watch *watch;
	int r = process_id && !process ? -EBADMSG : watch_new(user, process, app, name, &watch);

	if (r < 0)
		return r;
	memcpy(tensor.dtype, dtype, strlen(dtype));
	tensor.has_address = has_address;
	tensor.frozen = frozen;
	tensor.allow_inf = allow_inf;
	watch->tensor = tensor;
	watch->judge = (struct judge){ frozen, allow_inf, started, hashed, nonfinite, hash, infinities };
	watch->entry.id = id;
	r = watch_enter(watch);
	if (r < 0)
		watch_free(watch);
	return r;
}

const struct codec watch_codec = { watch_encode, watch_decode };

static const char *const finding_keys[FINDING_TEXTS] = { "kind", "app", "name", "op", "message", "details" };

static json_t *finding_encode(const struct entry *entry)
{
	const struct finding *finding = CONTAINER_OF(entry, struct finding, entry);
	json_t *json = json_pack("{sIsIsIsIsi}", "revision", AS_JSON(finding->revision), "at", AS_JSON(finding->at),
	                         "resolved_at", AS_JSON(finding->resolved_at), "process", AS_JSON(finding->process),
	                         "pid", finding->pid);

	for (size_t i = 0; i < FINDING_TEXTS; i++) {
		if (finding->texts[i] &&
		    json_object_set_new(json, finding_keys[i], json_string(finding->texts[i])) < 0) {
			json_decref(json);
			return nullptr;
		}
	}
	return json;
}

static int finding_decode(struct user *user, uint64_t id, json_t *json)
{
	struct finding *finding = calloc(1, sizeof(*finding));

	if (!finding)
		return -ENOMEM;
	if (json_unpack(json, "{sIsIsIsIsi}", "revision", &finding->revision, "at", &finding->at, "resolved_at",
	                &finding->resolved_at, "process", &finding->process, "pid", &finding->pid) < 0 ||
	    !json_is_string(json_object_get(json, "kind")) || !json_is_string(json_object_get(json, "message"))) {
		free(finding);
		return -EBADMSG;
	}
	for (size_t i = 0; i < FINDING_TEXTS; i++) {
		const char *text = json_string_value(json_object_get(json, finding_keys[i]));

		finding->texts[i] = text ? strdup(text) : nullptr;
	}
	finding->entry = (struct entry){ .id = id, .user = user };
	finding->announced = true;
	return finding_enter(finding);
}

const struct codec finding_codec = { finding_encode, finding_decode };

static int entry_save(struct store *store, uint64_t table, const struct entry *entry)
{
	uint64_t key = table << ID_BITS | entry->id;

	if (entry->removed)
		return query_finish(query_start(store, SQL_ENTRY_DELETE, "i", key));

	json_t *json = tables[table].codec->encode(entry);
	AUTO(drop_memory) char *text = json_dumps(json, JSON_COMPACT);

	json_decref(json);
	if (!text)
		return -ENOMEM;
	return query_finish(query_start(store, SQL_ENTRY_PUT, "iit", key, (uint64_t)entry->user->uid, text));
}

int entries_save(struct store *store)
{
	const struct model *model = store->model;
	int r = query_finish(query_start(store, SQL_NUMBERS_PUT, "iiiii", model->processes.last_id,
	                                 model->watches.last_id, model->findings.last_id, model->last_source,
	                                 model->revision));

	for (size_t table = 0; table < LENGTH(tables); table++) {
		const struct roster *roster = (const void *)((const char *)model + tables[table].roster);

		for (const struct entry *entry = roster->dirty; entry && r == 0; entry = entry->next_dirty)
			r = entry_save(store, table, entry);
	}
	return r;
}

static int numbers_load(struct store *store)
{
	AUTO(query_end) struct query query = query_start(store, SQL_NUMBERS_GET, "");
	struct model *model = store->model;
	uint64_t *numbers[] = { &model->processes.last_id, &model->watches.last_id, &model->findings.last_id,
		                &model->last_source, &model->revision };
	int r = query_next(&query);

	for (size_t i = 0; r > 0 && i < LENGTH(numbers); i++)
		*numbers[i] = query_number(&query, (int)i);
	return r < 0 ? r : 0;
}

static int entry_load(struct store *store, const struct query *query)
{
	uint64_t key = query_number(query, 0), table = key >> ID_BITS;
	struct user *user = user_get(store->model, (uid_t)query_number(query, 1));

	if (!user)
		return -ENOMEM;

	json_t *json = json_loads(query_text(query, 2), 0, nullptr);
	int r = json && table < LENGTH(tables) ? tables[table].codec->decode(user, key - (table << ID_BITS), json)
	                                       : -EBADMSG;

	json_decref(json);
	return r == -EBADMSG ? database_damaged(store, "a process, watch, finding or heartbeat is garbled") : r;
}

int entries_load(struct store *store)
{
	AUTO(query_end) struct query query = query_start(store, SQL_ENTRY_ALL, "");
	int r = numbers_load(store);

	while (r == 0 && (r = query_next(&query)) > 0)
		r = entry_load(store, &query);
	return r;
}
