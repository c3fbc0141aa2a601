#include "daemon/output/report.h"

#include <errno.h>

#include "daemon/model/model.h"
#include "daemon/output/json.h"

#define REPORT_SERIES_BYTES MIB

static int share_compare(const void *a, const void *b)
{
	return series_compare(&(*(struct share *const *)a)->series, &(*(struct share *const *)b)->series);
}

/* Resources come first, since they explain most. Returns how many shares there are in all. */
static size_t gather_shares(struct process *process, struct share *shares[REPORT_SERIES_MAX])
{
	static const enum kind kinds[] = { KIND_RESOURCE, KIND_COUNTER };
	size_t count = 0;

	for (size_t k = 0; k < LENGTH(kinds); k++) {
		for (struct source *source = process->sources; source; source = source->next) {
			const struct list *list = source_list(source, kinds[k]);

			for (size_t i = 0; i < list->count && count + i < REPORT_SERIES_MAX; i++)
				shares[count + i] = list->items[i];
			count += list->count;
		}
	}
	return count;
}

/* Each series is the size of its key, that key, and two strings: its app and its JSON. Returns how many were left out.
 */
static size_t compose_series(struct buffer *out, struct process *process)
{
	struct share *shares[REPORT_SERIES_MAX];
	size_t all = gather_shares(process, shares), count = least(all, REPORT_SERIES_MAX), done = 0;

	qsort(shares, count, sizeof(struct share *), share_compare);
	while (done < count && out->size < REPORT_SERIES_BYTES) {
		struct row row = { .process = process->entry.id, .pid = process->pid };
		struct series *series = shares[done]->series;

		for (; done < count && shares[done]->series == series; done++)
			out->failed |= row_merge(&row, (struct part){ series, shares[done] }) < 0;
		if (row.parts) {
			buffer_put(out, &series->tally.key_size, sizeof(uint16_t));
			buffer_put(out, series->key, series->tally.key_size);
			buffer_put(out, row.app, strlen(row.app) + 1);
			write_row(&(struct writer){ .out = out }, &row, BY_PROCESS,
			          process->entry.user->model->period.last_length);
			buffer_put_byte(out, '\0');
		}
		row_clear(&row);
	}
	return all - done;
}

/* Each watch is four strings: its name, its app, its JSON, and that of its history or nothing. */
void report_put_watch(struct buffer *watches, const struct watch_view *view, const struct watch_history *history)
{
	buffer_put(watches, view->name, strlen(view->name) + 1);
	buffer_put(watches, view->app->name, strlen(view->app->name) + 1);
	write_watch(&(struct writer){ .out = watches }, view);
	buffer_put_byte(watches, '\0');
	if (history)
		write_samples(&(struct writer){ .out = watches }, history);
	buffer_put_byte(watches, '\0');
}

int report_compose(struct process *process, const struct thread *threads, struct buffer *watches, uint64_t wall_ahead)
{
	struct buffer summary = {}, detail = {}, series = {};
	struct writer writer = { .out = &summary };
	struct report *report = &process->report;

	write_process_summary(&writer, process);
	write_count(&writer, "series_omitted", compose_series(&series, process));
	write_process_detail(&(struct writer){ .out = &detail }, process, threads, wall_ahead);
	report->series_size = series.size;
	report->watches_size = watches->size;
	report->summary = buffer_take(&summary);
	report->detail = buffer_take(&detail);
	report->series = buffer_take(&series);
	report->watches = buffer_take(watches);
	if (report->summary && report->detail && report->series && report->watches)
		return 0;
	report_clear(report);
	return -ENOMEM;
}

static const char *next_string(const char **at, const char *end)
{
	const char *string = *at, *nul = string ? memchr(string, '\0', (size_t)(end - string)) : nullptr;

	*at = nul ? nul + 1 : nullptr;
	return nul ? string : nullptr;
}

static struct key next_key(const char **at, const char *end)
{
	const char *bytes = *at;
	uint16_t size = UINT16_MAX;

	if (end - bytes >= (ptrdiff_t)sizeof(size)) {
		memcpy(&size, bytes, sizeof(size));
		bytes += sizeof(size);
	}
	*at = size < end - bytes ? bytes + size : nullptr;
	return (struct key){ bytes, size };
}

static bool selects(const struct filter *filter, const char *name, const char *app)
{
	return filter_name(filter, name) && filter_app_name(filter, app);
}

void write_report_series(struct writer *writer, const struct report *report, const struct filter *filter,
                         const struct cursor *cursor, uid_t uid)
{
	const char *at = report->series, *end = at ? at + report->series_size : nullptr;

	while (at) {
		struct key key = next_key(&at, end);
		const char *app = next_string(&at, end), *json = next_string(&at, end);

		if (json && selects(filter, key.bytes, app) &&
		    (!filter->kind || (key_valid(key) && key_kind(key) == filter->kind)) &&
		    !(cursor && cursor_has_passed(cursor, (struct rank){ key, app, uid })))
			write_raw(writer, nullptr, json, strlen(json));
	}
}

struct kept_watch {
	const char *name, *app, *json, *history;
};

/* Start with a zeroed `watch`. */
static bool next_watch(const struct report *report, struct kept_watch *watch)
{
	const char *at = watch->history ? watch->history + strlen(watch->history) + 1 : report->watches;
	const char *end = at ? report->watches + report->watches_size : nullptr;

	watch->name = next_string(&at, end);
	watch->app = next_string(&at, end);
	watch->json = next_string(&at, end);
	watch->history = next_string(&at, end);
	return watch->history;
}

void write_report_watches(struct writer *writer, const struct report *report, const struct filter *filter)
{
	for (struct kept_watch watch = {}; next_watch(report, &watch);)
		if (selects(filter, watch.name, watch.app))
			write_raw(writer, nullptr, watch.json, strlen(watch.json));
}

const char *report_history(const struct report *report, const char *name)
{
	for (struct kept_watch watch = {}; next_watch(report, &watch);)
		if (*watch.history && strcmp(watch.name, name) == 0)
			return watch.history;
	return nullptr;
}
