#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "daemon/input/procfs_file.h"
#include "proto/text.h"

#define CGROUP_ROOT "/sys/fs/cgroup"

struct cgroup {
	char *path;
	bool v1;
};

static void cgroup_clear(struct cgroup *cgroup)
{
	free(cgroup->path);
}

static bool lists_memory(char *controllers)
{
	for (const char *name; (name = strsep(&controllers, ","));)
		if (strcmp(name, "memory") == 0)
			return true;
	return false;
}

/* Lines are ID:CONTROLLERS:PATH. Where v1 has the memory controller, v2 does not. */
static int cgroup_find(pid_t pid, struct cgroup *ret_cgroup)
{
	AUTO(drop_memory) char *text = nullptr;
	const char *path = nullptr;
	bool v1 = false;
	int r = procfs_read(&text, "/proc/%d/cgroup", pid);

	if (r < 0)
		return procfs_explain(r, pid);
	for (char *rest = text, *line; !v1 && (line = strsep(&rest, "\n"));) {
		strsep(&line, ":");

		char *controllers = strsep(&line, ":");

		if (!line)
			continue;
		v1 = lists_memory(controllers);
		if (v1 || !*controllers)
			path = line;
	}
	if (!path)
		return -ENOENT;
	*ret_cgroup = (struct cgroup){ .path = strdup(path), .v1 = v1 };
	return ret_cgroup->path ? 0 : -ENOMEM;
}

static int read_kills(const char *path, uint64_t *ret_kills)
{
	AUTO(drop_memory) char *text = nullptr;
	int r = procfs_read(&text, "%s", path);

	if (r < 0)
		return r;

	const char *kills = procfs_field(text, "oom_kill ");

	if (!kills)
		return -ENOENT;
	*ret_kills = strtoull(kills, nullptr, 10);
	return 0;
}

static int counter_update(struct oom_counter *counter, const struct cgroup *cgroup)
{
	char *path;
	uint64_t kills = 0;

	if (asprintf(&path, cgroup->v1 ? CGROUP_ROOT "/memory%s/memory.oom_control" : CGROUP_ROOT "%s/memory.events",
	             cgroup->path) < 0)
		return -ENOMEM;

	int r = read_kills(path, &kills);

	if (r < 0) {
		free(path);
		return r;
	}
	/* The count rises just before its victim dies, so the latest reading may already hold the kill that we want. */
	uint64_t earlier = counter->path && strcmp(counter->path, path) == 0 ? counter->latest : kills;

	free(counter->path);
	*counter = (struct oom_counter){ .path = path, .earlier = earlier, .latest = kills };
	return 0;
}

static bool cgroup_climb(struct cgroup *cgroup)
{
	char *slash = strrchr(cgroup->path, '/');

	if (slash)
		*slash = '\0';
	return slash;
}

static int note_cgroup(struct oom_watch *watch, pid_t pid, const char *path)
{
	struct procfs_stat stat = {};

	if (watch->cgroup && strcmp(watch->cgroup, path) == 0)
		return 0;
	/* v1 shows an exiting process in the root cgroup, so a move counts only if it still lives. */
	if (watch->cgroup && (procfs_stat(pid, pid, &stat) < 0 || stat.exiting))
		return -ESRCH;
	free(watch->cgroup);
	watch->cgroup = strdup(path);
	if (!watch->cgroup)
		return -ENOMEM;
	text_copy(watch->cgroup, strlen(path) + 1, path, SIZE_MAX);
	return 0;
}

int oom_watch_update(struct oom_watch *watch, pid_t pid)
{
	AUTO(cgroup_clear) struct cgroup cgroup = {};
	int r = cgroup_find(pid, &cgroup);

	if (!cgroup.path)
		return r;
	r = note_cgroup(watch, pid, cgroup.path);
	if (r < 0)
		return r;
	if (strncmp(cgroup.path, "/..", 3) == 0) /* outside our cgroup namespace */
		return -ENOENT;

	/* A cgroup without the memory controller is accounted to the nearest ancestor with it. */
	do
		r = counter_update(&watch->own, &cgroup);
	while (r == -ENOENT && cgroup_climb(&cgroup));

	/* systemd removes a cgroup as soon as it is empty. In v2 its kills live on in its parent's count. */
	if (r == 0 && (cgroup.v1 || !cgroup_climb(&cgroup) || counter_update(&watch->parent, &cgroup) < 0)) {
		free(watch->parent.path);
		watch->parent.path = nullptr;
	}
	return r;
}

static int counter_rose(const struct oom_counter *counter)
{
	uint64_t kills = 0;
	int r = counter->path ? read_kills(counter->path, &kills) : -ENOENT;

	return r < 0 ? r : kills > counter->earlier;
}

int oom_watch_rose(const struct oom_watch *watch)
{
	int r = counter_rose(&watch->own);

	return r < 0 ? counter_rose(&watch->parent) : r;
}

void oom_watch_clear(struct oom_watch *watch)
{
	free(watch->cgroup);
	free(watch->own.path);
	free(watch->parent.path);
	*watch = (struct oom_watch){};
}
