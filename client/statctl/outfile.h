/* A file that takes the place of an earlier one only once it is whole. "-" is stdout. That, a pipe or a device is
 * written as it is. One may be open at a time. */
#pragma once

#include "client/statctl/ctl.h"

struct outfile {
	const char *path;
	int fd;
	char *target, *draft; /* NULL if it is written as it is */
};

bool outfile_is_stdout(const char *path);
/* Finds out early what would make opening fail, and leaves nothing behind. */
int outfile_check(const char *path);

/* These two return 0 or a negative errno, and print nothing. */
int outfile_open(struct outfile *file, const char *path);
int outfile_commit(struct outfile *file);
/* Must follow opening, whatever came of it. It removes what was not committed, as does a fatal signal. */
void outfile_close(struct outfile *file);
