#include "proto/segment.h"

#include <errno.h>
#include <sys/mman.h>

int segment_map_extend(struct segment_map *map, int fd, int protection)
{
	unsigned extent = segment_extent(map->size);

	if (extent >= SEGMENT_EXTENTS)
		return -EFBIG;

	size_t end = segment_extent_end(extent);
	void *memory = mmap(nullptr, end - map->size, protection, MAP_SHARED, fd, (off_t)map->size);

	if (memory == MAP_FAILED)
		return -errno;
	map->extents[extent] = memory;
	__atomic_store_n(&map->size, end, __ATOMIC_RELEASE);
	return 0;
}

void segment_unmap(struct segment_map *map)
{
	for (unsigned i = 0; i < SEGMENT_EXTENTS && map->extents[i]; i++)
		munmap(map->extents[i], segment_extent_end(i) - segment_extent_start(i));
	*map = (struct segment_map){};
}

void *segment_at(const struct segment_map *map, size_t offset, size_t size)
{
	if (offset < SEGMENT_HEADER_SIZE || offset % SEGMENT_ALIGN ||
	    offset >= __atomic_load_n(&map->size, __ATOMIC_ACQUIRE))
		return nullptr;

	unsigned extent = segment_extent(offset);

	if (size > segment_extent_end(extent) - offset)
		return nullptr;
	return map->extents[extent] + (offset - segment_extent_start(extent));
}

/* A resource is read in two passes, releases first, so that it never seems over-released. */
enum pass {
	PASS_ALL,
	PASS_RELEASES,
};

static int read_octave(const struct octave_record *record, struct timer_cell **timer)
{
	uint64_t octave = record ? count_load(&record->octave) : TIMER_OCTAVES;

	if (octave >= TIMER_OCTAVES)
		return -EBADMSG;

	unsigned first = (unsigned)octave * TIMER_OCTAVE_BUCKETS;
	int r = timer_cover(timer, first, first + TIMER_OCTAVE_BUCKETS);

	for (unsigned i = 0; r == 0 && i < TIMER_OCTAVE_BUCKETS; i++)
		count_update(&(*timer)->buckets[first + i - (*timer)->first], count_load(&record->buckets[i]));
	return r;
}

static int read_timer(const struct timer_head *shared, struct timer_cell **timer)
{
	struct timer_head head = { .seen = pair_load(&shared->seen) };
	int r = timer_cover(timer, 0, 0);

	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	head.min_inverted = count_load(&shared->min_inverted);
	head.second_max = count_load(&shared->second_max);
	head.max = count_load(&shared->max);
	if (r == 0 && head.seen[PAIR_COUNT])
		timer_head_merge(&(*timer)->head, &head);
	return r;
}

static int read_resource(const struct resource_counts *shared, enum pass pass, struct resource_cell **resource)
{
	struct resource_counts counts = {};
	int r = resource_cover(resource);

	if (r < 0)
		return r;
	if (pass == PASS_RELEASES) {
		counts.released = pair_load(&shared->released);
	} else {
		counts.acquired = pair_load(&shared->acquired);
		__atomic_thread_fence(__ATOMIC_ACQUIRE);
		counts.acquire_attempts = count_load(&shared->acquire_attempts);
		counts.release_attempts = count_load(&shared->release_attempts);
	}
	resource_update(&(*resource)->counts, &counts);
	return 0;
}

static int read_cell(const struct cell_record *record, enum kind kind, enum pass pass, union cell *cell)
{
	if (kind == KIND_TIMER)
		return read_timer(&record->timer, &cell->timer);
	if (kind == KIND_RESOURCE)
		return read_resource(&record->resource, pass, &cell->resource);
	if (kind == KIND_GAUGE)
		return cell_merge(kind, cell, (union cell){ .gauge = gauge_load(&record->gauge) });
	count_update(&cell->counter, count_load(&record->counter));
	return 0;
}

static int read_chain(const struct segment_map *map, uint32_t series, enum kind kind, enum pass pass, union cell *cell)
{
	const struct series_record *head = segment_at(map, series, sizeof(*head));

	if (!head || __atomic_load_n(&head->record.type, __ATOMIC_RELAXED) != RECORD_SERIES)
		return -EBADMSG;

	uint32_t offset = __atomic_load_n(&head->newest, __ATOMIC_ACQUIRE);
	int r = offset < __atomic_load_n(&map->size, __ATOMIC_ACQUIRE) ? 0 : -ERANGE;

	for (unsigned length = 0; offset && r == 0; length++) {
		const struct cell_record *record = segment_at(map, offset, sizeof(*record));

		if (!record || length == SEGMENT_CHAIN_MAX)
			return -EBADMSG;

		struct chain_link link = *(const volatile struct chain_link *)&record->link;

		if (link.series != series || link.older >= offset)
			return -EBADMSG;
		if (link.record.type == RECORD_CELL)
			r = read_cell(record, kind, pass, cell);
		else if (link.record.type == RECORD_OCTAVE && kind == KIND_TIMER)
			r = read_octave(segment_at(map, offset, sizeof(struct octave_record)), &cell->timer);
		else
			r = -EBADMSG;
		offset = link.older;
	}
	return r;
}

int segment_read_series(const struct segment_map *map, uint32_t offset, enum kind kind, union cell *cell)
{
	int r = kind == KIND_RESOURCE ? read_chain(map, offset, kind, PASS_RELEASES, cell) : 0;

	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	return r < 0 ? r : read_chain(map, offset, kind, PASS_ALL, cell);
}
