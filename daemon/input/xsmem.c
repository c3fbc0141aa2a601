/* The file looks like this. Older drivers have no peak_size.
 *
 *   task pid 4242 pool cnt 1
 *   pool id(name): alloc_size real_size peak_size
 *   7(my (odd) group_18446614043574950784) 100      4096     8192
 *   summary: 100 4096
 */
#include "daemon/input/xsmem.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "daemon/input/procfs_file.h"
#include "proto/text.h"

#define DIGITS "0123456789"
#define BLANKS " \t\r"

bool xsmem_present(const char *root)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/xsmem", root);
	return access(path, F_OK) == 0 || errno == EACCES;
}

void xsmem_summary_clear(struct xsmem_summary *summary)
{
	free(summary->groups);
	*summary = (struct xsmem_summary){};
}

/* The next line that is not blank, or NULL. */
static char *next_line(char **rest)
{
	for (char *line; (line = strsep(rest, "\n"));) {
		line += strspn(line, BLANKS);
		if (*line)
			return line;
	}
	return nullptr;
}

static bool starts_with(const char *line, const char *start)
{
	return line && strncmp(line, start, strlen(start)) == 0;
}

/* Whether the text is exactly this many sizes. */
static bool parse_sizes(char *text, uint64_t *sizes, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		text += strspn(text, BLANKS);
		if (!strspn(text, DIGITS))
			return false;
		sizes[i] = strtoull(text, &text, 10);
		if (sizes[i] > INT64_MAX)
			return false;
	}
	return !text[strspn(text, BLANKS)];
}

/* A pool's key is its group's name, '_' and a kernel address. */
static size_t name_length(const char *key)
{
	const char *mark = strrchr(key, '_');

	return mark && mark[1] && !mark[1 + strspn(mark + 1, DIGITS)] ? (size_t)(mark - key) : strlen(key);
}

static bool parse_pool(char *line, bool has_peak, struct xsmem_group *ret_pool)
{
	enum {
		ALLOCATED,
		REAL,
		PEAK
	};
	uint64_t sizes[3] = {};
	char *key = line + strspn(line, DIGITS);
	char *key_end = strrchr(line, ')');

	if (key == line || *key++ != '(' || !key_end || !parse_sizes(key_end + 1, sizes, has_peak ? 3 : 2))
		return false;
	*key_end = '\0';
	text_copy(ret_pool->name, sizeof(ret_pool->name), key, name_length(key));
	ret_pool->now = sizes[REAL];
	ret_pool->peak = sizes[PEAK];
	return true;
}

static struct xsmem_group *group_named(struct xsmem_summary *summary, const struct xsmem_group *pool)
{
	for (size_t i = 0; i < summary->count; i++)
		if (strcmp(summary->groups[i].name, pool->name) == 0)
			return &summary->groups[i];

	struct xsmem_group *groups = reallocarray(summary->groups, summary->count + 1, sizeof(*groups));

	if (!groups)
		return nullptr;
	summary->groups = groups;
	groups[summary->count] = *pool;
	groups[summary->count].now = 0;
	return &groups[summary->count++];
}

static int add_pool(struct xsmem_summary *summary, const struct xsmem_group *pool)
{
	if (summary->now + pool->now > INT64_MAX)
		return -EBADMSG;

	struct xsmem_group *group = group_named(summary, pool);

	if (!group)
		return -ENOMEM;
	/* The peaks of two pools need not coincide, so they are never added. */
	group->now += pool->now;
	group->peak = greatest(group->now, greatest(group->peak, pool->peak));
	summary->now += pool->now;
	summary->peak = greatest(summary->now, greatest(summary->peak, group->peak));
	return 0;
}

static int parse(char *text, struct xsmem_summary *summary)
{
	char *line = next_line(&text);
	const char *header = next_line(&text);
	uint64_t totals[2];

	if (!starts_with(line, "task pid ") || !starts_with(header, "pool id"))
		return -EBADMSG;

	bool has_peak = strstr(header, "peak_size");

	/* Only the last line shows that the file is whole. */
	for (size_t pools = 0; !starts_with(line = next_line(&text), "summary:"); pools++) {
		struct xsmem_group pool = {};

		if (pools == XSMEM_GROUPS_MAX)
			return -E2BIG;

		int r = line && parse_pool(line, has_peak, &pool) ? add_pool(summary, &pool) : -EBADMSG;

		if (r < 0)
			return r;
	}
	return parse_sizes(line + strlen("summary:"), totals, LENGTH(totals)) ? 0 : -EBADMSG;
}

int xsmem_read(const char *root, pid_t pid, struct xsmem_summary *ret_summary)
{
	AUTO(drop_memory) char *text = nullptr;
	struct xsmem_summary summary = {};
	int r = procfs_read(&text, "%s/xsmem/task/%d/summary", root, pid);

	if (r < 0)
		return r == -EPERM ? -EACCES : r;
	r = parse(text, &summary);
	if (r < 0) {
		xsmem_summary_clear(&summary);
		return r;
	}
	*ret_summary = summary;
	return 0;
}
