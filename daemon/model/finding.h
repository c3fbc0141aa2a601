/* A finding: one conclusion, with a sentence that a person can act on. */
#pragma once

#include <jansson.h>

#include "daemon/model/roster.h"
#include "daemon/model/user.h"

#define FINDINGS_MAX 1000 /* for each user; older ones make way */

enum finding_text {
	FINDING_KIND,
	FINDING_APP,
	FINDING_NAME,
	FINDING_OP,
	FINDING_MESSAGE,
	FINDING_DETAILS, /* a JSON object of further members */
	FINDING_TEXTS,
};

struct finding {
	struct entry entry;
	struct finding *next, *prev; /* among its user's */
	uint64_t revision, at, resolved_at;
	uint64_t process;
	pid_t pid;
	char *texts[FINDING_TEXTS]; /* NULL where one does not apply */
	uint64_t count;             /* of what was dropped */
	bool announced;             /* in the log */
};

/* What to raise. With a process, `user` and `app` may be left out. */
struct claim {
	struct user *user;
	struct process *process;
	const char *kind, *app, *name, *op, *message;
	json_t *details; /* taken; may be NULL */
	uint64_t at;     /* 0 for now */
};

/* NULL without memory. */
struct finding *finding_raise(struct claim claim);
/* Adds a finding that was made whole, and takes it in any case. Returns 0 or -ENOMEM. */
int finding_enter(struct finding *finding);
/* Replaces the message, and the details, which it takes. */
void finding_revise(struct finding *finding, const char *message, json_t *details);
void finding_resolve(struct model *model, uint64_t id);
/* It is freed once the store knows. */
void finding_remove(struct finding *finding);
void finding_free(struct finding *finding);
