/* The store, in SQLite. Failures are -ENOSPC, -EIO, -ENOMEM, or -EBADMSG if it is damaged; store_problem() has the
 * words. */
#pragma once

#include "daemon/model/model.h"
#include "daemon/model/process.h"
#include "daemon/model/query.h"

struct store;

/* Opens or makes the store in `folder`, and loads the empty model from it. A damaged one is set aside. Without a
 * folder, it lives in memory and keeps only reports. Logs why it fails. */
int store_open(const char *folder, struct model *model, struct store **ret_store);
void store_close(struct store *store);

/* Writes all that is dirty in one transaction, and then settles the model. On failure, nothing changes. */
int store_commit(struct store *store);
/* Replaces a store that was found damaged with an empty one, and makes all the model dirty. */
int store_mend(struct store *store);

/* Series are kept as a log of images, which the caller now and then makes short: it begins a rewrite, touches and
 * commits every part, then trims until that returns 0, and then shrinks the file until that returns 0. */
bool store_wants_rewrite(const struct store *store);
void store_begin_rewrite(struct store *store);
int store_touch_series(struct store *store, struct cursor *cursor, size_t most);
int store_trim(struct store *store, uint64_t deadline);
int store_shrink(struct store *store);

void store_drop_cache(struct store *store);

/* NULL if it lives in memory. */
const char *store_path(const struct store *store);
uint64_t store_size(const struct store *store);
const char *store_problem(const struct store *store);

/* Whether this segment was folded already. */
bool store_segment_done(struct store *store, uid_t uid, uint64_t segment_id);

enum report_part {
	REPORT_SUMMARY = 1 << 0,
	REPORT_DETAIL = 1 << 1,
	REPORT_SERIES = 1 << 2,
	REPORT_WATCHES = 1 << 3,
};

struct stored_report {
	uint64_t process;
	pid_t pid;
	char app[NAME_BYTES_MAX + 1];
	struct report report;
};

/* Reads parts of the report with the next higher process id, among the filter's users. Returns 1, 0 if there is
 * none, or a failure. The caller clears the report. */
int store_report_after(struct store *store, const struct filter *filter, uint64_t after, unsigned parts,
                       struct stored_report *ret_report);
/* The id of the latest process below `before` that had this pid, among the filter's users; or 0. */
uint64_t store_report_before(struct store *store, const struct filter *filter, pid_t pid, uint64_t before);
