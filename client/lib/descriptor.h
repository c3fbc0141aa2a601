/* A descriptor that the host may close at any time, and whose number it may then use for a file of its own. */
#pragma once

#include <sys/types.h>

#include "proto/base.h"

/* All zero is none: ours is never one of the standard three. */
struct descriptor {
	int fd;
	dev_t device;
	ino_t inode;
};

/* Takes over `fd`, the result of a call that has just made one. Returns 0 or a negative errno. */
int descriptor_adopt(struct descriptor *descriptor, int fd);

/* Whether the number still means our file. If not, it is forgotten. Ask before each use. */
bool descriptor_check(struct descriptor *descriptor);

void descriptor_close(struct descriptor *descriptor);
