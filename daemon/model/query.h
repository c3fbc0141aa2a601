/* The one cursor over series: it applies access, filter and grouping for every output. */
#pragma once

#include "daemon/model/series.h"

enum grouping {
	BY_APP,
	BY_PROCESS,
	BY_NAME,
};

#define GLOB_BYTES_MAX 1000

/* Empty texts, a 0 process and a 0 kind select everything. */
struct filter {
	struct reach reach;
	char match[GLOB_BYTES_MAX + 1], app[NAME_BYTES_MAX + 1];
	bool one_user;
	uid_t uid;
	uint64_t process, first_process; /* that one alone; that one and the later ones */
	enum kind kind;
	bool literal; /* `match` is a name, not a glob */
	bool totals;  /* rows ignore `reset`, and leave out the last period */
	bool shallow; /* the visitor looks at no shares, so they do not shorten a slice */
};

bool filter_user(const struct filter *filter, const struct user *user);
bool filter_app_name(const struct filter *filter, const char *app);
bool filter_app(const struct filter *filter, const struct user *user, const char *app);
/* 0 stands for what belongs to no process. */
bool filter_process(const struct filter *filter, uint64_t process);
/* A name that is spelled just like the glob matches too. */
bool filter_name(const struct filter *filter, const char *name);

/* One line of a dump. */
struct row {
	struct key key;
	enum kind kind;
	const char *app; /* NULL where several were merged, like `user` */
	const struct user *user;
	uint64_t process; /* 0 for what the daemon retains, and in other groupings */
	pid_t pid;

	size_t parts;
	union cell shown, last;
	double min, max;     /* of a gauge */
	struct balance live; /* of a resource */
	bool unpaired;
};

/* Merges a part's figures into a row that started zeroed. Returns 0 or -ENOMEM. */
int row_merge(struct row *row, struct part part);
void row_clear(struct row *row);

typedef void row_visitor(void *context, const struct row *row);

/* Keeps its place while the model changes. Starts zeroed. */
struct cursor {
	bool started, done;
	bool enough;  /* a visitor sets it to end the slice early */
	bool crowded; /* it walks the model's order: the filter's series are too many to sort */
	size_t key_size;
	uid_t uid;
	char app[NAME_BYTES_MAX + 1], key[KEY_BYTES_MAX];
};

bool cursor_has_passed(const struct cursor *cursor, struct rank rank);
/* Puts the cursor behind all series of this name and kind. */
void cursor_pass_name(struct cursor *cursor, const char *name, enum kind kind);

/* Each goes on over about `most` series and shares, and sets `done` after the last. They return 0, or the first
 * failure. */

/* The visitor may change figures, but must not add or free series. */
int cursor_series(struct cursor *cursor, struct model *model, const struct filter *filter, size_t most,
                  int (*visit)(void *context, struct series *series), void *context);
/* If the filter names processes, `by` is BY_PROCESS, and a slice may go on until the visitor has had enough. */
int cursor_rows(struct cursor *cursor, struct model *model, const struct filter *filter, enum grouping by, size_t most,
                row_visitor *visit, void *context);
