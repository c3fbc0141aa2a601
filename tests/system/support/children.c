#include "tests/system/support/children.h"

#include <grp.h>
#include <pwd.h>
#include <sys/prctl.h>
#include <sys/wait.h>

pid_t child_run(void (*body)(void))
{
	uint64_t skip = random_below(1000);
	pid_t child = child_start();

	if (child)
		return child;
	while (skip--)
		random_next();
	body();
	exit(EXIT_SUCCESS);
}

void child_assert_running(pid_t child)
{
	int status = 0;

	if (waitpid(child, &status, WNOHANG) != 0)
		ck_abort_msg("child %d ended early, with wait status %#x", child, (unsigned)status);
}

void child_linger(void)
{
	for (;;)
		pause();
}

void preload(const char *name)
{
	const char *options = getenv("ASAN_OPTIONS");

	setenv("ASAN_OPTIONS", format("%s:verify_asan_link_order=0", options ? options : ""), 1);
	setenv("LD_PRELOAD", built(format("preload/%s.so", name)), 1);
}

void become(uid_t user)
{
	const struct passwd *entry = getpwuid(user);
	gid_t group = entry ? entry->pw_gid : user;

	ck_assert_int_eq(setresuid(0, 0, 0), 0);
	ck_assert_int_eq(entry ? initgroups(entry->pw_name, group) : setgroups(0, nullptr), 0);
	ck_assert_int_eq(setresgid(group, group, 0), 0);
	ck_assert_int_eq(setresuid(user, user, 0), 0);
	ck_assert_int_eq(prctl(PR_SET_DUMPABLE, 1), 0);
}
