#include "client/lib/rule.h"

#include <fnmatch.h>
#include <stdarg.h>
#include <stdio.h>

#include "client/lib/report.h"
#include "client/lib/watch_state.h"
#include "client/tensor/pass.h"
#include "proto/text.h"

void rule_replace(const struct op_rule *order)
{
	struct rule *rule = &watching->rule;

	watches_rest_ordered();
	watches_drop_resting();
	*rule = (struct rule){ .order = *order };
	rule->order.from[sizeof(order->from) - 1] = '\0';
	rule->order.to[sizeof(order->to) - 1] = '\0';
	rule->order.full_content[sizeof(order->full_content) - 1] = '\0';
}

/* A name such as layers[0] is also itself. */
static bool matches(const char *glob, const struct entry *op)
{
	return strcmp(glob, op->key) == 0 || fnmatch(glob, op->key, 0) == 0;
}

static int freeze_output(const struct moment *moment, size_t number)
{
	char name[NAME_BYTES_MAX + 1], suffix[24];
	int suffix_size = snprintf(suffix, sizeof(suffix), ":%zu", number);
	size_t size = text_copy(name, sizeof(name) - (size_t)suffix_size, moment->op->key, SIZE_MAX);

	memcpy(name + size, suffix, (size_t)suffix_size + 1);
	/* Nobody has promised that it stays mapped, or that it is no mask. */
	return watch_start(name, &moment->outputs[number], STATD_FROZEN | STATD_ALLOW_INF, moment);
}

static int rule_arm(struct rule *rule, const struct moment *moment)
{
	int findings = 0;

	for (size_t i = 0; i < moment->output_count; i++) {
		if ((rule->order.output >= 0 && (size_t)rule->order.output != i) ||
		    tensor_validate(&moment->outputs[i]) < 0)
			continue;

		int r = freeze_output(moment, i);

		rule->armed |= r >= 0;
		findings += r > 0 ? r : 0;
	}
	if (rule->armed)
		watches_drop_resting();
	return findings;
}

int rule_apply(const struct moment *moment)
{
	struct rule *rule = &watching->rule;

	if (!rule->order.to[0])
		return 0;

	bool ends = matches(rule->order.to, moment->op);

	if (ends && rule->armed) {
		watches_rest_ordered();
		rule->armed = false;
	}
	if (rule->armed || !(rule->order.from[0] ? matches(rule->order.from, moment->op) : !ends))
		return 0;
	return rule_arm(rule, moment);
}

void rule_complain(const char *name, const char *format, ...)
{
	char message[MESSAGE_BYTES_MAX + 1];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	report_raise(
		&(struct report){ .kind = "dropped", .name = name, .message = message, .details = "{\"count\":1}" });
}
