/* A key names a series within its app: "name\0", one byte of kind, then "label\0value\0" for each label in byte
 * order. Equal series have equal keys, and memcmp() sorts keys by name, kind and labels. */
#pragma once

#include <string.h>

#include "proto/base.h"
#include "proto/limits.h"

enum kind {
	KIND_COUNTER = 1,
	KIND_GAUGE,
	KIND_TIMER,
	KIND_RESOURCE,
};

#define LABELS_BYTES_MAX (LABELS_MAX * 2 * (LABEL_BYTES_MAX + 1))
#define KEY_BYTES_MAX (NAME_BYTES_MAX + 2 + LABELS_BYTES_MAX)

/* `bytes` is also the series' name, as a C string. */
struct key {
	const char *bytes;
	size_t size;
};

struct label {
	const char *name, *value;
};

/* The labels' part of a key. */
struct labels {
	size_t size;
	char bytes[LABELS_BYTES_MAX];
};

const char *kind_name(enum kind kind);

/* Returns 0, -EINVAL (empty), -ENAMETOOLONG or -EILSEQ. */
int name_check(const char *name, size_t size);

/* Sorts `list` and encodes it. Returns 0, -E2BIG (too many), -EEXIST (a name twice), or what name_check() would. */
int labels_encode(struct label *list, size_t count, struct labels *ret_labels);

/* `buffer` holds KEY_BYTES_MAX. The name has passed name_check(). */
static inline struct key key_build(char *buffer, enum kind kind, const char *name, size_t name_size,
                                   const struct labels *labels)
{
	memcpy(buffer, name, name_size);
	buffer[name_size] = '\0';
	buffer[name_size + 1] = (char)kind;
	memcpy(buffer + name_size + 2, labels->bytes, labels->size);
	return (struct key){ buffer, name_size + 2 + labels->size };
}

/* Whether bytes from outside are a key that key_build() could have made. */
bool key_valid(struct key key);

static inline enum kind key_kind(struct key key)
{
	return (enum kind)key.bytes[strlen(key.bytes) + 1];
}

static inline int key_compare(struct key a, struct key b)
{
	int order = memcmp(a.bytes, b.bytes, least(a.size, b.size));

	return order ? order : (a.size > b.size) - (a.size < b.size);
}

/* Steps through a key's labels: start with a zeroed `label`, and call until it returns false. */
static inline bool key_next_label(struct key key, struct label *label)
{
	const char *at = label->value ? label->value + strlen(label->value) + 1 : key.bytes + strlen(key.bytes) + 2;

	if (at >= key.bytes + key.size)
		return false;
	*label = (struct label){ at, at + strlen(at) + 1 };
	return true;
}

/* Writes name{label=value,...} for a message, cut to fit. Returns `to`. */
char *key_describe(char *to, size_t capacity, struct key key);
