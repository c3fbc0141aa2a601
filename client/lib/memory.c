#include "client/lib/memory.h"

#include <errno.h>
#include <sys/mman.h>

#define CHUNK_SIZE (64 * KIB)
#define TABLE_SIZE_MIN (4 * KIB)
#define HUGE_PAGE_SIZE (2 * MIB)

struct chunk {
	size_t used;
	max_align_t units[];
};

static struct chunk *chunk;

struct statd_slots table_empty;

void *pages_new(size_t size, enum at_fork at_fork)
{
	void *pages = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (pages == MAP_FAILED)
		return nullptr;
	if (at_fork == FORK_WIPES && madvise(pages, size, MADV_WIPEONFORK) < 0 && errno != EINVAL) {
		munmap(pages, size);
		return nullptr;
	}
	if (size >= HUGE_PAGE_SIZE)
		madvise(pages, size, MADV_NOHUGEPAGE);
	return pages;
}

void *arena_take(size_t size)
{
	size_t units = (size + sizeof(max_align_t) - 1) / sizeof(max_align_t);

	if (!chunk || chunk->used + units > (CHUNK_SIZE - sizeof(*chunk)) / sizeof(max_align_t)) {
		struct chunk *fresh = pages_new(CHUNK_SIZE, FORK_KEEPS);

		if (!fresh)
			return nullptr;
		chunk = fresh;
	}
	return &chunk->units[__atomic_fetch_add(&chunk->used, units, __ATOMIC_ACQUIRE)];
}

static size_t table_size(size_t count)
{
	return sizeof(struct statd_slots) + count * sizeof(void *);
}

int table_reserve(struct statd_slots **table, uint32_t index, enum at_fork at_fork)
{
	struct statd_slots *old = *table;
	size_t size = TABLE_SIZE_MIN;

	if (index < old->count)
		return 0;
	while (size <= table_size(index))
		size *= 2;

	struct statd_slots *larger = pages_new(size, at_fork);

	if (!larger)
		return -ENOMEM;
	*larger = *old;
	larger->count = (uint32_t)((size - table_size(0)) / sizeof(void *));
	for (uint32_t i = 0; i < old->count; i++)
		if (old->slots[i])
			larger->slots[i] = old->slots[i];
	__atomic_store_n(table, larger, __ATOMIC_RELEASE);
	if (old != &table_empty)
		munmap(old, table_size(old->count));
	return 0;
}
