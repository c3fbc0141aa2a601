/* The reports of ended processes, and the ids of their segments. */
#include <errno.h>

#include "daemon/store/database.h"
#include "proto/text.h"

#define DONE_KEPT UINT64_C(100000)

/* For each user: ordinary reports, and notable ones. */
static const struct shelf_use shelf_limits[] = { { 10000, 64 * MIB }, { 2000, 64 * MIB } };

static int reports_count(struct store *store)
{
	AUTO(query_end) struct query query = query_start(store, SQL_REPORT_USE, "");
	int r;

	for (struct user *user = store->model->users; user; user = user->hh.next)
		memset(user->reports, 0, sizeof(user->reports));
	while ((r = query_next(&query)) > 0) {
		struct user *user = user_get(store->model, (uid_t)query_number(&query, 0));

		if (!user)
			return -ENOMEM;
		user->reports[query_number(&query, 1) != 0] =
			(struct shelf_use){ query_number(&query, 2), query_number(&query, 3) };
	}
	store->reports_counted = r == 0;
	return r;
}

static int report_evict(struct store *store, struct user *user, bool notable)
{
	AUTO(query_end)
	struct query query = query_start(store, SQL_REPORT_EVICT, "ii", (uint64_t)user->uid, (uint64_t)notable);
	struct shelf_use *use = &user->reports[notable];
	int r = query_next(&query);

	*use = r > 0 ? (struct shelf_use){ use->count - 1, count_subtract(use->bytes, query_number(&query, 0)) }
	             : (struct shelf_use){};
	return r < 0 ? r : 0;
}

static int report_add(struct store *store, const struct process *process)
{
	const struct report *report = &process->report;
	struct user *user = process->entry.user;
	const struct shelf_use *limit = &shelf_limits[process->notable];
	struct shelf_use *use = &user->reports[process->notable];
	uint64_t size = strlen(report->summary) + strlen(report->detail) + report->series_size + report->watches_size;
	int r = store->reports_counted ? 0 : reports_count(store);

	while (r == 0 && use->count && (use->count >= limit->count || use->bytes + size > limit->bytes))
		r = report_evict(store, user, process->notable);
	if (r < 0)
		return r;
	use->count++;
	use->bytes += size;
	return query_finish(query_start(store, SQL_REPORT_ADD, "iiitiittbb", process->entry.id, (uint64_t)user->uid,
	                                (uint64_t)process->pid, process->app->name, (uint64_t)process->notable, size,
	                                report->summary, report->detail, report->series, report->series_size,
	                                report->watches, report->watches_size));
}

static int segments_mark_done(struct store *store, const struct process *process)
{
	uid_t uid = process->entry.user->uid;
	int r = 0;

	for (const struct source *source = process->sources; source && r == 0; source = source->next)
		if (source->segment_id && !store_segment_done(store, uid, source->segment_id))
			r = query_finish(query_start(store, SQL_DONE_ADD, "ii", source->segment_id, (uint64_t)uid));
	return r < 0 ? r : query_finish(query_start(store, SQL_DONE_TRIM, "i", DONE_KEPT));
}

int report_save(struct store *store, const struct process *process)
{
	int r = process->report.summary ? report_add(store, process) : 0;

	return r == 0 && process->state != PROCESS_RUNNING ? segments_mark_done(store, process) : r;
}

bool store_segment_done(struct store *store, uid_t uid, uint64_t segment_id)
{
	AUTO(query_end) struct query query = query_start(store, SQL_DONE_FIND, "ii", segment_id, (uint64_t)uid);

	return query_next(&query) > 0;
}

/* The lowest and the highest uid that the filter lets through. */
static pair filter_uids(const struct filter *filter)
{
	pair range = filter->reach.everyone ? (pair){ 0, UINT32_MAX } : (pair){ filter->reach.uid, filter->reach.uid };

	return filter->one_user ? (pair){ greatest(range[0], filter->uid), least(range[1], filter->uid) } : range;
}

static char *copy_blob(const struct query *query, int column, size_t *ret_size)
{
	const void *bytes = sqlite3_column_blob(query->statement, column);

	*ret_size = bytes ? (size_t)sqlite3_column_bytes(query->statement, column) : 0;

	char *copy = malloc(*ret_size + 1);

	return copy && bytes ? memcpy(copy, bytes, *ret_size) : copy;
}

int store_report_after(struct store *store, const struct filter *filter, uint64_t after, unsigned parts,
                       struct stored_report *ret_report)
{
	pair uids = filter_uids(filter);
	AUTO(query_end)
	struct query query = query_start(store, SQL_REPORT_AFTER, "iiii", uids[0], uids[1], after, (uint64_t)parts);
	int r = query_next(&query);

	if (r <= 0)
		return r;

	struct report report = { .summary = strdup(query_text(&query, 3)), .detail = strdup(query_text(&query, 4)) };

	report.series = copy_blob(&query, 5, &report.series_size);
	report.watches = copy_blob(&query, 6, &report.watches_size);
	if (!report.summary || !report.detail || !report.series || !report.watches) {
		report_clear(&report);
		return -ENOMEM;
	}
	*ret_report = (struct stored_report){ query_number(&query, 0), (pid_t)query_number(&query, 1), "", report };
	text_copy(ret_report->app, sizeof(ret_report->app), query_text(&query, 2), SIZE_MAX);
	return 1;
}

uint64_t store_report_before(struct store *store, const struct filter *filter, pid_t pid, uint64_t before)
{
	pair uids = filter_uids(filter);
	AUTO(query_end)
	struct query query = query_start(store, SQL_REPORT_BEFORE, "iiii", uids[0], uids[1], (uint64_t)pid,
	                                 least(before, COUNT_MAX));

	return query_next(&query) > 0 ? query_number(&query, 0) : 0;
}
