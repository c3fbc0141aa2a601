/* Preloaded, it puts one process's wall clock ahead by the seconds that the symbolic link ./clock-step names. */
#include <sys/syscall.h>
#include <sys/time.h>

#include "proto/base.h"

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved ones */
int clock_gettime(clockid_t clock, struct timespec *now)
{
	char step[32] = "";
	int r = (int)syscall(SYS_clock_gettime, clock, now);

	if (r == 0 && (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE) &&
	    readlink("clock-step", step, sizeof(step) - 1) > 0)
		now->tv_sec += strtol(step, nullptr, 10);
	return r;
}

int gettimeofday(struct timeval *now, void *)
{
	uint64_t ns = clock_ns(CLOCK_REALTIME);

	*now = (struct timeval){ (time_t)(ns / SECOND), (suseconds_t)(ns % SECOND / MICROSECOND) };
	return 0;
}

time_t time(time_t *ret_now)
{
	time_t now = (time_t)(clock_ns(CLOCK_REALTIME) / SECOND);

	if (ret_now)
		*ret_now = now;
	return now;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
