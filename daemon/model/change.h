/* A change to many series that happens whole or not at all, and that can be taken back if the store refuses it. */
#pragma once

#include "daemon/model/series.h"

enum verb {
	VERB_ADD,
	VERB_ADD_UNPAIRED,
	VERB_SET, /* of a gauge */
	VERB_RESET,
	VERB_FORGET,
};

struct step {
	struct part part;
	union cell amount;
	uint8_t verb, kind;
	bool made;  /* the part is new */
	bool saved; /* the two below hold what the part was before */
	struct tally tally;
	union cell since;
};

struct change {
	struct model *model;
	struct step *steps;
	size_t count, capacity;
	size_t dirty_series, dirty_shares; /* the lengths of the model's lists before */
};

/* Each notes a step and takes `amount`, but changes no figure yet. Returns 0, -EDQUOT or -ENOMEM. */
int change_named(struct change *change, struct app *app, struct source *source, struct key key, enum verb verb,
                 union cell amount);
int change_part(struct change *change, struct part part, enum verb verb, union cell amount);

/* Applies all steps, or returns -ENOMEM and applies none. */
int change_apply(struct change *change, bool undoable);
/* After an undoable change_apply(), and before anything else touches the model. */
void change_undo(struct change *change);

/* Leaves the change empty, for use again. Parts that were made but stayed absent are freed. */
void change_end(struct change *change);
void change_free(struct change *change);
