#include "client/lib/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>

#include "client/lib/memory.h"
#include "proto/text.h"

static int file_resize(int fd, size_t size)
{
	struct rlimit limit;

	/* Past this limit, the kernel would send SIGXFSZ. */
	if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur)
		return -EFBIG;
	return ftruncate(fd, (off_t)size) < 0 ? -errno : 0;
}

static int file_new(size_t size, struct descriptor *file)
{
	int r = descriptor_adopt(file, memfd_create("statd", MFD_CLOEXEC | MFD_ALLOW_SEALING));

	if (r == 0)
		r = file_resize(file->fd, size);
	if (r == 0 && fcntl(file->fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL) < 0)
		r = -errno;
	return r;
}

/* A second description of the file, with the lock of SEGMENT_LOCKED. Returns -1 where there is no /proc. */
static int file_lock(int fd)
{
	char path[48];

	snprintf(path, sizeof(path), "/proc/thread-self/fd/%d", fd);

	AUTO(drop_fd) int locked = open(path, O_RDWR | O_CLOEXEC);

	return locked >= 0 && flock(locked, LOCK_SH | LOCK_NB) == 0 ? take_fd(&locked) : -1;
}

static uint64_t random_id(void)
{
	uint64_t id = 0;

	/* Early in boot, or in a strict sandbox, unique has to do. */
	if (getrandom(&id, sizeof(id), GRND_NONBLOCK) != sizeof(id))
		id = clock_ns(CLOCK_REALTIME) ^ (uint64_t)getpid() << 40;
	return id ? id : 1;
}

/* Takes over the draft's mapping and file. */
static int segment_start(struct segment *draft, const char *app, uint32_t flags, struct segment **ret_segment)
{
	struct segment_header *header = segment_header(&draft->map);
	struct segment *segment = arena_take(sizeof(*segment));

	if (!segment) {
		segment_unmap(&draft->map);
		return -ENOMEM;
	}
	*header = (struct segment_header){
		.magic = SEGMENT_MAGIC,
		.version = SEGMENT_VERSION,
		.flags = flags,
		.id = random_id(),
		.created_at = clock_ns(CLOCK_BOOTTIME),
		.used = SEGMENT_HEADER_SIZE,
		.pid = getpid(),
		.ppid = getppid(),
	};
	text_copy(header->app, sizeof(header->app), app, SIZE_MAX);
	*segment = *draft;
	segment->records = &table_empty;
	*ret_segment = segment;
	return 0;
}

int segment_new(const char *app, struct segment **ret_segment)
{
	struct segment draft = {};
	int r = file_new(SEGMENT_SIZE_MIN, &draft.file);
	AUTO(drop_fd) int locked = r == 0 ? file_lock(draft.file.fd) : -1;

	if (r == 0)
		r = segment_map_extend(&draft.map, locked >= 0 ? locked : draft.file.fd, PROT_READ | PROT_WRITE);
	if (r == 0)
		r = segment_start(&draft, app, locked >= 0 ? SEGMENT_LOCKED : 0, ret_segment);
	if (r < 0)
		descriptor_close(&draft.file);
	return r;
}

int segment_new_private(const char *app, struct segment **ret_segment)
{
	struct segment draft = { .map = { { pages_new(SEGMENT_SIZE_MIN, FORK_KEEPS) }, SEGMENT_SIZE_MIN } };

	return draft.map.extents[0] ? segment_start(&draft, app, 0, ret_segment) : -ENOMEM;
}

static int file_write(int fd, const void *bytes, size_t size, size_t offset)
{
	return pwrite(fd, bytes, size, (off_t)offset) == (ssize_t)size ? 0 : -ENOMEM;
}

/* How much of a record has pages behind it. Touching the rest would make that real too. */
static size_t record_filled(const struct record *record)
{
	const struct span_ring_record *spans = (const void *)record;

	if (record->type == RECORD_PADDING)
		return sizeof(*record);
	if (record->type == RECORD_SPAN_RING)
		return sizeof(*spans) + least(ring_written(&spans->ring), spans->ring.slots) * spans->ring.slot_size;
	return record->size;
}

static int extent_copy(const struct segment *segment, unsigned extent, int fd)
{
	const char *bytes = segment->map.extents[extent];
	size_t start = segment_extent_start(extent), from = 0;
	size_t size = least(segment_extent_end(extent), segment_header(&segment->map)->used) - start;
	int r = 0;

	for (size_t at = extent ? 0 : SEGMENT_HEADER_SIZE; r == 0 && at < size;) {
		const struct record *record = (const void *)(bytes + at);
		size_t filled_end = at + record_filled(record);

		at += record->size;
		if (filled_end < at) {
			r = file_write(fd, bytes + from, filled_end - from, start + from);
			from = at;
		}
	}
	return r < 0 ? r : file_write(fd, bytes + from, size - from, start + from);
}

int segment_copy(const struct segment *segment, struct descriptor *ret_file)
{
	const struct segment_header *header = segment_header(&segment->map);
	uint32_t flags = (header->flags & ~(uint32_t)SEGMENT_LOCKED) | SEGMENT_COPY;
	struct descriptor file = {};
	int r = file_new(segment->map.size, &file);

	for (unsigned i = 0; r == 0 && segment_extent_start(i) < header->used; i++)
		r = extent_copy(segment, i, file.fd);
	if (r == 0)
		r = file_write(file.fd, &flags, sizeof(flags), offsetof(struct segment_header, flags));
	if (r == 0)
		*ret_file = file;
	else
		descriptor_close(&file);
	return r;
}

/* Zeroing makes the pages real, so the daemon meets no hole in what it reads through its mapping. */
static struct record *record_start(struct segment *segment, enum record_type type, size_t size)
{
	struct record *record = segment_at(&segment->map, segment_header(&segment->map)->used, size);

	if (type != RECORD_PADDING)
		memset(record, 0, type == RECORD_SPAN_RING ? sizeof(struct span_ring_record) : size);
	*record = (struct record){ type, (uint32_t)size };
	return record;
}

/* After mlockall(), a new mapping is made real at once, unless it is inaccessible. */
static int map_extend_sparsely(struct segment_map *map, int fd)
{
	size_t size = map->size;
	char **extent = &map->extents[segment_extent(size)];
	int r = segment_map_extend(map, fd, PROT_NONE);

	if (r < 0)
		return r;
	munlock(*extent, size);
	if (mprotect(*extent, size, PROT_READ | PROT_WRITE) == 0)
		return 0;
	munmap(*extent, size);
	*extent = nullptr;
	map->size = size;
	return -ENOMEM;
}

/* Adds an extent, and pads out the one before. */
static int segment_grow(struct segment *segment, bool sparse)
{
	size_t size = segment->map.size, left = size - segment_header(&segment->map)->used;

	if (!descriptor_check(&segment->file))
		return -ESTALE;
	if (segment_extent(size) == SEGMENT_EXTENTS)
		return -EFBIG;

	int r = file_resize(segment->file.fd, 2 * size);

	if (r == 0)
		r = sparse ? map_extend_sparsely(&segment->map, segment->file.fd)
		           : segment_map_extend(&segment->map, segment->file.fd, PROT_READ | PROT_WRITE);
	if (r == 0 && left)
		segment_publish(segment, record_start(segment, RECORD_PADDING, left));
	return r;
}

void *segment_append(struct segment *segment, enum record_type type, size_t size)
{
	size = (size + SEGMENT_ALIGN - 1) / SEGMENT_ALIGN * SEGMENT_ALIGN;
	while (size > segment->map.size - segment_header(&segment->map)->used) {
		int r = segment_grow(segment, type == RECORD_SPAN_RING);

		if (r < 0) {
			errno = -r;
			return nullptr;
		}
	}
	return record_start(segment, type, size);
}

uint32_t segment_publish(struct segment *segment, const struct record *record)
{
	struct segment_header *header = segment_header(&segment->map);
	uint32_t offset = header->used;

	__atomic_store_n(&header->used, offset + record->size, __ATOMIC_RELEASE);
	return offset;
}

uint32_t segment_offset(const struct segment *segment, const void *record)
{
	for (unsigned i = 0;; i++) {
		size_t within = (uintptr_t)record - (uintptr_t)segment->map.extents[i];

		if (within < segment_extent_end(i) - segment_extent_start(i))
			return (uint32_t)(segment_extent_start(i) + within);
	}
}
