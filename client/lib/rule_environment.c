/* The op rule from start-up: STATD_WATCH_OPS=[FROM[:OUTPUT],]TO. */
#include <errno.h>

#include "client/lib/rule.h"
#include "proto/text.h"

#define BLANKS " \t\r\n"

static int copy_trimmed(char to[NAME_BYTES_MAX + 1], const char *start, const char *end)
{
	while (start < end && strchr(BLANKS, *start))
		start++;
	while (start < end && strchr(BLANKS, end[-1]))
		end--;
	if (end - start > NAME_BYTES_MAX)
		return -ENAMETOOLONG;
	memcpy(to, start, (size_t)(end - start));
	to[end - start] = '\0';
	return 0;
}

/* Takes :OUTPUT off the end. */
static int32_t take_output(char *from)
{
	char *colon = from + text_op_length(from);

	if (!*colon)
		return -1;
	*colon = '\0';
	return (int32_t)least(strtoull(colon + 1, nullptr, 10), INT32_MAX);
}

/* Returns what is wrong, or NULL. */
static const char *parse_ops(const char *text, struct op_rule *order)
{
	const char *comma = strchr(text, ','), *to = comma ? comma + 1 : text;

	if (strchr(to, ','))
		return "it has more than one comma; write ? for a comma in an op's name";
	if (copy_trimmed(order->from, text, comma ? comma : text) < 0 || copy_trimmed(order->to, to, strchr(to, 0)) < 0)
		return "an op's name is over 200 bytes";
	if (!order->to[0])
		return "it names no end op";
	order->output = take_output(order->from);
	return nullptr;
}

/* The program may change its directory later. */
static const char *parse_folder(const char *text, struct op_rule *order)
{
	char *path = order->full_content;
	size_t capacity = sizeof(order->full_content), size = 0;

	if (*text != '/') {
		if (!getcwd(path, capacity - 1))
			return "STATD_WATCH_FULL_CONTENT is relative, and the working directory cannot be named";
		size = strlen(path);
		path[size++] = '/';
	}
	if (size + strlen(text) >= capacity)
		return "the path in STATD_WATCH_FULL_CONTENT is too long";
	memcpy(path + size, text, strlen(text) + 1);
	return nullptr;
}

void rule_load_environment(struct op_rule *order)
{
	const char *ops = secure_getenv("STATD_WATCH_OPS"), *folder = secure_getenv("STATD_WATCH_FULL_CONTENT");

	if (!ops || !ops[strspn(ops, BLANKS)])
		return;

	const char *fault = parse_ops(ops, order);

	if (!fault && folder && *folder)
		fault = parse_folder(folder, order);
	if (!fault)
		return;
	order->to[0] = '\0';
	rule_complain("STATD_WATCH_OPS", "STATD_WATCH_OPS is ignored: %s. Its form is [FROM[:OUTPUT],]TO.", fault);
}
