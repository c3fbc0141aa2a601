/* The SQLite file and its statements. For daemon/store only. */
#pragma once

#include <sqlite3.h>

#include "daemon/buffer.h"
#include "daemon/store/store.h"

enum statement {
	SQL_BEGIN,
	SQL_COMMIT,
	SQL_ROLLBACK,
	SQL_CHECK,
	SQL_ROOM,
	SQL_SHRINK,
	SQL_IMAGES_ADD,
	SQL_IMAGES_ALL,
	SQL_IMAGES_TRIM,
	SQL_NUMBERS_PUT,
	SQL_NUMBERS_GET,
	SQL_ENTRY_PUT,
	SQL_ENTRY_DELETE,
	SQL_ENTRY_ALL,
	SQL_REPORT_ADD,
	SQL_REPORT_EVICT,
	SQL_REPORT_USE,
	SQL_REPORT_AFTER,
	SQL_REPORT_BEFORE,
	SQL_DONE_ADD,
	SQL_DONE_TRIM,
	SQL_DONE_FIND,
	STATEMENTS,
};

struct store {
	struct model *model;
	char *path;
	int lock;
	sqlite3 *database;
	sqlite3_stmt *statements[STATEMENTS];
	char problem[200];
	bool damaged;
	bool reports_counted;

	struct buffer record;
	uint64_t last_image;    /* the id of the log's newest record */
	uint64_t rewrite_after; /* records up to this one go when the rewrite ends */
	uint64_t log_bytes, rewritten_bytes;
	uint64_t rewritten_held; /* the model's bytes during that rewrite */
	uint64_t shrinking;      /* the vacant bytes before the last step of a shrink, or 0 */
};

/* Opens the file at `store->path`, or memory, and makes the tables if it is new. -EPROTO for a newer format. */
int database_open(struct store *store);
uint64_t database_file_size(const struct store *store, const char *suffix);
/* With `untouched`, the write-ahead log is left as it is. */
void database_close(struct store *store, bool untouched);
/* Closes the database, renames its files, and opens an empty one. */
int database_set_aside(struct store *store);

/* Notes why the store is taken for damaged. Returns -EBADMSG. */
int database_damaged(struct store *store, const char *why);

/* A running statement, which cleanup resets. */
struct query {
	struct store *store;
	sqlite3_stmt *statement;
	int error;
};

/* `types` has a letter for each parameter: i for a uint64_t, t for a string, b for bytes and their size_t. */
struct query query_start(struct store *store, enum statement statement, const char *types, ...);
/* Returns 1 for a row, 0 at the end, or a failure. */
int query_next(struct query *query);
void query_end(struct query *query);
/* Runs a statement that gives no rows. */
int query_finish(struct query query);

static inline uint64_t query_number(const struct query *query, int column)
{
	return (uint64_t)sqlite3_column_int64(query->statement, column);
}

static inline const char *query_text(const struct query *query, int column)
{
	const char *text = (const char *)sqlite3_column_text(query->statement, column);

	return text ? text : "";
}

/* The parts of a commit and of loading. */
bool images_fit_one_record(const struct store *store);
int images_save(struct store *store);
int images_load(struct store *store);
int entries_save(struct store *store);
int entries_load(struct store *store);
int report_save(struct store *store, const struct process *process);
