#include "daemon/rpc/params.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <pwd.h>
#include <stdio.h>
#include <strings.h>

#include "proto/text.h"

static int fail_field(struct call *call, enum rpc_code code, const char *within, const char *name, const char *problem)
{
	return call_fail(call, code, "%.230s%s%.230s %s", within ? within : "", within && *name ? "." : "", name,
	                 problem);
}

static int fail_type(struct call *call, const json_t *value, const char *within, const char *name, const char *wanted)
{
	static const char *const types[] = {
		[JSON_OBJECT] = "an object", [JSON_ARRAY] = "an array", [JSON_STRING] = "a string",
		[JSON_INTEGER] = "a number", [JSON_REAL] = "a number",  [JSON_TRUE] = "true",
		[JSON_FALSE] = "false",      [JSON_NULL] = "null",
	};
	char problem[96];

	snprintf(problem, sizeof(problem), "must be %s, not %s", wanted, types[json_typeof(value)]);
	return fail_field(call, RPC_INVALID_PARAMS, within, name, problem);
}

int fail_too_many_items(struct call *call)
{
	return call_fail(call, RPC_LIMIT, "past the limit of %d items in one message", REQUEST_ITEMS_MAX);
}

int fail_no_watch(struct call *call, const char *name)
{
	return call_fail(call, RPC_NOT_FOUND, "there is no watch '%s'", name);
}

int fail_no_process(struct call *call, pid_t pid, const char *which)
{
	return call_fail(call, RPC_NOT_FOUND, "there is no %sprocess %d%s", which, pid,
	                 call->reach.everyone ? "" : " of yours");
}

int param_name(struct call *call, const char *within, const char *name, size_t size)
{
	if (!size)
		return call_fail(call, RPC_INVALID_PARAMS, "%s: a name must not be empty", within);
	if (size > NAME_BYTES_MAX)
		return call_fail(call, RPC_LIMIT, "%s: the name '%.40s...' is past the limit of %d bytes", within, name,
		                 NAME_BYTES_MAX);
	return 0;
}

int param_count_slowly(struct call *call, const json_t *value, const char *within, const char *name,
                       uint64_t *ret_count)
{
	double number = json_number_value(value);

	if (!json_is_number(value))
		return fail_type(call, value, within, name, "a whole number");
	if (number < 0)
		return fail_field(call, RPC_INVALID_PARAMS, within, name, "must not be negative");
	if (number >= 0x1p63)
		return fail_field(call, RPC_INVALID_PARAMS, within, name, "must be below 2^63");
	if (number != (double)(uint64_t)number)
		return fail_field(call, RPC_INVALID_PARAMS, within, name, "must be a whole number");
	*ret_count = (uint64_t)number;
	return 0;
}

int param_real(struct call *call, const json_t *value, const char *within, const char *name, double *ret_real)
{
	static const struct {
		const char *word;
		double value;
	} words[] = { { "NaN", NAN },        { "+Inf", INFINITY },     { "Inf", INFINITY },
		      { "-Inf", -INFINITY }, { "Infinity", INFINITY }, { "-Infinity", -INFINITY } };

	if (json_is_number(value)) {
		*ret_real = json_number_value(value);
		return 0;
	}
	for (size_t i = 0; json_is_string(value) && i < LENGTH(words); i++) {
		if (strcasecmp(json_string_value(value), words[i].word) == 0) {
			*ret_real = words[i].value;
			return 0;
		}
	}
	return fail_type(call, value, within, name, "a number");
}

static int read_string(struct call *call, const json_t *value, const char *within, const struct param *param)
{
	if (!json_is_string(value))
		return fail_type(call, value, within, param->name, "a string");
	*(const char **)param->to = json_string_value(value);
	if (param->type == PARAM_NAME)
		return param_name(call, param->name, json_string_value(value), json_string_length(value));
	if (json_string_length(value) > MESSAGE_BYTES_MAX)
		return call_fail(call, RPC_LIMIT, "%s is past the limit of %d bytes", param->name, MESSAGE_BYTES_MAX);
	return 0;
}

static int read_pid(struct call *call, const json_t *value, const char *within, const struct param *param)
{
	uint64_t pid = 0;
	int r = param_count(call, value, within, param->name, &pid);

	if (r == 0 && (!pid || pid > INT32_MAX))
		return fail_field(call, RPC_INVALID_PARAMS, within, param->name, "must be from 1 to 2147483647");
	*(pid_t *)param->to = (pid_t)pid;
	return r;
}

static int read_param(struct call *call, json_t *value, const char *within, const struct param *param)
{
	switch (param->type) {
	case PARAM_NAME:
	case PARAM_TEXT:
		return read_string(call, value, within, param);
	case PARAM_COUNT:
		return param_count(call, value, within, param->name, param->to);
	case PARAM_PID:
		return read_pid(call, value, within, param);
	case PARAM_FLAG:
		*(bool *)param->to = json_is_true(value);
		return json_is_boolean(value) ? 0 : fail_type(call, value, within, param->name, "true or false");
	default:
		*(json_t **)param->to = value;
		if (param->type == PARAM_OBJECT && !json_is_object(value))
			return fail_type(call, value, within, param->name, "an object");
		if (param->type == PARAM_ARRAY && !json_is_array(value))
			return fail_type(call, value, within, param->name, "an array");
		return 0;
	}
}

static int fail_unknown(struct call *call, const char *within, const char *name, const struct param *params,
                        size_t count)
{
	struct text problem = TEXT_WITH_ROOM(256);

	text_add(&problem, "is unknown; %s", count ? "known are" : "none is needed");
	for (size_t i = 0; i < count; i++)
		text_add(&problem, "%s %s", i ? "," : "", params[i].name);
	return fail_field(call, RPC_INVALID_PARAMS, within, name, problem.bytes);
}

int params_read(struct call *call, json_t *object, const char *within, const struct param *params, size_t count)
{
	uint32_t given = 0;
	const char *name;
	json_t *value;

	if (object && !json_is_object(object) && (within || json_array_size(object)))
		return fail_type(call, object, nullptr, within ? within : "params", "an object");
	json_object_foreach(object, name, value) {
		size_t i = 0;

		while (i < count && strcmp(params[i].name, name) != 0)
			i++;
		if (i == count)
			return fail_unknown(call, within, name, params, count);
		if (json_is_null(value))
			continue;

		int r = read_param(call, value, within, &params[i]);

		if (r < 0)
			return r;
		given |= 1U << i;
	}
	for (size_t i = 0; i < count; i++)
		if (params[i].required && !(given & 1U << i))
			return fail_field(call, RPC_INVALID_PARAMS, within, params[i].name, "is missing");
	return 0;
}

/* A number stands for its digits: 7, 7.0 and "7" are one value. */
static const char *label_text(const json_t *value, char digits[REAL_TEXT_SIZE])
{
	if (json_is_integer(value))
		snprintf(digits, REAL_TEXT_SIZE, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
	else if (json_is_real(value))
		real_format(digits, json_real_value(value));
	return json_is_number(value) ? digits : json_string_value(value);
}

int param_labels(struct call *call, json_t *object, struct labels *ret_labels)
{
	struct label list[LABELS_MAX];
	char digits[LABELS_MAX][REAL_TEXT_SIZE];
	size_t count = 0;
	const char *name;
	json_t *value;

	if (json_object_size(object) > LABELS_MAX)
		return call_fail(call, RPC_LIMIT, "labels: past the limit of %d labels", LABELS_MAX);
	json_object_foreach(object, name, value) {
		list[count] = (struct label){ name, label_text(value, digits[count]) };
		if (!list[count].value)
			return fail_type(call, value, "labels", name, "a string");
		if (strlen(name) > LABEL_BYTES_MAX || strlen(list[count++].value) > LABEL_BYTES_MAX)
			return call_fail(call, RPC_LIMIT, "labels.%.60s is past the limit of %d bytes", name,
			                 LABEL_BYTES_MAX);
	}
	if (labels_encode(list, count, ret_labels) < 0)
		return call_fail(call, RPC_INVALID_PARAMS, "labels: a name must not be empty");
	return 0;
}

int param_choice(struct call *call, const char *name, const char *text, const char *const *choices, size_t count)
{
	for (size_t i = 0; text && i < count; i++)
		if (strcasecmp(text, choices[i]) == 0)
			return (int)i;

	struct text list = TEXT_WITH_ROOM(256);

	for (size_t i = 0; i < count; i++)
		text_add(&list, "%s%s", i ? ", " : "", choices[i]);
	return call_fail(call, RPC_INVALID_PARAMS, "%s must be one of %s%s%.60s", name, list.bytes,
	                 text ? "; not " : "", text ? text : "");
}

static int fail_other_user(struct call *call)
{
	return call_fail(call, RPC_DENIED, "user: that is not allowed for another user's data");
}

/* A directory service can be slow, so only those who may see everything can make the loop wait for it. */
static int look_up_user(struct call *call, const char *name, uint64_t *ret_uid)
{
	const struct user *user = call->manager->model.users;
	struct passwd entry, *found = nullptr;
	char strings[4096];

	while (user && strcmp(user->name, name) != 0)
		user = user->hh.next;
	if (!user && !call->reach.everyone)
		return fail_other_user(call);
	if (!user)
		getpwnam_r(name, &entry, strings, sizeof(strings), &found);
	if (!user && !found)
		return call_fail(call, RPC_INVALID_PARAMS, "user: there is no user '%.60s'", name);
	*ret_uid = user ? user->uid : found->pw_uid;
	return 0;
}

static int find_uid(struct call *call, const json_t *value, uid_t *ret_uid)
{
	const char *name = json_string_value(value);
	char *end = nullptr;
	uint64_t number = name ? strtoumax(name, &end, 10) : 0;
	int r = name ? 0 : param_count(call, value, nullptr, "user", &number);

	if (name && (end == name || *end))
		r = look_up_user(call, name, &number);
	if (r == 0 && number >= UINT32_MAX)
		return call_fail(call, RPC_INVALID_PARAMS, "user: no user has so high a number");
	*ret_uid = (uid_t)number;
	return r;
}

int param_filter(struct call *call, const char *match, const char *app, const json_t *user, struct filter *filter)
{
	static_assert(GLOB_BYTES_MAX >= MESSAGE_BYTES_MAX, "a glob is read as a text");

	int r = user ? find_uid(call, user, &filter->uid) : 0;

	filter->reach = call->reach;
	filter->one_user = user;
	snprintf(filter->match, sizeof(filter->match), "%s", match ? match : "");
	snprintf(filter->app, sizeof(filter->app), "%s", app ? app : "");
	if (r == 0 && match && !*match)
		return call_fail(call, RPC_INVALID_PARAMS, "match must not be empty; '*' matches every name");
	if (r == 0 && user && !call->reach.everyone && filter->uid != call->reach.uid)
		return fail_other_user(call);
	return r;
}
