#include "daemon/model/roster.h"

#include <utlist.h>

/* How many entries have an id of at most this. */
static size_t roster_rank(const struct roster *roster, uint64_t id)
{
	size_t low = 0, high = roster->entries.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		const struct entry *entry = roster->entries.items[middle];

		if (entry->id <= id)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

int roster_add(struct roster *roster, struct entry *entry)
{
	if (!entry->id)
		entry->id = ++roster->last_id;

	int r = list_insert(&roster->entries, roster_rank(roster, entry->id), entry);

	if (r < 0)
		return r;
	entry->removed = false;
	roster_touch(roster, entry);
	return 0;
}

void roster_touch(struct roster *roster, struct entry *entry)
{
	if (!entry->prev_dirty)
		DL_APPEND2(roster->dirty, entry, prev_dirty, next_dirty);
}

void roster_remove(struct roster *roster, struct entry *entry)
{
	list_remove(&roster->entries, roster_rank(roster, entry->id) - 1);
	entry->removed = true;
	roster_touch(roster, entry);
}

void *roster_find(const struct roster *roster, uint64_t id)
{
	struct entry *entry = roster_after(roster, id - 1);

	return entry && entry->id == id ? entry : nullptr;
}

void *roster_after(const struct roster *roster, uint64_t id)
{
	size_t rank = roster_rank(roster, id);

	return rank < roster->entries.count ? roster->entries.items[rank] : nullptr;
}

void *roster_pop_dirty(struct roster *roster)
{
	struct entry *entry = roster->dirty;

	if (entry) {
		DL_DELETE2(roster->dirty, entry, prev_dirty, next_dirty);
		entry->prev_dirty = entry->next_dirty = nullptr;
	}
	return entry;
}
