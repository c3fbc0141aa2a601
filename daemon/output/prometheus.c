#include "daemon/output/prometheus.h"

#include <errno.h>

void scrape_next_row(struct scrape *scrape)
{
	scrape->table_row++;
	scrape->begun = scrape->cursor.started = scrape->cursor.done = false;
	scrape->name[0] = '\0';
}

bool scrape_begin(struct scrape *scrape, struct metric metric)
{
	if (scrape->begun)
		return true;
	page_begin(&scrape->page, metric);
	scrape->process = 0;
	scrape->user = scrape->manager->model.users;
	scrape->begun = filter_name(&scrape->filter, metric.name);
	return scrape->begun;
}

static int scrape_step(struct scrape *scrape)
{
	static int (*const stages[])(struct scrape *) = {
		scrape_plan,      scrape_series, scrape_shared, scrape_resources,
		scrape_processes, scrape_users,  scrape_daemon,
	};

	int r = stages[scrape->stage](scrape);

	if (scrape->failed || scrape->resources.failed || scrape->page.text.failed || scrape->page.labels.failed)
		return -ENOMEM;
	if (r != 0)
		return r;
	scrape_next_row(scrape);
	scrape->table_row = 0;
	return ++scrape->stage < LENGTH(stages);
}

int scrape_advance(struct scrape *scrape, uint64_t deadline)
{
	int r;

	scrape->filter.totals = true;
	do
		r = scrape_step(scrape);
	while (r > 0 && scrape->page.text.size < SCRAPE_PIECE && !past(deadline));
	return r;
}

size_t scrape_weight(const struct scrape *scrape)
{
	return scrape->plan.slot_count * sizeof(struct plan_slot) + scrape->resources.capacity +
	       scrape->page.text.capacity;
}

void scrape_free(struct scrape *scrape)
{
	plan_free(&scrape->plan);
	buffer_free(&scrape->resources);
	page_free(&scrape->page);
}
