/* The registry of tensor watches. */
#pragma once

#include "daemon/model/roster.h"
#include "daemon/model/series.h"

struct watch_tensor {
	uint64_t address, size;
	char dtype[12];
	bool has_address, frozen, allow_inf;
};

struct watch {
	struct entry entry;
	struct process *process; /* NULL if the daemon owns it */
	struct app *app;
	struct watch_tensor tensor;
	UT_hash_handle hh; /* among its process's watches, or else its user's */
	char name[];
};

/* Makes a watch that is not registered yet. Returns 0, -EDQUOT or -ENOMEM. */
int watch_new(struct user *user, struct process *process, const char *app, const char *name, struct watch **ret_watch);
void watch_free(struct watch *watch);

struct watch *watch_find(const struct user *user, const struct process *process, const char *name);
/* Registers it under a name that is free. Returns 0, -EDQUOT or -ENOMEM. */
int watch_enter(struct watch *watch);
/* It is freed once the store knows, and may enter again until then. */
void watch_leave(struct watch *watch);
