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
	rig_open(&rig, size % 5 == 1);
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
