/* The registry of the tensor watches that JSON clients have added. The library's own stay in its segment. */
#pragma once

#include "daemon/model/roster.h"
#include "daemon/model/series.h"
#include "proto/verdict.h"

struct watch_tensor {
	uint64_t address, size;
	char dtype[12];
	bool has_address, frozen, allow_inf;
};

struct named_sample {
	struct tensor_sample sample;
	char op[NAME_BYTES_MAX + 1];
};

#define WATCH_SAMPLES_KEPT (WATCH_HISTORY_SLOTS - 1)

struct watch_history {
	uint64_t count; /* of all samples ever; number n lies at n % WATCH_SAMPLES_KEPT */
	struct named_sample samples[WATCH_SAMPLES_KEPT];
};

/* A watch of either sort, as a dump shows it. */
struct watch_view {
	const struct process *process;
	const struct app *app;
	char name[NAME_BYTES_MAX + 1];
	struct watch_tensor tensor;
	bool ordered, unreadable, suspect;
	uint64_t checks;
	bool sampled;
	struct named_sample last;
};

struct watch {
	struct entry entry;
	struct process *process; /* NULL if the daemon owns it */
	struct app *app;
	struct watch_tensor tensor;
	struct judge judge;
	struct watch_history *history;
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

void watch_view(const struct watch *watch, struct watch_view *ret_view);

/* Judges and keeps the next sample, and raises what follows from it. Returns 0, -EDQUOT or -ENOMEM. */
int watch_sample(struct watch *watch, struct named_sample *sample);
