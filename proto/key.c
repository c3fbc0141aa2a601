#include "proto/key.h"

#include <errno.h>

#include "proto/text.h"

const char *kind_name(enum kind kind)
{
	static const char *const names[] = {
		[KIND_COUNTER] = "counter",
		[KIND_GAUGE] = "gauge",
		[KIND_TIMER] = "timer",
		[KIND_RESOURCE] = "resource",
	};

	return names[kind];
}

static int text_check(const char *text, size_t size, size_t size_min, size_t size_max)
{
	if (size < size_min)
		return -EINVAL;
	if (size > size_max)
		return -ENAMETOOLONG;
	return text_valid(text, size) ? 0 : -EILSEQ;
}

int name_check(const char *name, size_t size)
{
	return text_check(name, size, 1, NAME_BYTES_MAX);
}

static int labels_append(struct labels *labels, const char *text, size_t size_min)
{
	size_t size = strlen(text);
	int r = text_check(text, size, size_min, LABEL_BYTES_MAX);

	if (r < 0)
		return r;
	memcpy(labels->bytes + labels->size, text, size + 1);
	labels->size += size + 1;
	return 0;
}

static int label_compare(const void *a, const void *b)
{
	return strcmp(((const struct label *)a)->name, ((const struct label *)b)->name);
}

int labels_encode(struct label *list, size_t count, struct labels *ret_labels)
{
	int r = 0;

	if (count > LABELS_MAX)
		return -E2BIG;
	if (count > 1)
		qsort(list, count, sizeof(*list), label_compare);

	ret_labels->size = 0;
	for (size_t i = 0; i < count && r == 0; i++) {
		if (i > 0 && label_compare(&list[i - 1], &list[i]) == 0)
			return -EEXIST;
		r = labels_append(ret_labels, list[i].name, 1);
		if (r == 0)
			r = labels_append(ret_labels, list[i].value, 0);
	}
	return r;
}

/* Returns the end of the string at `at`, past its NUL, or NULL if it is no valid one. */
static const char *skip_text(const char *at, const char *end, size_t size_min, size_t size_max)
{
	const char *nul = at ? memchr(at, '\0', (size_t)(end - at)) : nullptr;

	return nul && text_check(at, (size_t)(nul - at), size_min, size_max) == 0 ? nul + 1 : nullptr;
}

bool key_valid(struct key key)
{
	const char *end = key.bytes + key.size, *before = "";
	const char *at = skip_text(key.bytes, end, 1, NAME_BYTES_MAX);

	if (!at || at == end || *at < KIND_COUNTER || *at > KIND_RESOURCE)
		return false;
	at++;
	for (size_t count = 0; at < end; count++) {
		const char *name = at;

		at = skip_text(skip_text(at, end, 1, LABEL_BYTES_MAX), end, 0, LABEL_BYTES_MAX);
		if (!at || count == LABELS_MAX || strcmp(before, name) >= 0)
			return false;
		before = name;
	}
	return true;
}

char *key_describe(char *to, size_t capacity, struct key key)
{
	struct text text = { to, 0, capacity };
	struct label label = {};

	text_add(&text, "%s", key.bytes);
	for (const char *separator = "{"; key_next_label(key, &label); separator = ",")
		text_add(&text, "%s%s=%s", separator, label.name, label.value);
	if (label.name)
		text_add(&text, "}");
	return to;
}
