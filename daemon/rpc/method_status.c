#include "daemon/rpc/methods.h"
#include "daemon/rpc/params.h"
#include "daemon/rpc/peer.h"

static void write_own_rss(struct writer *writer)
{
	uint64_t rss = 0;
	bool known = manager_own_rss(&rss);

	write_count_if(writer, "rss", known, rss);
}

static void write_store(struct writer *writer, const struct manager *manager)
{
	const char *path = store_path(manager->store);

	write_open(writer, "store", '{');
	write_text(writer, "state", !path ? "off" : manager->failing ? "failing" : "ok");
	if (manager->failing)
		write_text(writer, "problem", store_problem(manager->store));
	write_text(writer, "path", path);
	write_count(writer, "size", store_size(manager->store));
	write_close(writer, '}');
}

static void write_usage(struct writer *writer, const struct model *model, struct reach reach)
{
	uint64_t used[LIMITS] = {}, refused[LIMITS] = {}, bad_notifications = 0, findings = 0;

	for (const struct user *user = model->users; user; user = user->hh.next) {
		if (!reaches(reach, user))
			continue;
		for (size_t limit = 0; limit < LIMITS; limit++) {
			used[limit] += user->used[limit];
			refused[limit] += user->refused[limit];
		}
		bad_notifications += user->bad_notifications;
		findings += user->finding_count;
	}
	write_open(writer, "limits", '{');
	for (unsigned limit = 0; limit < LIMITS; limit++) {
		write_open(writer, limit_name(limit), '{');
		write_count(writer, "used", used[limit]);
		write_count(writer, "limit", model->quota.each[limit]);
		write_count(writer, "host_used", model->quota.host_used[limit]);
		write_count(writer, "host_limit", model->quota.host[limit]);
		write_count(writer, "refused", refused[limit]);
		write_close(writer, '}');
	}
	write_close(writer, '}');
	write_count(writer, "bad_notifications", bad_notifications);
	write_count(writer, "findings", findings);
}

int method_status(struct call *call, uint64_t)
{
	struct manager *manager = call->manager;
	int r = params_read(call, call->params, nullptr, nullptr, 0);

	if (r < 0)
		return r;
	if (call->peer->needs_commit)
		manager_commit(manager);

	struct writer *writer = call_result(call);

	write_open(writer, nullptr, '{');
	write_text(writer, "version", STATD_RELEASE);
	write_count(writer, "protocol", PROTOCOL_VERSION);
	write_integer(writer, "pid", getpid());
	write_count(writer, "started_at", manager->started_at);
	write_count(writer, "uptime_ns", clock_ns(CLOCK_BOOTTIME) - manager->started);
	write_count(writer, "sample_interval_ns", manager->options.sample_interval);
	write_count(writer, "period_ns", manager->options.period);
	write_own_rss(writer);
	write_store(writer, manager);
	write_usage(writer, &manager->model, call->reach);
	write_close(writer, '}');
	return 0;
}
