#include "daemon/store/database.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>

#include "daemon/log.h"

#define FORMAT_VERSION 1
#define QUOTE(text) #text
#define QUOTED(macro) QUOTE(macro)

/* A commit appends whole pages, so small ones make it quick. A commit does not sync: it survives the daemon's death,
 * and a power cut takes the last commits but leaves the file sound. */
static const char settings[] = "PRAGMA page_size = 2048; PRAGMA cache_size = -192; PRAGMA temp_store = MEMORY;"
			       "PRAGMA auto_vacuum = INCREMENTAL;"
			       "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
			       "PRAGMA wal_autocheckpoint = 4000; PRAGMA journal_size_limit = 16777216;";

static const char schema[] =
	"BEGIN;"
	"CREATE TABLE images(id INTEGER PRIMARY KEY, record BLOB NOT NULL);"
	"CREATE TABLE numbers(id INTEGER PRIMARY KEY, process, watch, finding, source, revision);"
	"CREATE TABLE entries(key INTEGER PRIMARY KEY, uid INTEGER NOT NULL, json TEXT NOT NULL);"
	"CREATE TABLE reports(id INTEGER PRIMARY KEY, process, uid, pid, app, notable, size, summary, detail, series,"
	" watches);"
	"CREATE INDEX reports_by_process ON reports(process, uid);"
	"CREATE INDEX reports_by_pid ON reports(pid, process, uid);"
	"CREATE INDEX reports_by_age ON reports(uid, notable, id, size);"
	"CREATE TABLE done(id INTEGER PRIMARY KEY, segment, uid);"
	"CREATE INDEX done_by_segment ON done(segment, uid);"
	"PRAGMA user_version = " QUOTED(FORMAT_VERSION) "; COMMIT;";

static const char *const statements[STATEMENTS] = {
	[SQL_BEGIN] = "BEGIN",
	[SQL_COMMIT] = "COMMIT",
	[SQL_ROLLBACK] = "ROLLBACK",
	[SQL_CHECK] = "PRAGMA quick_check(1)",
	[SQL_ROOM] = ("SELECT page_count * page_size, freelist_count * page_size FROM pragma_page_count, "
	              "pragma_freelist_count, pragma_page_size"),
	[SQL_SHRINK] = "PRAGMA incremental_vacuum(256)",
	[SQL_IMAGES_ADD] = "INSERT INTO images VALUES (?, ?)",
	[SQL_IMAGES_ALL] = "SELECT id, record FROM images ORDER BY id",
	[SQL_IMAGES_TRIM] = "DELETE FROM images WHERE id = (SELECT min(id) FROM images) AND id <= ?",
	[SQL_NUMBERS_PUT] = "REPLACE INTO numbers VALUES (1, ?, ?, ?, ?, ?)",
	[SQL_NUMBERS_GET] = "SELECT process, watch, finding, source, revision FROM numbers",
	[SQL_ENTRY_PUT] = "REPLACE INTO entries VALUES (?, ?, ?)",
	[SQL_ENTRY_DELETE] = "DELETE FROM entries WHERE key = ?",
	[SQL_ENTRY_ALL] = "SELECT key, uid, json FROM entries ORDER BY key",
	[SQL_REPORT_ADD] = "INSERT INTO reports VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
	[SQL_REPORT_EVICT] = ("DELETE FROM reports WHERE id = "
	                      "(SELECT min(id) FROM reports WHERE uid = ? AND notable = ?) RETURNING size"),
	[SQL_REPORT_USE] = "SELECT uid, notable, count(*), sum(size) FROM reports GROUP BY uid, notable",
	[SQL_REPORT_AFTER] = ("SELECT process, pid, app, iif(?4 & 1, summary, ''), iif(?4 & 2, detail, ''), "
	                      "iif(?4 & 4, series, ''), iif(?4 & 8, watches, '') "
	                      "FROM reports INDEXED BY reports_by_process "
	                      "WHERE process > ?3 AND uid BETWEEN ?1 AND ?2 ORDER BY process LIMIT 1"),
	[SQL_REPORT_BEFORE] = ("SELECT process FROM reports INDEXED BY reports_by_pid WHERE uid BETWEEN ? AND ? "
	                       "AND pid = ? AND process < ? ORDER BY process DESC LIMIT 1"),
	[SQL_DONE_ADD] = "INSERT INTO done VALUES (NULL, ?, ?)",
	[SQL_DONE_TRIM] = "DELETE FROM done WHERE id <= (SELECT max(id) FROM done) - ?",
	[SQL_DONE_FIND] = "SELECT 1 FROM done WHERE segment = ? AND uid = ?",
};

int database_damaged(struct store *store, const char *why)
{
	snprintf(store->problem, sizeof(store->problem), "%s", why);
	store->damaged = true;
	return -EBADMSG;
}

static int database_error(struct store *store, int code)
{
	int cause = code == SQLITE_IOERR || code == SQLITE_CANTOPEN ? sqlite3_system_errno(store->database) : 0;

	/* Our statements are constant, so a plain error means that the tables are not ours. */
	if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR || code == SQLITE_CONSTRAINT)
		return database_damaged(store, sqlite3_errmsg(store->database));
	snprintf(store->problem, sizeof(store->problem), "%s", cause ? strerror(cause) : sqlite3_errstr(code));
	return code == SQLITE_FULL ? -ENOSPC : code == SQLITE_NOMEM ? -ENOMEM : -EIO;
}

static int database_run(struct store *store, const char *script, int (*row)(void *, int, char **, char **), void *to)
{
	int code = sqlite3_exec(store->database, script, row, to, nullptr);

	return code == SQLITE_OK ? 0 : database_error(store, code);
}

static int read_version(void *version, int count, char **values, char **)
{
	*(long *)version = count && values[0] ? strtol(values[0], nullptr, 10) : 0;
	return 0;
}

int database_open(struct store *store)
{
	int code = sqlite3_open_v2(store->path ? store->path : ":memory:", &store->database,
	                           SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, nullptr);
	long version = 0;

	if (code != SQLITE_OK)
		return database_error(store, code);

	int r = database_run(store, "PRAGMA locking_mode = EXCLUSIVE; PRAGMA user_version", read_version, &version);

	if (r == 0 && version > FORMAT_VERSION) {
		snprintf(store->problem, sizeof(store->problem),
		         "its format version %ld is newer than this statd's (%d); upgrade statd", version,
		         FORMAT_VERSION);
		return -EPROTO;
	}
	if (r == 0)
		r = database_run(store, settings, nullptr, nullptr);
	if (r == 0 && version < FORMAT_VERSION)
		r = database_run(store, schema, nullptr, nullptr);
	return r;
}

uint64_t database_file_size(const struct store *store, const char *suffix)
{
	char path[PATH_MAX + 8];
	struct stat status;

	snprintf(path, sizeof(path), "%s%s", store->path ? store->path : "", suffix);
	return store->path && stat(path, &status) == 0 ? (uint64_t)status.st_size : 0;
}

void database_close(struct store *store, bool untouched)
{
	for (size_t i = 0; i < STATEMENTS; i++) {
		sqlite3_finalize(store->statements[i]);
		store->statements[i] = nullptr;
	}
	if (store->database && untouched && database_file_size(store, "-wal"))
		sqlite3_db_config(store->database, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
	sqlite3_close(store->database);
	store->database = nullptr;
}

static int rename_aside(const char *path, char aside[PATH_MAX])
{
	char stamp[32], from[PATH_MAX + 8], to[PATH_MAX + 8];
	time_t now = time(nullptr);
	struct tm parts;

	do {
		strftime(stamp, sizeof(stamp), "%Y%m%dT%H%M%SZ", gmtime_r(&now, &parts));
		snprintf(aside, PATH_MAX, "%s.damaged-%s", path, stamp);
		now++;
	} while (access(aside, F_OK) == 0);
	snprintf(from, sizeof(from), "%s-wal", path);
	snprintf(to, sizeof(to), "%s-wal", aside);
	if (rename(from, to) < 0 && errno != ENOENT)
		return -errno;
	return rename(path, aside) < 0 && errno != ENOENT ? -errno : 0;
}

int database_set_aside(struct store *store)
{
	char aside[PATH_MAX];

	database_close(store, true);

	int r = store->path ? rename_aside(store->path, aside) : 0;

	if (r < 0) {
		snprintf(store->problem, sizeof(store->problem), "it is damaged, and cannot be renamed: %s",
		         strerror(-r));
		return -EIO;
	}
	if (store->path)
		log_line(LOG_ERR,
		         "the store is damaged (%s); it is set aside as %s, and a new one takes what could be read",
		         store->problem, aside);
	store->damaged = store->reports_counted = false;
	store->last_image = store->rewrite_after = store->log_bytes = store->rewritten_bytes = 0;
	r = database_open(store);
	store->damaged = r < 0;
	return r;
}

struct query query_start(struct store *store, enum statement statement, const char *types, ...)
{
	sqlite3_stmt **prepared = &store->statements[statement];
	int code = *prepared ? SQLITE_OK
	                     : sqlite3_prepare_v2(store->database, statements[statement], -1, prepared, nullptr);
	va_list arguments;

	va_start(arguments, types);
	for (int i = 0; types[i] && code == SQLITE_OK; i++) {
		if (types[i] == 'i') {
			code = sqlite3_bind_int64(*prepared, i + 1, (int64_t)va_arg(arguments, uint64_t));
		} else if (types[i] == 't') {
			code = sqlite3_bind_text(*prepared, i + 1, va_arg(arguments, const char *), -1, SQLITE_STATIC);
		} else {
			const void *bytes = va_arg(arguments, const void *);

			code = sqlite3_bind_blob64(*prepared, i + 1, bytes, va_arg(arguments, size_t), SQLITE_STATIC);
		}
	}
	va_end(arguments);
	return (struct query){ store, *prepared, code == SQLITE_OK ? 0 : database_error(store, code) };
}

int query_next(struct query *query)
{
	if (query->error)
		return query->error;

	int code = sqlite3_step(query->statement);

	return code == SQLITE_ROW ? 1 : code == SQLITE_DONE ? 0 : database_error(query->store, code);
}

void query_end(struct query *query)
{
	sqlite3_reset(query->statement);
}

int query_finish(struct query query)
{
	int r = query_next(&query);

	query_end(&query);
	return r < 0 ? r : 0;
}
