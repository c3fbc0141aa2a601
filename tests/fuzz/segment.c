/* The input writes a segment, and goes on changing and growing it between the daemon's readings. */
#include <fcntl.h>
#include <signal.h>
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

static void have_read(struct rig *rig, int fd)
{
	char history[200];

	snprintf(history, sizeof(history), REQUEST("watch.history", "\"name\":\"w\",\"pid\":%d"), getpid());
	rig_talk(rig, SEGMENT_HELLO, strlen(SEGMENT_HELLO), fd);
	rig_show(rig);
	rig_talk(rig, history, strlen(history), -1);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct rig rig;
	const struct store_word *stores = (const void *)data;
	AUTO(drop_fd) int fd = memfd_create("segment", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	size_t count = size / sizeof(*stores), readings = 1;

	REQUIRE(fd >= 0 && fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) == 0);
	rig_open(&rig, size % sizeof(*stores) > 6);
	for (size_t i = 0; i < count; i++) {
		if (stores[i].word == STORE_PAUSE && readings++ < READINGS_MAX)
			have_read(&rig, fd);
		else
			apply(fd, &stores[i]);
	}
	have_read(&rig, fd);
	rig_end_process(&rig, size % 2 ? SIGKILL : 0);
	rig_show(&rig);
	rig_close(&rig);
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
