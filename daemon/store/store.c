#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>

#include "daemon/log.h"
#include "daemon/store/database.h"

#define LOG_SLACK (8 * MIB) /* the log is rewritten when it is this much more than twice what it needs */

static int touch_series(void *model, struct series *series)
{
	int r = model_reserve_dirty(model, 1);

	if (r == 0 && (series->tally.flags & TALLY_PRESENT))
		part_touch((struct part){ series, nullptr });
	for (struct share *share = series->more->shares; share && r == 0; share = share->next) {
		r = model_reserve_dirty(model, 1);
		if (r == 0 && (share->tally.flags & TALLY_PRESENT))
			part_touch((struct part){ series, share });
	}
	return r;
}

int store_touch_series(struct store *store, struct cursor *cursor, size_t most)
{
	static const struct filter everything = { .reach.everyone = true };

	return cursor_series(cursor, store->model, &everything, most, touch_series, store->model);
}

/* Starts an empty store, for the next commit to fill with all that the model holds. */
static int store_renew(struct store *store)
{
	struct roster *rosters[] = { &store->model->watches, &store->model->findings };
	const struct list *processes = &store->model->processes.entries;
	int r = store_touch_series(store, &(struct cursor){}, SIZE_MAX);

	for (size_t i = 0; i < LENGTH(rosters); i++)
		for (size_t j = 0; j < rosters[i]->entries.count; j++)
			roster_touch(rosters[i], rosters[i]->entries.items[j]);
	for (size_t i = 0; i < processes->count; i++)
		process_checkpoint(processes->items[i]);
	return r < 0 ? r : database_set_aside(store);
}

static int store_check(struct store *store)
{
	AUTO(query_end) struct query query = query_start(store, SQL_CHECK, "");
	int r = query_next(&query);

	return r > 0 && strcmp(query_text(&query, 0), "ok") != 0 ? database_damaged(store, query_text(&query, 0)) : r;
}

static int store_load(struct store *store)
{
	store->model->restoring = true;

	int r = entries_load(store);

	if (r == 0)
		r = images_load(store);
	store->model->restoring = false;
	model_settle(store->model);
	return r < 0 ? r : store_check(store);
}

static int store_lock(struct store *store, const char *folder)
{
	store->lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (store->lock < 0)
		return log_failure(-errno, "cannot open the state folder %s: %m", folder);
	if (flock(store->lock, LOCK_EX | LOCK_NB) < 0)
		return log_failure(-EBUSY, "another statd is already using the store in %s", folder);
	if (asprintf(&store->path, "%s%s/statd.db", folder[0] == '/' ? "" : "./", folder) < 0) {
		store->path = nullptr;
		return log_failure(-ENOMEM, "out of memory");
	}
	return 0;
}

static int store_start(struct store *store, const char *folder)
{
	int r = folder ? store_lock(store, folder) : 0;

	if (r < 0)
		return r;
	r = database_open(store);
	if (r == 0 && folder)
		r = store_load(store);
	if (r == -EBADMSG)
		r = store_renew(store);
	if (r < 0)
		return log_failure(r, "cannot use the store %s: %s", folder ? store->path : "in memory",
		                   r == -ENOMEM ? "out of memory" : store->problem);
	return 0;
}

int store_open(const char *folder, struct model *model, struct store **ret_store)
{
	struct store *store = calloc(1, sizeof(*store));

	if (!store)
		return log_failure(-ENOMEM, "out of memory");
	store->model = model;
	store->lock = -1;

	int r = store_start(store, folder);

	if (r < 0) {
		database_close(store, true);
		store_close(store);
		return r;
	}
	*ret_store = store;
	return 0;
}

void store_close(struct store *store)
{
	if (!store)
		return;
	database_close(store, store->damaged);
	drop_fd(&store->lock);
	buffer_free(&store->record);
	free(store->path);
	free(store);
}

static int store_write(struct store *store)
{
	int r = store->path ? images_save(store) : 0;

	if (r == 0 && store->path && model_dirty_entries(store->model))
		r = entries_save(store);
	for (const struct entry *entry = store->model->processes.dirty; entry && r == 0; entry = entry->next_dirty)
		r = report_save(store, CONTAINER_OF(entry, struct process, entry));
	return r;
}

static int store_transact(struct store *store)
{
	/* One statement is a transaction by itself, and a quicker one. */
	bool alone = images_fit_one_record(store) && !model_dirty_entries(store->model);
	int r = alone ? 0 : query_finish(query_start(store, SQL_BEGIN, ""));

	if (r == 0)
		r = store_write(store);
	if (r == 0 && !alone)
		r = query_finish(query_start(store, SQL_COMMIT, ""));
	if (r == 0)
		return 0;
	if (!sqlite3_get_autocommit(store->database))
		query_finish(query_start(store, SQL_ROLLBACK, ""));
	store->reports_counted = false;
	/* The write-ahead log only starts over after a checkpoint, and then it needs no new room. */
	sqlite3_wal_checkpoint(store->database, nullptr);
	return r;
}

int store_commit(struct store *store)
{
	struct model *model = store->model;
	int r = store->damaged ? -EBADMSG : 0;

	if (r == 0 && (store->path || model->processes.dirty))
		r = store_transact(store);
	if (r < 0)
		return r;
	for (struct entry *entry = model->processes.dirty; entry; entry = entry->next_dirty)
		report_clear(&CONTAINER_OF(entry, struct process, entry)->report);
	model_settle(model);
	return 0;
}

int store_mend(struct store *store)
{
	return store->damaged ? store_renew(store) : 0;
}

bool store_wants_rewrite(const struct store *store)
{
	uint64_t held = store->model->quota.host_used[LIMIT_MEMORY];
	double needed = (double)store->rewritten_bytes;

	/* What has left the model since then is not needed in the log either. */
	if (held < store->rewritten_held)
		needed *= (double)held / (double)store->rewritten_held;
	return store->log_bytes > 2 * (uint64_t)needed + LOG_SLACK;
}

void store_begin_rewrite(struct store *store)
{
	store->rewrite_after = store->last_image;
	store->rewritten_held = store->model->quota.host_used[LIMIT_MEMORY];
	store->log_bytes = 0;
}

int store_trim(struct store *store, uint64_t deadline)
{
	int r = query_finish(query_start(store, SQL_BEGIN, "")), deleted = 1;

	store->rewritten_bytes = store->log_bytes;
	store->rewritten_held = greatest(store->rewritten_held, store->model->quota.host_used[LIMIT_MEMORY]);
	while (r == 0 && deleted && clock_ns(CLOCK_MONOTONIC) < deadline) {
		r = query_finish(query_start(store, SQL_IMAGES_TRIM, "i", store->rewrite_after));
		deleted = sqlite3_changes(store->database);
	}
	if (r == 0)
		r = query_finish(query_start(store, SQL_COMMIT, ""));
	if (!sqlite3_get_autocommit(store->database))
		query_finish(query_start(store, SQL_ROLLBACK, ""));
	return r < 0 ? r : deleted;
}

/* The log soon fills the room that a rewrite freed, so only far more than that is worth giving back. */
static int judge_room(struct store *store)
{
	AUTO(query_end) struct query query = query_start(store, SQL_ROOM, "");
	int r = query_next(&query);
	uint64_t size = r > 0 ? query_number(&query, 0) : 0, vacant = r > 0 ? query_number(&query, 1) : 0;
	bool worth_it = store->shrinking ? LOG_SLACK < vacant && vacant < store->shrinking
	                                 : vacant > 4 * (size - vacant + LOG_SLACK);

	store->shrinking = worth_it ? vacant : 0;
	return r;
}

int store_shrink(struct store *store)
{
	bool was_shrinking = store->shrinking;
	int r = judge_room(store);

	if (store->shrinking) {
		AUTO(query_end) struct query query = query_start(store, SQL_SHRINK, "");

		while ((r = query_next(&query)) > 0)
			continue;
	} else if (was_shrinking) {
		sqlite3_wal_checkpoint_v2(store->database, nullptr, SQLITE_CHECKPOINT_TRUNCATE, nullptr, nullptr);
	}
	return r < 0 ? r : store->shrinking > 0;
}

void store_drop_cache(struct store *store)
{
	if (store->database)
		sqlite3_db_release_memory(store->database);
}

const char *store_path(const struct store *store)
{
	return store->path;
}

uint64_t store_size(const struct store *store)
{
	return database_file_size(store, "") + database_file_size(store, "-wal");
}

const char *store_problem(const struct store *store)
{
	return store->problem[0] ? store->problem : "out of memory";
}
