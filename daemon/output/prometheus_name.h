/* Users' names in Prometheus's terms. What a series is called depends on nothing but the series, and no two series are
 * called the same. docs/prometheus.md has the rules. */
#pragma once

#include "daemon/buffer.h"
#include "proto/key.h"

#define FAMILY_SIZE (2 * NAME_BYTES_MAX + 32)

/* Several names may share a family, but never two kinds. */
struct family {
	size_t size;
	bool renamed; /* it is not just the name with its kind's suffix, so the name must go in a label */
	char text[FAMILY_SIZE];
};

/* For a counter, a gauge or a timer. */
void family_of(struct family *family, const char *name, enum kind kind);

/* Both append to a list of labels, each with a comma after it. */

/* A label of statd's own. Like Prometheus, it takes an empty value for none; so is NULL. */
void put_label(struct buffer *out, const char *name, const char *value);
/* The labels that a user gave a series. */
void put_user_labels(struct buffer *out, struct key key);
