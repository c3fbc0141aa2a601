#include "client/statctl/push.h"

#include <string.h>

#include "proto/text.h"

static int add_label(const struct ctl *ctl, json_t *labels, const char *word)
{
	size_t length = strcspn(word, "=");

	if (!length || !word[length])
		return ctl_misused(ctl, "'%s' is not a label; write KEY=VALUE", word);
	if (json_object_getn(labels, word, length))
		return ctl_misused(ctl, "the label '%.*s' is given twice", (int)length, word);
	json_object_setn_new(labels, word, length, must(json_string(word + length + 1)));
	return EXIT_SUCCESS;
}

int push(struct ctl *ctl, const char *group, json_t *value, char **label_words)
{
	AUTO(drop_json) json_t *params = must(json_pack("{s:{s:o},s:{}}", group, ctl->operands[0], value, "labels"));
	const char *app = ctl_option(ctl, "app"), *inherited_app = getenv("STATD_APP");

	for (; *label_words; label_words++) {
		int status = add_label(ctl, json_object_get(params, "labels"), *label_words);

		if (status != EXIT_SUCCESS)
			return status;
	}
	if (!app && inherited_app && *inherited_app)
		app = inherited_app;
	if (app && !text_valid(app, strlen(app)))
		return ctl_misused(ctl, "$STATD_APP is not UTF-8");
	if (app)
		json_object_set_new(params, "app", must(json_string(app)));
	return ctl_request(ctl, "push", json_incref(params), nullptr);
}
