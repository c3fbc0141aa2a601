/* The stage of a scrape that writes the running processes. */
#include <inttypes.h>
#include <stdio.h>

#include "daemon/output/prometheus.h"

static void put_start(struct page *page, const struct process *process, enum level_kind)
{
	sample_seconds(page, "", process->started_at);
}

static void put_step(struct page *page, const struct process *process, enum level_kind)
{
	if (process->stepped)
		sample_count(page, "", process->step);
}

static void put_now(struct page *page, const struct process *process, enum level_kind kind)
{
	const struct level *level = &process->memory.levels[kind];

	if (level->state == LEVEL_OK && level->figures.samples)
		sample_count(page, "", level->figures.now);
}

static void put_peak(struct page *page, const struct process *process, enum level_kind kind)
{
	const struct level *level = &process->memory.levels[kind];

	if (level->figures.samples)
		sample_count(page, "", level->figures.peak);
}

static void put_groups(struct page *page, const struct process *process, enum level_kind kind)
{
	const struct level *level = &process->memory.levels[kind];
	size_t common = page->labels.size;

	for (const struct memory_group *group = level->groups; group && level->state == LEVEL_OK; group = group->next) {
		page->labels.size = common;
		put_label(&page->labels, kind == LEVEL_DEVICE ? "device" : "group", group->name);
		if (group->figures.samples)
			sample_count(page, "", group->figures.now);
	}
}

static void put_unknown(struct page *page, const struct process *process, enum level_kind kind)
{
	size_t common = page->labels.size;

	for (kind = 0; kind < LEVELS; kind++) {
		enum level_state state = process->memory.levels[kind].state;

		if (state == LEVEL_OK || state == LEVEL_ABSENT)
			continue;
		page->labels.size = common;
		put_label(&page->labels, "source", level_names[kind]);
		put_label(&page->labels, "state", level_state_names[state]);
		sample_count(page, "", 1);
	}
}

static void put_stalls(struct page *page, const struct process *process, enum level_kind)
{
	size_t common = page->labels.size;

	for (const struct heartbeat *heartbeat = process->heartbeats; heartbeat; heartbeat = heartbeat->hh.next) {
		page->labels.size = common;
		put_label(&page->labels, "heartbeat", heartbeat->name);
		sample_count(page, "", heartbeat->state == HEARTBEAT_STALLED);
	}
}

static const struct {
	const char *name, *help;
	void (*put)(struct page *page, const struct process *process, enum level_kind kind);
	enum level_kind kind;
} gauges[] = {
	{ "statd_process_start_time_seconds", "When a running process started.", put_start, 0 },
	{ "statd_process_step", "The last step that a process reported.", put_step, 0 },
	{ "statd_process_rss_bytes", "Resident memory of a process.", put_now, LEVEL_RSS },
	{ "statd_process_rss_peak_bytes", "The most resident memory that a process has had.", put_peak, LEVEL_RSS },
	{ "statd_process_xsmem_bytes", "xsmem of a process, by group.", put_groups, LEVEL_XSMEM },
	{ "statd_process_xsmem_peak_bytes", "The most xsmem that a process has had.", put_peak, LEVEL_XSMEM },
	{ "statd_process_device_bytes", "Device memory of a process, by device.", put_groups, LEVEL_DEVICE },
	{ "statd_process_device_peak_bytes", "The most device memory that a process has had.", put_peak, LEVEL_DEVICE },
	{ "statd_process_memory_unknown", "1 for a memory figure that statd cannot get.", put_unknown, 0 },
	{ "statd_heartbeat_stalled", "1 while a heartbeat has missed its timeout, else 0.", put_stalls, 0 },
};

/* A pid alone may come again. */
static void label_process(struct page *page, const struct process *process)
{
	char labels[64];

	snprintf(labels, sizeof(labels), "pid=\"%d\",process=\"%" PRIu64 "\",", process->pid, process->entry.id);
	page_label_owner(page, process->app->name, process->entry.user);
	buffer_put_text(&page->labels, labels);
}

int scrape_processes(struct scrape *scrape)
{
	size_t row = scrape->table_row;

	if (row == LENGTH(gauges))
		return 0;

	bool wanted = scrape_begin(scrape, (struct metric){ gauges[row].name, "gauge", gauges[row].help });
	const struct process *process = roster_after(&scrape->manager->model.processes, scrape->process);

	if (!wanted || !process) {
		scrape_next_row(scrape);
		return 1;
	}
	scrape->process = process->entry.id;
	if (process->state == PROCESS_RUNNING && !process->hidden &&
	    filter_app(&scrape->filter, process->entry.user, process->app->name)) {
		label_process(&scrape->page, process);
		gauges[row].put(&scrape->page, process, gauges[row].kind);
	}
	return 1;
}
