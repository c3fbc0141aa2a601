/* Preloaded, it tells one process that it may open 2^30 descriptors. The true limit is a setting of the whole host. */
#include <dlfcn.h>
#include <sys/resource.h>

#include "proto/base.h"

#define DESCRIPTORS (1 << 30)

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved ones */
int getrlimit(__rlimit_resource_t resource, struct rlimit *limit)
{
	if (resource != RLIMIT_NOFILE)
		return prlimit(0, resource, nullptr, limit);
	*limit = (struct rlimit){ DESCRIPTORS, DESCRIPTORS };
	return 0;
}

int getdtablesize(void)
{
	return DESCRIPTORS;
}

long sysconf(int name)
{
	typeof(sysconf) *real = (typeof(sysconf) *)dlsym(RTLD_NEXT, "sysconf");

	return name == _SC_OPEN_MAX ? DESCRIPTORS : real(name);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
