/* A segment as a file: opening, mapping and its header. */
#include "daemon/input/segment.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "daemon/model/conclude.h"
#include "proto/text.h"

bool segment_fd_safe(int fd)
{
	int seals = fcntl(fd, F_GET_SEALS);
	struct statfs system;

	/* Seals come first: asking any other file for its file system could hang. */
	return seals >= 0 && (seals & F_SEAL_SHRINK) && fstatfs(fd, &system) == 0 && system.f_type == TMPFS_MAGIC;
}

/* One mapping for all extents: the kernel limits how many a process has. */
int segment_remap(struct segment *segment)
{
	struct segment_map *map = &segment->map;
	struct stat status;

	if (fstat(segment->fd, &status) < 0)
		return -errno;

	unsigned extents = (unsigned)least(segment_extent((size_t)status.st_size), SEGMENT_EXTENTS);
	size_t size = extents ? segment_extent_end(extents - 1) : 0;

	if (size <= map->size)
		return size ? 0 : -EBADMSG;

	char *base = map->size ? mremap(map->extents[0], map->size, size, MREMAP_MAYMOVE)
	                       : mmap(nullptr, size, PROT_READ, MAP_SHARED, segment->fd, 0);

	if (base == MAP_FAILED)
		return errno == ENOMEM ? -ENOMEM : -EBADMSG;
	for (unsigned i = 0; i < extents; i++)
		map->extents[i] = base + segment_extent_start(i);
	map->size = size;
	return 0;
}

static int read_header(struct segment *segment)
{
	struct segment_header header;

	if (pread(segment->fd, &header, sizeof(header), 0) != sizeof(header) || header.magic != SEGMENT_MAGIC)
		return -EBADMSG;
	if (header.version != SEGMENT_VERSION)
		return -EPROTO;
	segment->id = header.id;
	segment->created_at = header.created_at;
	segment->ppid = header.ppid;
	segment->copy = header.flags & SEGMENT_COPY;
	text_copy(segment->app, sizeof(segment->app), header.app, sizeof(header.app));
	return segment->id && segment->app[0] ? 0 : -EBADMSG;
}

int segment_open(int *fd, struct segment **ret_segment)
{
	AUTO(drop_segment) struct segment *segment = calloc(1, sizeof(*segment));

	if (!segment)
		return -ENOMEM;
	segment->fd = take_fd(fd);
	segment->scanned = SEGMENT_HEADER_SIZE;

	int r = read_header(segment);

	if (r == 0)
		r = segment_remap(segment);
	if (r < 0)
		return r;
	*ret_segment = segment;
	segment = nullptr;
	return 0;
}

void drop_segment(struct segment **pointer)
{
	struct segment *segment = *pointer;

	if (!segment)
		return;
	if (segment->source) {
		struct user *user = segment->source->app->user;
		const struct offsets *lists[] = { &segment->threads, &segment->span_names, &segment->watches,
			                          &segment->recorded_names };

		for (size_t i = 0; i < LENGTH(lists); i++)
			user_free(user, lists[i]->items, lists[i]->capacity * sizeof(uint32_t));
		for (size_t i = 0; i < segment->rings.count; i++)
			user_free(user, segment->rings.items[i], sizeof(struct ring_reader));
		list_free(&segment->rings);
		user_give(user, LIMIT_SEGMENTS, 1);
	}
	if (segment->bell)
		bell_untie(segment->bell);
	if (segment->map.size)
		munmap(segment->map.extents[0], segment->map.size);
	drop_fd(&segment->fd);
	free(segment);
	*pointer = nullptr;
}

void segment_renew(struct segment *segment, struct segment *later)
{
	struct segment earlier = *segment;

	if (SHARED(segment_header(&later->map)->used) < segment->scanned || later->map.size < segment->map.size)
		return;
	segment->fd = later->fd;
	segment->map = later->map;
	segment->copy = later->copy;
	segment->kept = later->kept;
	later->fd = earlier.fd;
	later->map = earlier.map;
}

void segment_bind(struct segment *segment, struct source *source)
{
	source->segment = segment;
	segment->source = source;
	segment->recent = clock_ns(CLOCK_BOOTTIME) - segment->created_at < SECOND && !source->others.count;
	user_charge(source->app->user, LIMIT_SEGMENTS, 1);
}

void segment_break(struct segment *segment, const char *why)
{
	char cause[160];

	if (segment->broken)
		return;
	segment->broken = true;
	segment->source->process->incomplete = true;
	snprintf(cause, sizeof(cause), "its segment is damaged (%s), and is read no further", why);
	conclude_dropped(segment->source->app->user, segment->source->process, LOSS_SEGMENT, 1, cause);
}

const void *segment_record(struct segment *segment, uint32_t offset, enum record_type type, size_t size)
{
	const struct record *record = segment->broken ? nullptr : segment_at(&segment->map, offset, size);

	if (record && SHARED(record->type) == type)
		return record;
	segment_break(segment, "a record is not where it should be");
	return nullptr;
}

bool segment_exit_mark(const struct segment *segment, struct exit_mark *ret_mark)
{
	const struct segment_header *header = segment_header(&segment->map);

	if (segment->broken || !(__atomic_load_n(&header->flags, __ATOMIC_ACQUIRE) & SEGMENT_EXITED))
		return false;
	*ret_mark = (struct exit_mark){ SHARED(header->exit_status) & 0xff, SHARED(header->exit_rss),
		                        SHARED(header->exit_rss_peak) };
	return true;
}

enum segment_users segment_users(const struct segment *segment)
{
	if (segment->copy || !(SHARED(segment_header(&segment->map)->flags) & SEGMENT_LOCKED))
		return SEGMENT_USERS_UNKNOWN;
	if (flock(segment->fd, LOCK_EX | LOCK_NB) < 0)
		return errno == EWOULDBLOCK ? SEGMENT_USERS_SOME : SEGMENT_USERS_UNKNOWN;
	flock(segment->fd, LOCK_UN);
	return SEGMENT_USERS_NONE;
}
