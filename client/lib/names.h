/* Everything that the program has got, by name and by handle. It outlives a fork, which is why old handles work. */
#pragma once

#include "proto/key.h"

/* What has a handle but is no series. */
#define KIND_HEARTBEAT ((enum kind)(KIND_RESOURCE + 1))
#define KIND_SPAN ((enum kind)(KIND_RESOURCE + 2))

struct entry {
	struct entry *meaning; /* itself, or the entry with the same labels in sorted order */
	uint64_t hash;
	uint64_t setting;     /* a resource's flags, or a heartbeat's timeout */
	uint64_t inheritance; /* of a resource: how many were live at the last fork */
	struct entry *older_resource;
	uint32_t id; /* the handle; spans are numbered apart from the rest */
	uint16_t key_size;
	uint8_t kind;
	bool ready; /* a get of it has succeeded */
	char key[];
};

/* What the program passed to a get. */
struct request {
	enum kind kind;
	const char *name;
	const char *const *labels;
	uint64_t setting;
};

/* The entry that was entered by just this spelling, or NULL. Takes no lock. */
struct entry *names_find(const struct request *request);

/* The calls below need the process's lock. */

/* Finds or adds the entry. Returns 0, or an error that statd.h lists for a get. */
int names_enter(const struct request *request, struct entry **ret_entry);

/* NULL unless `id` is a handle of this kind. */
struct entry *names_entry(enum kind kind, uint32_t id);
uint32_t names_span_count(void);
/* The newest resource, from which `older_resource` leads to the rest. */
struct entry *names_resources(void);
