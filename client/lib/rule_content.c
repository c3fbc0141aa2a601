/* Full content: a file for each check of each of the op rule's watches. */
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "client/lib/npy.h"
#include "client/lib/watch_state.h"

#define CONTENT_BYTES_MAX GIB
#define CONTENT_FILES_MAX 10000
#define NAME_PART_MAX 80

/* Leaves nothing that a path or a shell would take for more than text. */
static const char *name_part(char to[NAME_PART_MAX + 1], const char *name)
{
	size_t size = strnlen(name, NAME_PART_MAX);

	for (size_t i = 0; i < size; i++)
		to[i] = (char)(isascii(name[i]) && (isalnum(name[i]) || name[i] == '.') ? name[i] : '_');
	to[size] = '\0';
	return to;
}

static int content_write(int folder, const struct watch *watch, const struct moment *moment)
{
	static const char *const phases[PHASES] = { "check", "before-", "after-" };
	char name[NAME_MAX + 1], watch_part[NAME_PART_MAX + 1], op_part[NAME_PART_MAX + 1];
	int r = -EEXIST;

	name_part(watch_part, watch->name);
	name_part(op_part, moment->op ? moment->op->key : "");
	/* An earlier process with this pid may have left its files. */
	while (r == -EEXIST) {
		snprintf(name, sizeof(name), "%d-%06" PRIu64 "-%s-%s%s.%s.npy", getpid(), ++watching->files_named,
		         watch_part, phases[moment->phase], op_part, dtype_names[watch->tensor.dtype]);
		r = npy_write(folder, name, &watch->tensor, watching->piece);
	}
	return r;
}

static int content_keep(const char *path, const struct watch *watch, const struct moment *moment)
{
	if (mkdir(path, 0700) < 0 && errno != EEXIST)
		return -errno;

	AUTO(drop_fd) int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	return folder < 0 ? -errno : content_write(folder, watch, moment);
}

void rule_keep_content(const struct watch *watch, const struct moment *moment)
{
	struct rule *rule = &watching->rule;
	char *path = rule->order.full_content, reason[128] = "the cap is 1 GiB and 10,000 files";
	const char *fault = reason;

	if (!path[0])
		return;
	if (rule->files < CONTENT_FILES_MAX && watch->tensor.size <= CONTENT_BYTES_MAX - rule->bytes) {
		int r = content_keep(path, watch, moment);

		if (r == 0) {
			rule->files++;
			rule->bytes += watch->tensor.size;
		}
		/* A tensor that has just gone is no fault of the folder's. */
		if (r == 0 || r == -ENODATA)
			return;
		fault = strerror_r(-r, reason, sizeof(reason));
	}
	rule_complain("full_content", "Tensors are no longer written to %.800s, after %" PRIu64 " files: %s.", path,
	              rule->files, fault);
	path[0] = '\0';
}
