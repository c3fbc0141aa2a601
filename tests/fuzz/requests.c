/* The input is all that a client sends on one connection. Its size picks the limits, and how the client ends. */
#include <signal.h>

#include "tests/fuzz/rig.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct rig rig;
	size_t length;
	AUTO(drop_memory) char *text = fuzz_expand(data, size, &length);

	rig_open(&rig, size % 5 == 0);
	rig_talk(&rig, text, length, -1);
	rig_end_process(&rig, size % 2 ? SIGKILL : 0);
	rig_show(&rig);
	rig_close(&rig);
	return 0;
}
