#include "client/lib/names.h"

#include <errno.h>
#include <sys/mman.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "client/lib/memory.h"

#define INDEX_SIZE_MIN 256

/* Open addressing, at most half full. A key is here in sorted form, and in each other order of labels that the program
 * has used, so that a repeated get neither checks nor sorts. */
struct index {
	size_t mask;
	struct entry *entries[];
};

/* Handles, from 1. */
struct numbering {
	struct statd_slots *entries;
	uint32_t last;
};

static struct index *by_key;
static size_t key_count;
static struct numbering spans = { .entries = &table_empty }, others = { .entries = &table_empty };
static uint32_t heartbeat_count;
static struct entry *resources;

/* Returns the end of the copy, past its NUL, or NULL if `text` is longer than `size_max`. */
static inline char *spell_text(char *to, const char *text, size_t size_max)
{
	for (size_t i = 0; i <= size_max; i++) {
		to[i] = text[i];
		if (!text[i])
			return to + i + 1;
	}
	return nullptr;
}

/* Lays a request out as a key, but with its labels in the order given. Returns the size, or a negative errno. */
static inline int spell(const struct request *request, char buffer[KEY_BYTES_MAX])
{
	const char *const *labels = request->labels;

	if (!request->name)
		return -EINVAL;

	char *end = spell_text(buffer, request->name, NAME_BYTES_MAX);

	if (end)
		*end++ = (char)request->kind;
	for (size_t count = 0; end && labels && labels[0]; count++, labels += 2) {
		if (count == LABELS_MAX)
			return -E2BIG;
		if (!labels[1])
			return -EINVAL;
		end = spell_text(end, labels[0], LABEL_BYTES_MAX);
		if (end)
			end = spell_text(end, labels[1], LABEL_BYTES_MAX);
	}
	return end ? (int)(end - buffer) : -ENAMETOOLONG;
}

static inline struct entry *index_find(struct key key)
{
	const struct index *index = __atomic_load_n(&by_key, __ATOMIC_ACQUIRE);
	uint64_t hash = XXH3_64bits(key.bytes, key.size);

	if (!index)
		return nullptr;
	for (size_t mask = index->mask, at = hash;; at++) {
		const struct entry *entry = __atomic_load_n(&index->entries[at & mask], __ATOMIC_ACQUIRE);

		if (!entry)
			return nullptr;
		if (entry->hash == hash && entry->key_size == key.size && memcmp(entry->key, key.bytes, key.size) == 0)
			return entry->meaning;
	}
}

struct entry *names_find(const struct request *request)
{
	char buffer[KEY_BYTES_MAX];
	int size = spell(request, buffer);

	return size < 0 ? nullptr : index_find((struct key){ buffer, (size_t)size });
}

static void index_insert(struct index *index, struct entry *entry)
{
	size_t at = entry->hash;

	while (index->entries[at & index->mask])
		at++;
	__atomic_store_n(&index->entries[at & index->mask], entry, __ATOMIC_RELEASE);
}

static size_t index_size(size_t count)
{
	return sizeof(struct index) + count * sizeof(struct entry *);
}

static int index_reserve(void)
{
	struct index *old = by_key;
	size_t count = old ? old->mask + 1 : 0, larger_count = greatest(2 * count, INDEX_SIZE_MIN);

	if (key_count < count / 2)
		return 0;

	struct index *larger = pages_new(index_size(larger_count), FORK_KEEPS);

	if (!larger)
		return -ENOMEM;
	larger->mask = larger_count - 1;
	for (size_t i = 0; i < count; i++)
		if (old->entries[i])
			index_insert(larger, old->entries[i]);
	__atomic_store_n(&by_key, larger, __ATOMIC_RELEASE);
	/* It stays mapped for readers that are still in it. They find it empty, and ask again under the lock. */
	if (old)
		madvise(old, index_size(count), MADV_DONTNEED);
	return 0;
}

static struct numbering *numbering_of(enum kind kind)
{
	return kind == KIND_SPAN ? &spans : &others;
}

static int entry_number(struct entry *entry)
{
	struct numbering *numbering = numbering_of(entry->kind);
	int r = table_reserve(&numbering->entries, numbering->last + 1, FORK_KEEPS);

	if (r < 0)
		return r;
	entry->id = numbering->last + 1;
	numbering->entries->slots[entry->id] = entry;
	__atomic_store_n(&numbering->last, entry->id, __ATOMIC_RELEASE);

	heartbeat_count += entry->kind == KIND_HEARTBEAT;
	if (entry->kind == KIND_RESOURCE) {
		entry->older_resource = resources;
		__atomic_store_n(&resources, entry, __ATOMIC_RELEASE);
	}
	return 0;
}

/* Adds a spelling of `meaning`, or with NULL a new thing with a handle of its own. */
static struct entry *entry_add(struct key key, struct entry *meaning)
{
	struct entry *entry = index_reserve() < 0 ? nullptr : arena_take(sizeof(*entry) + key.size);

	if (!entry)
		return nullptr;
	entry->meaning = meaning ? meaning : entry;
	entry->hash = XXH3_64bits(key.bytes, key.size);
	entry->kind = (uint8_t)key_kind(key);
	entry->key_size = (uint16_t)key.size;
	memcpy(entry->key, key.bytes, key.size);
	if (!meaning && entry_number(entry) < 0)
		return nullptr;
	key_count++;
	index_insert(by_key, entry);
	return entry;
}

/* Checks a spelling and sorts its labels, in place. */
static int spelling_sort(char *buffer, size_t size)
{
	struct label list[LABELS_MAX], label = {};
	static struct labels labels;
	size_t count = 0;
	int r = name_check(buffer, strlen(buffer));

	while (key_next_label((struct key){ buffer, size }, &label))
		list[count++] = label;
	if (r == 0)
		r = labels_encode(list, count, &labels);
	if (r == 0)
		memcpy(buffer + size - labels.size, labels.bytes, labels.size);
	return r;
}

static bool has_room(enum kind kind)
{
	if (kind == KIND_SPAN)
		return spans.last < SPAN_NAMES_MAX;
	return kind != KIND_HEARTBEAT || heartbeat_count < HEARTBEATS_MAX;
}

int names_enter(const struct request *request, struct entry **ret_entry)
{
	/* The lock guards this and the labels above, which together would fill a small thread's stack. */
	static char buffer[KEY_BYTES_MAX];
	int size = spell(request, buffer);
	int r = size < 0 ? size : spelling_sort(buffer, (size_t)size);

	if (r < 0)
		return r;

	struct key key = { buffer, (size_t)size };
	struct entry *entry = index_find(key);

	if (!entry && !has_room(request->kind))
		return -ENOSPC;
	if (!entry)
		entry = entry_add(key, nullptr);
	if (!entry)
		return -ENOMEM;

	/* Without memory for the program's own spelling, its next get is only slower. */
	if (spell(request, buffer) == size && !index_find(key))
		entry_add(key, entry);
	*ret_entry = entry;
	return 0;
}

struct entry *names_entry(enum kind kind, uint32_t id)
{
	struct entry *entry = table_get(numbering_of(kind)->entries, id);

	return entry && entry->kind == kind ? entry : nullptr;
}

uint32_t names_span_count(void)
{
	return spans.last;
}

struct entry *names_resources(void)
{
	return resources;
}
