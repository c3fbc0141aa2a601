/* A process's share of the Ascend shared buffer pools, from ROOT/xsmem/task/PID/summary. */
#pragma once

#include <sys/types.h>

#include "proto/base.h"
#include "proto/limits.h"

#define XSMEM_GROUPS_MAX 1024

struct xsmem_group {
	char name[NAME_BYTES_MAX + 1]; /* valid UTF-8, without the kernel address; unique in its summary */
	uint64_t now;
	uint64_t peak; /* the driver's, where it keeps one; never below `now` */
};

struct xsmem_summary {
	uint64_t now;  /* the sum of the groups */
	uint64_t peak; /* that sum, or a group's peak if it is higher */
	size_t count;  /* 0 is a sample too */
	struct xsmem_group *groups;
};

/* Ask once a round. While it is false every process is absent, and nothing more need be read. */
bool xsmem_present(const char *root);

/* Returns 0, -ENOENT (absent), -EACCES (denied), or another negative errno (unreadable). */
int xsmem_read(const char *root, pid_t pid, struct xsmem_summary *ret_summary);

/* For AUTO(). A zeroed summary is fine. */
void xsmem_summary_clear(struct xsmem_summary *summary);
