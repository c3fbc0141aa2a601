/* Pids as a container sees them. */
#include "daemon/input/procfs.h"

#define ANCESTORS_MAX 1024

struct search {
	const struct procfs_identity *viewer;
	pid_t elder, wanted, found;
};

/* The eldest of its line within its namespace. */
static pid_t elder_of(struct procfs_identity identity)
{
	struct procfs_identity parent;

	for (unsigned i = 0;
	     i < ANCESTORS_MAX && procfs_identity(identity.ppid, &parent) == 0 && parent.nesting == identity.nesting;
	     i++)
		identity = parent;
	return identity.pid;
}

static void consider(void *context, pid_t pid, pid_t)
{
	struct search *search = context;
	struct procfs_identity identity;

	if (!search->found && procfs_identity(pid, &identity) == 0 && identity.container_pid == search->wanted &&
	    identity.nesting == search->viewer->nesting && elder_of(identity) == search->elder)
		search->found = pid;
}

pid_t procfs_translate(const struct procfs_identity *viewer, pid_t pid)
{
	if (!viewer->nesting)
		return pid;
	if (viewer->container_pid == pid)
		return viewer->pid;

	struct search search = { viewer, elder_of(*viewer), pid, 0 };

	procfs_list(consider, &search);
	return search.found;
}
