/* Processes, heartbeats, watches and findings as the JSON that the store keeps. For daemon/store only. */
#pragma once

#include <jansson.h>

#include "daemon/model/roster.h"

struct codec {
	/* NULL without memory. */
	json_t *(*encode)(const struct entry *entry);
	/* Adds the entry to the user's model. Returns 0, -EBADMSG or -ENOMEM. */
	int (*decode)(struct user *user, uint64_t id, json_t *json);
};

extern const struct codec process_codec, watch_codec, finding_codec, heartbeat_codec;

/* jansson's "I" takes a signed number, and an unsigned one goes through it unharmed. */
#define AS_JSON(number) ((json_int_t)(number))
