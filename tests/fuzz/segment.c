/* The input writes a segment, and goes on changing and growing it between the daemon's readings. Its size
 * picks the limits, and what else befalls the process. */
#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/mman.h>

#include "tests/fuzz/rig.h"
#include "tests/fuzz/stores.h"

#define READINGS_MAX 4

static void apply(int fd, const struct store_word *store)
{
	uint64_t value = store->value;
	size_t offset = store->word % STORE_WORDS * sizeof(value), size = segment_extent_end(segment_extent(offset));

	if (lseek(fd, 0, SEEK_END) < (off_t)size)
		REQUIRE(ftruncate(fd, (off_t)size) == 0);
	REQUIRE(pwrite(fd, &value, sizeof(value), (off_t)offset) == sizeof(value));
}

/* Between them, these read all that a segment holds. */
static void have_read(struct rig *rig, int fd)
{
	char requests[1000];

	// clang-format off
	snprintf(requests, sizeof(requests),
		"%s"
		REQUEST("dump", "\"detail\":true")
		REQUEST("watch.history", "\"name\":\"w\",\"pid\":%d"),
		SEGMENT_HELLO, getpid());
	// clang-format on
	rig_talk(rig, requests, strlen(requests), fd);
}

static void give_orders(struct rig *rig)
{
	char requests[1000];

	// clang-format off
	snprintf(requests, sizeof(requests),
		REQUEST("profile.stop", "")
		REQUEST("profile.start", "\"flight\":true")
		REQUEST("watch.ops", "\"to\":\"b\",\"pid\":%d")
		REQUEST("watch.check", "\"pid\":%d"),
		getpid(), getpid());
	// clang-format on
	rig_talk(rig, requests, strlen(requests), -1);
}

/* Without this lock, the daemon takes it that the program has called exec, and reads the segment only once. */
static int lock_as_user(int fd)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);

	int lock = open(path, O_RDONLY | O_CLOEXEC);

	REQUIRE(lock >= 0 && flock(lock, LOCK_SH) == 0);
	return lock;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct rig rig;
	const struct store_word *stores = (const void *)data;
	AUTO(drop_fd) int fd = memfd_create("segment", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	size_t count = size / sizeof(*stores), readings = 1;

	REQUIRE(fd >= 0 && fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) == 0);

	int lock = size % 7 ? lock_as_user(fd) : -1;

	rig_open(&rig, size % sizeof(*stores) > 6);
	for (size_t i = 0; i < count; i++) {
		if (stores[i].word == STORE_PAUSE && readings++ < READINGS_MAX)
			have_read(&rig, fd);
		else
			apply(fd, &stores[i]);
	}
	have_read(&rig, fd);
	if (size % 11 == 0)
		give_orders(&rig);
	if (size % 5 > 1)
		rig_end_process(&rig, size % 2 ? SIGKILL : 0);
	rig_show(&rig);
	rig_close(&rig);
	drop_fd(&lock);
	return 0;
}

static uint64_t mutate_value(uint64_t value, unsigned *seed)
{
	static const uint64_t edges[] = { 0, 1, INT32_MAX, UINT32_MAX, INT64_MAX, UINT64_C(1) << 63, UINT64_MAX };
	unsigned half = 32 * (unsigned)fuzz_pick(seed, 2);

	switch (fuzz_pick(seed, 5)) {
	case 0:
		return edges[fuzz_pick(seed, LENGTH(edges))];
	case 1:
		return value ^ UINT64_C(1) << fuzz_pick(seed, 64);
	case 2: /* to a record nearby, if it is an offset or a size */
		return value + ((fuzz_pick(seed, 9) - 4) * SEGMENT_ALIGN << half);
	case 3:
		return value + ((fuzz_pick(seed, 9) - 4) << half);
	default:
		LLVMFuzzerMutate((uint8_t *)&value, sizeof(value), sizeof(value));
		return value;
	}
}

/* Changes one store, or adds one at or near its word: at the end, and so perhaps after a reading. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
	struct store_word *stores = (void *)data;
	size_t count = size / sizeof(*stores);

	if (!count || size + 2 * sizeof(*stores) > capacity || !fuzz_pick(&seed, 16))
		return LLVMFuzzerMutate(data, size, capacity);

	struct store_word *store = &stores[fuzz_pick(&seed, count)];

	if (fuzz_pick(&seed, 2)) {
		if (!fuzz_pick(&seed, 4))
			stores[count++] = (struct store_word){ .word = STORE_PAUSE };
		stores[count] = *store;
		store = &stores[count++];
		store->word += fuzz_pick(&seed, 2) ? (uint32_t)fuzz_pick(&seed, 8) : 0;
	}
	store->value = mutate_value(store->value, &seed);
	return count * sizeof(*stores) + size % sizeof(*stores);
}
