/* Series, and the shares that running processes have in them.
 *
 * A series' own tally is what the daemon retains: untracked pushes, and the totals of ended processes. A share is
 * the tally of one source. A dump merges the two. */
#pragma once

#include "daemon/model/order.h"
#include "daemon/model/tally.h"
#include "daemon/model/user.h"

/* What most pushed series never need. Until one does, it points to its app's. */
struct series_more {
	struct app *app;
	struct share *shares;
	union cell since;
	size_t pins; /* handles to it */
};

struct app {
	struct series_more more;
	struct user *user;
	size_t references;
	uint64_t seed;
	UT_hash_handle hh;
	char name[];
};

struct series {
	struct tally tally;
	struct series_more *more;
	char key[];
};

struct share {
	struct tally tally;
	union cell since;
	struct series *series;
	struct source *source;
	struct share *next, *prev; /* in its series */
	struct holding *holding;   /* of a resource */
	uint32_t offset;           /* of its record in the source's segment; 0 until that is read */
};

/* A tally with what it belongs to. `share` is NULL for the series' own. */
struct part {
	struct series *series;
	struct share *share;
};

static inline struct key series_key(const struct series *series)
{
	return (struct key){ series->key, series->tally.key_size };
}

static inline struct app *series_app(const struct series *series)
{
	return series->more->app;
}

static inline struct rank series_rank(const struct series *series)
{
	return (struct rank){ series_key(series), series_app(series)->name, series_app(series)->user->uid };
}

static inline struct tally *part_tally(struct part part)
{
	return part.share ? &part.share->tally : &part.series->tally;
}

/* NULL for a series that has none of its own. */
static inline union cell *part_since(struct part part)
{
	if (part.share)
		return &part.share->since;
	return part.series->more == &series_app(part.series)->more ? nullptr : &part.series->more->since;
}

/* Unless said otherwise, these return 0, -EDQUOT or -ENOMEM. */

/* Gives a reference, for app_put(). */
int app_get(struct user *user, const char *name, struct app **ret_app);
void app_put(struct app *app);

void series_indexes_init(struct model *model);

/* Finds or makes the series, and the share of `source` in it unless that is NULL. Returns 1 if it made the part. */
int part_get(struct app *app, struct source *source, struct key key, struct part *ret_part);
/* NULL if the source has none. */
struct share *share_find(struct series *series, struct source *source);
/* Frees a part that is absent, clean and not pinned, and then its series if that is so too. */
void part_release(struct part part);

/* Gives a series a `since` cell, and lets it be pinned. */
int series_widen(struct series *series);
void series_pin(struct series *series);
void series_unpin(struct series *series);

/* Makes room for `more` in the tally, within its user's memory. */
int part_reserve(struct part part, union cell more);
/* Puts the part on the model's dirty list, where model_reserve_dirty() has made room. */
void part_touch(struct part part);
/* Replaces the part's tally with this one, whose cells it takes. */
void part_replace(struct part part, struct tally *tally, union cell *since);
void part_clear(struct part part);
