#include "proto/cycles.h"

#include <fcntl.h>
#include <string.h>

bool cycles_are_clock(void)
{
	AUTO(drop_fd)
	int fd = open("/sys/devices/system/clocksource/clocksource0/current_clocksource", O_RDONLY | O_CLOEXEC);
	char name[32] = "";

	if (fd < 0 || read(fd, name, sizeof(name) - 1) <= 0 || !cycles_now())
		return false;
	return strcmp(name, "tsc\n") == 0 || strcmp(name, "arch_sys_counter\n") == 0;
}
