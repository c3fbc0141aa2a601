/* Reads a method's parameters. Every function here fails with an error that names the field. */
#pragma once

#include "daemon/rpc/call.h"

enum param_type {
	PARAM_NAME,   /* const char *: 1 to NAME_BYTES_MAX bytes */
	PARAM_TEXT,   /* const char *: up to MESSAGE_BYTES_MAX bytes */
	PARAM_COUNT,  /* uint64_t */
	PARAM_PID,    /* pid_t above 0 */
	PARAM_FLAG,   /* bool */
	PARAM_OBJECT, /* json_t *, like the two below */
	PARAM_ARRAY,
	PARAM_ANY,
};

#define REQUIRED true
#define OPTIONAL false

/* What `to` points at is left alone if the member is missing or null. */
struct param {
	const char *name;
	enum param_type type;
	bool required;
	void *to;
};

/* `within` names the object in errors, unless it is NULL. `object` may be NULL. */
int params_read(struct call *call, json_t *object, const char *within, const struct param *params, size_t count);
#define PARAMS(call, list) params_read(call, (call)->params, nullptr, list, LENGTH(list))

/* A field is "within.name", or just the name. */
int param_name(struct call *call, const char *within, const char *name, size_t size);
int param_count_slowly(struct call *call, const json_t *value, const char *within, const char *name,
                       uint64_t *ret_count);

static inline int param_count(struct call *call, const json_t *value, const char *within, const char *name,
                              uint64_t *ret_count)
{
	json_int_t integer = json_is_integer(value) ? json_integer_value(value) : -1;

	if (integer < 0)
		return param_count_slowly(call, value, within, name, ret_count);
	*ret_count = (uint64_t)integer;
	return 0;
}

/* Also "NaN", "+Inf" and "-Inf". */
int param_real(struct call *call, const json_t *value, const char *within, const char *name, double *ret_real);
/* `object` may be NULL. */
int param_labels(struct call *call, json_t *object, struct labels *ret_labels);
/* The position of `text` in the list. */
int param_choice(struct call *call, const char *name, const char *text, const char *const *choices, size_t count);
/* Each of the three may be NULL. */
int param_filter(struct call *call, const char *match, const char *app, const json_t *user, struct filter *filter);

int fail_too_many_items(struct call *call);
int fail_no_watch(struct call *call, const char *name);
/* The answer is the same for another user's process as for none. `which` is "" or such as "tracked ". */
int fail_no_process(struct call *call, pid_t pid, const char *which);
