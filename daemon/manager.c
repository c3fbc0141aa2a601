#include "daemon/manager.h"

#include <errno.h>
#include <malloc.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/random.h>
#include <systemd/sd-daemon.h>

#include "daemon/input/procfs.h"
#include "daemon/log.h"
#include "daemon/output/journal.h"
#include "proto/text.h"

#define FLUSH_DELAY (500 * MILLISECOND)
#define DIRTY_MOST 16384
#define TRIM_AFTER (256 * KIB)
#define REWRITE_SLICE 1024

static void manager_failed(struct manager *manager, uint64_t began)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);

	/* Trying again must stay a small part of the loop's time, however much has piled up. */
	manager->retry_at = now + 20 * (now - began);
	if (!manager->failing)
		sd_notifyf(0, "STATUS=Cannot write the store: %s", store_problem(manager->store));
	if (log_due(&manager->failure_logged))
		log_line(LOG_ERR, "cannot write the store: %s; requests that change it are refused until that mends",
		         store_problem(manager->store));
	manager->failing = true;
}

static void manager_recovered(struct manager *manager)
{
	manager->failing = false;
	sd_notify(0, "STATUS=Ready");
	if (manager->failure_logged)
		log_line(LOG_NOTICE, "the store can be written again");
	if (clock_ns(CLOCK_MONOTONIC) - manager->failure_logged > SECOND)
		manager->failure_logged = 0;
}

static bool manager_dirty(const struct manager *manager)
{
	return model_dirty_parts(&manager->model) || model_dirty_entries(&manager->model);
}

int manager_commit(struct manager *manager)
{
	if (!manager_dirty(manager))
		return 0;

	uint64_t began = clock_ns(CLOCK_MONOTONIC);

	journal_findings(&manager->model);
	if (manager->failing && began < manager->retry_at)
		return -EIO;
	if (store_commit(manager->store) < 0) {
		manager_failed(manager, began);
		return -EIO;
	}
	if (manager->failing)
		manager_recovered(manager);
	if (!manager->rewrite_cursor && store_wants_rewrite(manager->store))
		task_wake(&manager->rewrite, false);
	return 0;
}

/* Keeps any one commit short. */
static void manager_pace(struct manager *manager)
{
	if (model_dirty_parts(&manager->model) >= DIRTY_MOST && !(manager->failing && !past(manager->retry_at)))
		manager_commit(manager);
}

int manager_apply(struct manager *manager, struct change *change, bool acknowledged)
{
	bool stored = acknowledged && store_path(manager->store);
	int r = change_apply(change, stored);

	if (r == 0 && stored && manager_commit(manager) < 0) {
		change_undo(change);
		r = -EIO;
	}
	return r;
}

static enum progress rewrite_end(struct manager *manager)
{
	free(manager->rewrite_cursor);
	manager->rewrite_cursor = nullptr;
	return PROGRESS_DONE;
}

/* A failure leaves the old records in place, and a later rewrite starts over. */
static enum progress rewrite_run(struct task *task, uint64_t deadline)
{
	struct manager *manager = CONTAINER_OF(task, struct manager, rewrite);

	if (!manager->rewrite_cursor) {
		manager->rewrite_cursor = calloc(1, sizeof(struct cursor));
		if (!manager->rewrite_cursor)
			return PROGRESS_DONE;
		store_begin_rewrite(manager->store);
	}
	if (manager->rewrite_cursor->done) {
		int r = store_trim(manager->store, deadline);

		if (r == 0)
			r = store_shrink(manager->store);
		if (r <= 0)
			rewrite_end(manager);
		return r > 0 || (r == 0 && store_wants_rewrite(manager->store)) ? PROGRESS_MORE : PROGRESS_DONE;
	}
	if (store_touch_series(manager->store, manager->rewrite_cursor, REWRITE_SLICE) < 0 ||
	    manager_commit(manager) < 0)
		return rewrite_end(manager);
	return PROGRESS_MORE;
}

/* A burst leaves free pages all over the heap, and malloc() gives back only its top by itself. */
static bool wants_trim(const struct manager *manager)
{
	uint64_t held = manager->model.quota.host_used[LIMIT_MEMORY];

	return greatest(manager->held_most, held) - least(manager->held_at_trim, held) > TRIM_AFTER;
}

static void manager_flush(struct manager *manager)
{
	manager_commit(manager);
	if (!manager->trim_again && !wants_trim(manager))
		return;
	manager->trim_again = wants_trim(manager);
	manager->held_most = manager->held_at_trim = manager->model.quota.host_used[LIMIT_MEMORY];
	store_drop_cache(manager->store);
	malloc_trim(0);
}

EVENT_HANDLER(on_flush, manager_flush)

void manager_turn(struct manager *manager)
{
	scheduler_turn(&manager->scheduler, manager->base);
	if (!manager->failing || past(manager->retry_at)) {
		store_mend(manager->store);
		if (manager->model.findings.dirty)
			manager_commit(manager);
	}
	manager_pace(manager);
	manager->held_most = greatest(manager->held_most, manager->model.quota.host_used[LIMIT_MEMORY]);
	if (manager_dirty(manager) || manager->trim_again || wants_trim(manager))
		timer_ensure(manager->flush, FLUSH_DELAY);
}

void manager_summarize(struct manager *manager)
{
	journal_summary(&manager->model);
}

bool manager_own_rss(uint64_t *ret_bytes)
{
	AUTO(rss_probe_close) struct rss_probe probe = RSS_PROBE_CLOSED;
	struct procfs_identity identity;
	struct rss_sample sample;

	if (procfs_identity(getpid(), &identity) < 0 ||
	    rss_probe_open(&probe, identity.pid, identity.start_ticks) < 0 || rss_probe_sample(&probe, &sample) < 0)
		return false;
	*ret_bytes = sample.now;
	return true;
}

static void name_user(struct user *user)
{
	struct passwd entry, *found = nullptr;
	char strings[4096];

	getpwuid_r(user->uid, &entry, strings, sizeof(strings), &found);
	if (found)
		text_copy(user->name, sizeof(user->name), found->pw_name, SIZE_MAX);
	else
		snprintf(user->name, sizeof(user->name), "%u", user->uid);
}

static int open_model(struct manager *manager)
{
	struct model *model = &manager->model;
	char boot_id[PROCFS_BOOT_ID_SIZE];
	int r = procfs_boot_id(boot_id);

	model->quota = manager->options.quota;
	model->name_user = name_user;
	model->period.length = manager->options.period;
	model_init(model, manager->started);
	if (r < 0)
		return log_failure(r, "cannot read the boot id from /proc: %s", strerror(-r));
	for (const char *digit = boot_id; *digit; digit++)
		model->boot = model->boot * 131 + (unsigned char)*digit;
	if (getrandom(&model->seed, sizeof(model->seed), 0) < 0)
		return log_failure(-errno, "cannot get random bytes: %m");
	return 0;
}

int manager_open(struct manager *manager)
{
	const char *folder = manager->options.state_dir;

	manager->started_at = clock_ns(CLOCK_REALTIME);
	manager->started = clock_ns(CLOCK_BOOTTIME);

	int r = open_model(manager);

	if (r < 0)
		return r;
	manager->base = event_loop_new();
	manager->flush = manager->base ? evtimer_new(manager->base, on_flush, manager) : nullptr;
	if (!manager->flush || task_init(&manager->rewrite, &manager->scheduler, LANE_OF_DAEMON, rewrite_run) < 0)
		return log_failure(-ENOMEM, "cannot start the event loop");
	return store_open(*folder ? folder : nullptr, &manager->model, &manager->store);
}

void manager_close(struct manager *manager)
{
	manager->retry_at = 0;
	if (manager->store)
		manager_commit(manager);
	store_close(manager->store);
	rewrite_end(manager);
	model_free(&manager->model);
	event_drop(&manager->flush);
	scheduler_free(&manager->scheduler);
	if (manager->base)
		event_base_free(manager->base);
}
