#include "daemon/output/journal.h"

#include <inttypes.h>
#include <stdio.h>

#include "daemon/log.h"
#include "daemon/model/finding.h"
#include "proto/units.h"

/* One user's findings must not use up the journal's own rate limit. */
#define LOG_WINDOW (10 * SECOND)
#define LOG_BURST 200

static bool may_log(struct user *user)
{
	uint64_t window = clock_ns(CLOCK_MONOTONIC) / LOG_WINDOW;

	if (user->log_window != window)
		user->logged = 0;
	user->log_window = window;
	if (++user->logged == LOG_BURST + 1)
		log_line(LOG_NOTICE, "user %s has more findings than the log takes; see statctl findings", user->name);
	return user->logged <= LOG_BURST;
}

static void journal_finding(const struct finding *finding)
{
	char message[MESSAGE_BYTES_MAX + 64], pid[16];
	const struct log_field fields[] = {
		{ "STATD_FINDING", finding->texts[FINDING_KIND] },
		{ "STATD_PID", finding->process ? pid : nullptr },
		{ "STATD_APP", finding->texts[FINDING_APP] },
		{ "STATD_USER", finding->entry.user->name },
		{ "STATD_NAME", finding->texts[FINDING_NAME] },
		{ "STATD_OP", finding->texts[FINDING_OP] },
		{ "STATD_RESOLVED", finding->resolved_at ? "1" : nullptr },
	};

	snprintf(pid, sizeof(pid), "%d", finding->pid);
	snprintf(message, sizeof(message), "%s%s: %s", finding->resolved_at ? "resolved " : "",
	         finding->texts[FINDING_KIND], finding->texts[FINDING_MESSAGE]);
	log_fields(finding->resolved_at ? LOG_NOTICE : LOG_WARNING, message, fields, LENGTH(fields));
}

void journal_findings(struct model *model)
{
	for (struct entry *entry = model->findings.dirty; entry; entry = entry->next_dirty) {
		struct finding *finding = CONTAINER_OF(entry, struct finding, entry);

		if (!finding->announced && !entry->removed && may_log(entry->user))
			journal_finding(finding);
		finding->announced = true;
	}
}

void journal_exit(const struct process *process)
{
	const struct figures *rss = &process->memory.levels[LEVEL_RSS].figures;
	const struct figures *xsmem = &process->memory.levels[LEVEL_XSMEM].figures;

	log_line(LOG_INFO,
	         "proc_metrics:pid=%d, rssavg=%" PRIu64 " B, rsshwm=%" PRIu64 " B, xsmemavg=%" PRIu64
	         " B, xsmemhwm=%" PRIu64 " B.",
	         process->pid, figures_average(rss), rss->peak, figures_average(xsmem), xsmem->peak);
}

struct app_summary {
	const struct app *app;
	size_t processes, series, stalled;
	uint64_t largest[LEVELS];
	bool sampled[LEVELS];
};

static void summary_add(struct app_summary *summary, const struct process *process)
{
	summary->app = process->app;
	summary->processes++;
	for (size_t kind = 0; kind < LEVELS; kind++) {
		const struct level *level = &process->memory.levels[kind];

		if (level->state == LEVEL_OK)
			summary->largest[kind] = greatest(summary->largest[kind], level->figures.now);
		summary->sampled[kind] |= level->state == LEVEL_OK;
	}
	for (const struct source *source = process->sources; source; source = source->next)
		summary->series += source->resources.count + source->others.count;
	for (const struct heartbeat *heartbeat = process->heartbeats; heartbeat; heartbeat = heartbeat->hh.next)
		summary->stalled += heartbeat->state == HEARTBEAT_STALLED;
}

static void summary_log(const struct app_summary *summary)
{
	char sizes[LEVELS][UNITS_TEXT_SIZE];

	for (size_t kind = 0; kind < LEVELS; kind++)
		if (summary->sampled[kind])
			bytes_format(sizes[kind], summary->largest[kind]);
		else
			snprintf(sizes[kind], sizeof(sizes[kind]), "none");
	log_line(LOG_INFO,
	         "summary of %s (user %s): processes %zu, their series %zu, stalled heartbeats %zu; "
	         "largest rss %s, xsmem %s, device %s",
	         summary->app->name, summary->app->user->name, summary->processes, summary->series, summary->stalled,
	         sizes[LEVEL_RSS], sizes[LEVEL_XSMEM], sizes[LEVEL_DEVICE]);
}

static int app_compare(const void *a, const void *b)
{
	uintptr_t first = (uintptr_t)(*(struct process *const *)a)->app;
	uintptr_t second = (uintptr_t)(*(struct process *const *)b)->app;

	return (first > second) - (first < second);
}

void journal_summary(const struct model *model)
{
	AUTO(list_free) struct list running = {};
	struct app_summary summary = {};

	for (size_t i = 0; i < model->processes.entries.count; i++) {
		struct process *process = model->processes.entries.items[i];

		if (process->state == PROCESS_RUNNING && !process->hidden && list_append(&running, process) < 0)
			return;
	}
	if (!running.count)
		return;
	qsort(running.items, running.count, sizeof(void *), app_compare);
	for (size_t i = 0; i < running.count; i++) {
		summary_add(&summary, running.items[i]);
		if (i + 1 == running.count || app_compare(&running.items[i], &running.items[i + 1])) {
			summary_log(&summary);
			summary = (struct app_summary){};
		}
	}
}
