/* Reads what the daemon sent. A path is members joined by dots, such as "memory.rss.peak"; "" is the row itself. */
#pragma once

#include <jansson.h>
#include <string.h>

#include "proto/base.h"

/* NULL if it is absent or null. */
static inline json_t *field(json_t *row, const char *path)
{
	while (row && *path) {
		size_t length = (size_t)(strchrnul(path, '.') - path);

		row = json_object_getn(row, path, length);
		path += length + (path[length] == '.');
	}
	return json_is_null(row) ? nullptr : row;
}

/* 0 if there is none. */
static inline json_int_t field_integer(json_t *row, const char *path)
{
	return json_integer_value(field(row, path));
}

/* "" if there is none. */
static inline const char *field_text(json_t *row, const char *path)
{
	const char *text = json_string_value(field(row, path));

	return text ? text : "";
}

static inline bool field_is(json_t *row, const char *path, const char *text)
{
	return strcmp(field_text(row, path), text) == 0;
}

/* An object as a map from numbers. */
static inline json_t *numbered_get(json_t *map, json_int_t number)
{
	return json_object_getn(map, (const char *)&number, sizeof(number));
}

static inline void numbered_set(json_t *map, json_int_t number, json_t *value)
{
	json_object_setn_nocheck(map, (const char *)&number, sizeof(number), value);
}
