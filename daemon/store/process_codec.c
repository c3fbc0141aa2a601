/* The checkpoint of a process that runs, or that is not yet folded, and of its heartbeats. */
#include <errno.h>

#include "daemon/model/model.h"
#include "daemon/model/process.h"
#include "daemon/store/codec.h"
#include "proto/text.h"

enum field_type {
	FIELD_U64,
	FIELD_INT,
	FIELD_BOOL,
	FIELD_DOUBLE,
};

struct field {
	const char *name;
	size_t offset;
	enum field_type type;
};

/* clang-format off */
#define TYPE_OF(value) \
	_Generic(value, uint64_t: FIELD_U64, int: FIELD_INT, unsigned: FIELD_INT, bool: FIELD_BOOL, double: FIELD_DOUBLE)
#define FIELD(type, member) { #member, offsetof(struct type, member), TYPE_OF(((struct type *)0)->member) }
/* clang-format on */

/* These names, and the numbers of the states, are part of the store's format. */
static const struct field process_fields[] = {
	FIELD(process, pid),
	FIELD(process, ppid),
	FIELD(process, container_pid),
	FIELD(process, boot),
	FIELD(process, start_ticks),
	FIELD(process, app_chosen),
	FIELD(process, tree),
	FIELD(process, tree_app),
	FIELD(process, hidden),
	FIELD(process, state),
	FIELD(process, started_at),
	FIELD(process, notable),
	FIELD(process, stepped),
	FIELD(process, step),
	FIELD(process, growth.quick.reported),
	FIELD(process, growth.slow.reported),
	{},
};
static const struct field source_fields[] = {
	FIELD(source, id), FIELD(source, retired), FIELD(source, findings_read), FIELD(source, updates_lost), {},
};
static const struct field heartbeat_fields[] = {
	FIELD(heartbeat, state),
	FIELD(heartbeat, timeout),
	FIELD(heartbeat, heard_at),
	FIELD(heartbeat, tid),
	FIELD(heartbeat, finding),
	FIELD(heartbeat, pulse),
	{},
};
static const struct field figures_fields[] = {
	FIELD(figures, now), FIELD(figures, peak), FIELD(figures, samples), FIELD(figures, sum), {},
};
static const struct field level_fields[] = { FIELD(level, state), FIELD(level, sampled_at), {} };
static const struct field history_fields[] = {
	FIELD(history, began),
	FIELD(history, started_at),
	FIELD(history, interval),
	{},
};

/* jansson's setters take a NULL container or value, and free the other. This keeps their failure for the end. */
static json_t *with(json_t *object, const char *name, json_t *value)
{
	int r = name ? json_object_set_new(object, name, value) : json_array_append_new(object, value);

	if (r < 0)
		json_decref(object);
	return r < 0 ? nullptr : object;
}

static json_t *with_fields(json_t *object, const void *from, const struct field *fields)
{
	for (const struct field *field = fields; field->name; field++) {
		const void *at = (const char *)from + field->offset;

		if (field->type == FIELD_DOUBLE)
			object = with(object, field->name, json_real(*(const double *)at));
		else if (field->type == FIELD_BOOL)
			object = with(object, field->name, json_boolean(*(const bool *)at));
		else
			object = with(object, field->name,
			              json_integer(field->type == FIELD_INT ? *(const int *)at : *(const int64_t *)at));
	}
	return object;
}

static void read_fields(json_t *object, void *to, const struct field *fields)
{
	for (const struct field *field = fields; field->name; field++) {
		const json_t *value = json_object_get(object, field->name);
		void *at = (char *)to + field->offset;

		if (field->type == FIELD_DOUBLE)
			*(double *)at = json_number_value(value);
		else if (field->type == FIELD_BOOL)
			*(bool *)at = json_is_true(value);
		else if (field->type == FIELD_INT)
			*(int *)at = (int)json_integer_value(value);
		else
			*(int64_t *)at = json_integer_value(value);
	}
}

static json_t *level_encode(const struct memory *memory, enum level_kind kind)
{
	const struct level *level = &memory->levels[kind];
	json_t *groups = json_object(), *points = json_array();

	for (const struct memory_group *group = level->groups; group; group = group->next)
		groups = with(groups, group->name,
		              with_fields(json_pack("{si}", "origin", group->origin), &group->figures, figures_fields));
	for (size_t i = 0; i < memory->history.count && level->figures.samples; i++)
		points = with(points, nullptr, json_integer(AS_JSON(memory->history.points[kind][i])));
	return with_fields(with_fields(json_pack("{soso}", "groups", groups, "history", points), level, level_fields),
	                   &level->figures, figures_fields);
}

static json_t *process_encode(const struct entry *entry)
{
	const struct process *process = CONTAINER_OF(entry, struct process, entry);
	json_t *sources = json_array();
	json_t *memory = with_fields(json_object(), &process->memory.history, history_fields);

	for (const struct source *source = process->sources; source; source = source->next)
		sources = with(sources, nullptr,
		               with_fields(json_pack("{sssI}", "app", source->app->name, "segment",
		                                     AS_JSON(source->segment_id)),
		                           source, source_fields));
	for (enum level_kind kind = 0; kind < LEVELS; kind++)
		memory = with(memory, level_names[kind], level_encode(&process->memory, kind));
	return with_fields(json_pack("{ssssss?soso}", "app", process->app->name, "name", process->name, "cgroup",
	                             process->cgroup, "sources", sources, "memory", memory),
	                   process, process_fields);
}

static const char *name_in(json_t *object, const char *key)
{
	const json_t *name = json_object_get(object, key);

	return name_check(json_string_value(name), json_string_length(name)) == 0 ? json_string_value(name) : nullptr;
}

static uint64_t number_in(json_t *object, const char *key)
{
	return (uint64_t)json_integer_value(json_object_get(object, key));
}

static int level_decode(struct process *process, enum level_kind kind, json_t *json)
{
	struct history *history = &process->memory.history;
	struct level *level = &process->memory.levels[kind];
	json_t *points = json_object_get(json, "history"), *value;
	const char *name;

	read_fields(json, level, level_fields);
	read_fields(json, &level->figures, figures_fields);
	if (level->state >= LEVEL_STATES || json_array_size(points) > HISTORY_POINTS)
		return -EBADMSG;
	history->count = greatest(history->count, json_array_size(points));
	for (size_t i = 0; i < json_array_size(points); i++)
		history->points[kind][i] = (uint64_t)json_integer_value(json_array_get(points, i));
	json_object_foreach(json_object_get(json, "groups"), name, value) {
		struct memory_group *group =
			level_group(level, process->entry.user, name, (unsigned)number_in(value, "origin"));

		if (!group)
			return -ENOMEM;
		read_fields(value, &group->figures, figures_fields);
	}
	return 0;
}

static int source_decode(struct process *process, json_t *json)
{
	struct source *source;
	int r = name_in(json, "app") ? source_get(process, name_in(json, "app"), number_in(json, "segment"), &source)
	                             : -EBADMSG;

	if (r == 0)
		read_fields(json, source, source_fields);
	return r;
}

static int parts_decode(struct process *process, json_t *json)
{
	json_t *memory = json_object_get(json, "memory"), *sources = json_object_get(json, "sources");

	read_fields(json, process, process_fields);
	read_fields(memory, &process->memory.history, history_fields);

	int r = process->state < PROCESS_STATES && process->memory.history.interval ? 0 : -EBADMSG;

	for (enum level_kind kind = 0; kind < LEVELS && r == 0; kind++)
		r = level_decode(process, kind, json_object_get(memory, level_names[kind]));
	for (size_t i = 0; i < json_array_size(sources) && r == 0; i++)
		r = source_decode(process, json_array_get(sources, i));
	return r;
}

static int process_decode(struct user *user, uint64_t id, json_t *json)
{
	const char *name = json_string_value(json_object_get(json, "name"));
	const char *cgroup = json_string_value(json_object_get(json, "cgroup"));
	struct process *process;
	int r = name && name_in(json, "app") ? process_new(user, id, name_in(json, "app"), &process) : -EBADMSG;

	if (r < 0)
		return r;
	text_copy(process->name, sizeof(process->name), name, SIZE_MAX);
	process->cgroup = cgroup ? strdup(cgroup) : nullptr;
	r = parts_decode(process, json);
	if (r < 0)
		process_remove(process);
	return r;
}

const struct codec process_codec = { process_encode, process_decode };

static json_t *heartbeat_encode(const struct entry *entry)
{
	const struct heartbeat *heartbeat = CONTAINER_OF(entry, struct heartbeat, entry);

	return with_fields(json_pack("{sIsssI}", "process", AS_JSON(heartbeat->process->entry.id), "name",
	                             heartbeat->name, "segment",
	                             AS_JSON(heartbeat->source ? heartbeat->source->segment_id : 0)),
	                   heartbeat, heartbeat_fields);
}

static int heartbeat_decode(struct user *user, uint64_t id, json_t *json)
{
	struct process *process = process_running(user->model, number_in(json, "process"));
	struct heartbeat *heartbeat;
	int r = process && name_in(json, "name") && number_in(json, "state") < HEARTBEAT_STATES
	                ? heartbeat_get(process, name_in(json, "name"), &heartbeat)
	                : -EBADMSG;

	if (r != 0)
		return r;
	read_fields(json, heartbeat, heartbeat_fields);
	heartbeat->source = number_in(json, "segment") ? source_find(process, number_in(json, "segment")) : nullptr;
	/* They come in order. */
	heartbeat->entry.id = user->model->heartbeats.last_id = id;
	return 0;
}

const struct codec heartbeat_codec = { heartbeat_encode, heartbeat_decode };
