/* The stages of a scrape that write findings and statd's own health. All are gauges: findings make way for newer ones,
 * and the daemon's own counts start over when it does, which a counter of ours never may. */
#include "daemon/model/finding.h"
#include "daemon/output/prometheus.h"

/* The findings that have the same labels. */
struct finding_group {
	uint64_t count, last_at;
	UT_hash_handle hh;
	char labels[];
};

static void label_finding(struct page *page, const struct finding *finding)
{
	const char *kind = finding->texts[FINDING_KIND], *details = finding->texts[FINDING_DETAILS];
	json_t *ending = details && strcmp(kind, "signaled") == 0 ? json_loads(details, 0, nullptr) : nullptr;

	page_label_owner(page, finding->texts[FINDING_APP], finding->entry.user);
	put_label(&page->labels, "kind", kind);
	put_label(&page->labels, "name", finding->texts[FINDING_NAME]);
	put_label(&page->labels, "signal", json_string_value(json_object_get(ending, "signal_name")));
	put_label(&page->labels, "oom", json_is_true(json_object_get(ending, "oom")) ? "true" : nullptr);
	json_decref(ending);
}

static bool group_finding(struct finding_group **groups, const struct buffer *labels, uint64_t at)
{
	struct finding_group *group;

	HASH_FIND(hh, *groups, labels->bytes, labels->size, group);
	if (!group) {
		group = calloc(1, sizeof(*group) + labels->size + 1);
		if (!group)
			return false;
		memcpy(group->labels, labels->bytes, labels->size);
		HASH_ADD_KEYPTR(hh, *groups, group->labels, labels->size, group);
	}
	group->count++;
	group->last_at = greatest(group->last_at, at);
	return true;
}

static void put_finding_groups(struct scrape *scrape, const struct user *user, bool times)
{
	struct page *page = &scrape->page;
	struct finding_group *groups = nullptr;

	for (const struct finding *finding = user->findings; finding; finding = finding->next) {
		const char *app = finding->texts[FINDING_APP];

		if (!filter_app(&scrape->filter, user, app ? app : ""))
			continue;
		label_finding(page, finding);
		scrape->failed |= page->labels.failed || !group_finding(&groups, &page->labels, finding->at);
	}

	struct finding_group *group = groups;

	HASH_CLEAR(hh, groups);
	for (struct finding_group *next; group; group = next) {
		page->labels.size = 0;
		buffer_put_text(&page->labels, group->labels);
		if (times)
			sample_seconds(page, "", group->last_at);
		else
			sample_count(page, "", group->count);
		next = group->hh.next;
		free(group);
	}
}

static void put_finding_counts(struct scrape *scrape, const struct user *user)
{
	put_finding_groups(scrape, user, false);
}

static void put_finding_times(struct scrape *scrape, const struct user *user)
{
	put_finding_groups(scrape, user, true);
}

/* `user` is NULL for the host. */
static void put_limits(struct page *page, const struct user *user, const uint64_t figures[LIMITS])
{
	for (unsigned limit = 0; limit < LIMITS; limit++) {
		page_label_owner(page, nullptr, user);
		put_label(&page->labels, "limit", limit_name(limit));
		sample_count(page, "", figures[limit]);
	}
}

static void put_used(struct scrape *scrape, const struct user *user)
{
	put_limits(&scrape->page, user, user->used);
}

static void put_refusals(struct scrape *scrape, const struct user *user)
{
	put_limits(&scrape->page, user, user->refused);
}

static void put_bad_notifications(struct scrape *scrape, const struct user *user)
{
	page_label_owner(&scrape->page, nullptr, user);
	sample_count(&scrape->page, "", user->bad_notifications);
}

static const struct {
	const char *name, *help;
	void (*put)(struct scrape *scrape, const struct user *user);
	bool of_apps;
} user_gauges[] = {
	{ "statd_findings", "How many such findings statd keeps.", put_finding_counts, true },
	{ "statd_finding_timestamp_seconds", "When the latest such finding was raised.", put_finding_times, true },
	{ "statd_user_used", "What a user has taken of a limit.", put_used, false },
	{ "statd_user_refusals", "How often a limit has refused a user since statd started.", put_refusals, false },
	{ "statd_user_bad_notifications", "Notifications that failed since statd started.", put_bad_notifications,
	  false },
};

int scrape_users(struct scrape *scrape)
{
	size_t row = scrape->table_row;

	if (row == LENGTH(user_gauges))
		return 0;
	if (!scrape_begin(scrape, (struct metric){ user_gauges[row].name, "gauge", user_gauges[row].help }) ||
	    !scrape->user || (scrape->filter.app[0] && !user_gauges[row].of_apps)) {
		scrape_next_row(scrape);
		return 1;
	}
	if (filter_user(&scrape->filter, scrape->user))
		user_gauges[row].put(scrape, scrape->user);
	scrape->user = scrape->user->hh.next;
	return 1;
}

static bool begin_gauge(struct scrape *scrape, const char *name, const char *help)
{
	scrape_next_row(scrape);
	page_label_owner(&scrape->page, nullptr, nullptr);
	return scrape_begin(scrape, (struct metric){ name, "gauge", help });
}

int scrape_daemon(struct scrape *scrape)
{
	const struct manager *manager = scrape->manager;
	const struct quota *quota = &manager->model.quota;
	struct page *page = &scrape->page;
	uint64_t rss;

	if (scrape->filter.app[0])
		return 0;
	if (begin_gauge(scrape, "statd_user_limit", "A limit for each user."))
		put_limits(page, nullptr, quota->each);
	if (begin_gauge(scrape, "statd_host_used", "What all users have taken of a limit."))
		put_limits(page, nullptr, quota->host_used);
	if (begin_gauge(scrape, "statd_host_limit", "A limit for all users together."))
		put_limits(page, nullptr, quota->host);
	if (begin_gauge(scrape, "statd_store_failing", "1 while the store cannot be written, else 0."))
		sample_count(page, "", manager->failing);
	if (begin_gauge(scrape, "statd_store_size_bytes", "The size of the store."))
		sample_count(page, "", store_size(manager->store));
	if (begin_gauge(scrape, "statd_rss_bytes", "Resident memory of statd.") && manager_own_rss(&rss))
		sample_count(page, "", rss);
	if (begin_gauge(scrape, "statd_start_time_seconds", "When statd started."))
		sample_seconds(page, "", manager->started_at);
	if (begin_gauge(scrape, "statd_build_info", "Always 1, with the version of statd.")) {
		put_label(&page->labels, "version", STATD_RELEASE);
		sample_count(page, "", 1);
	}
	return 0;
}
