#include "client/statctl/top/feed.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>

#include "client/statctl/field.h"
#include "client/statctl/report.h"
#include "client/statctl/rows.h"
#include "client/statctl/terminal.h"
#include "client/statctl/top/digest.h"
#include "proto/text.h"

#define REST_FACTOR 10 /* a slow answer is followed by a pause this many times as long */
#define RETRY_INTERVAL (250 * MILLISECOND)

struct feed {
	/* The thread's own. */
	struct rpc rpc;
	const char *socket;
	json_t *selection, *charts;
	uint64_t interval, processes_due, details_due;
	json_int_t period;
	bool has_history;

	pthread_mutex_t lock;
	struct wishes wishes;
	struct snapshot news; /* that has not been taken yet */
	int news_fd, wishes_fd;
};

void snapshot_clear(struct snapshot *snapshot)
{
	json_decref(snapshot->processes);
	json_decref(snapshot->findings);
	json_decref(snapshot->series);
	json_decref(snapshot->report);
}

static json_t *take_json(json_t **place)
{
	json_t *value = *place;

	*place = nullptr;
	return value;
}

static void replace(json_t **place, json_t *value)
{
	json_decref(*place);
	*place = value;
}

static void begin_waiting(struct feed *feed)
{
	pthread_mutex_lock(&feed->lock);
	feed->news.waiting_since = clock_ns(CLOCK_MONOTONIC);
	pthread_mutex_unlock(&feed->lock);
}

/* Takes over those members of `news` that are set. */
static void snapshot_update(struct snapshot *snapshot, struct snapshot *news)
{
	if (news->processes) {
		replace(&snapshot->processes, take_json(&news->processes));
		replace(&snapshot->findings, take_json(&news->findings));
	}
	if (news->series) {
		replace(&snapshot->series, take_json(&news->series));
		snapshot->series_count = news->series_count;
	}
	if (news->report) {
		replace(&snapshot->report, take_json(&news->report));
		snapshot->reported = news->reported;
	}
	memcpy(snapshot->trouble, news->trouble, sizeof(snapshot->trouble));
	snapshot->waiting_since = news->waiting_since;
}

/* This thread must keep no reference to anything in the news: jansson does not make it safe to drop one that another
 * thread shares. */
static void publish(struct feed *feed, struct snapshot news)
{
	pthread_mutex_lock(&feed->lock);
	snapshot_update(&feed->news, &news);
	pthread_mutex_unlock(&feed->lock);
	eventfd_write(feed->news_fd, 1);
}

static void publish_failure(struct feed *feed)
{
	struct snapshot news = {};

	text_escape(news.trouble, sizeof(news.trouble), feed->rpc.message);
	publish(feed, news);
}

static int greet(struct feed *feed)
{
	AUTO(drop_json) json_t *status = nullptr;
	int r = feed->rpc.connected ? 0 : rpc_connect(&feed->rpc, feed->socket);

	if (r == 0)
		r = rpc_call(&feed->rpc, "status", json_object(), &status);
	feed->period = field_integer(status, "period_ns");
	feed->has_history = false;
	feed->details_due = 0;
	return r;
}

/* Detail is dear, and is asked for once: from then on each refresh adds its own point to the charts. */
static int fetch_processes(struct feed *feed)
{
	AUTO(census_clear) struct census census = census_begin(feed->charts, feed->interval);
	json_t *params = json_pack("{s:[s,s],s:b}", "parts", "processes", "findings", "detail", !feed->has_history);

	json_object_update(params, feed->selection);

	int r = rpc_walk(&feed->rpc, "dump", params, census_add, &census);

	if (r < 0)
		return r;
	replace(&feed->charts, take_json(&census.charts));
	feed->has_history = true;
	publish(feed, (struct snapshot){ .processes = take_json(&census.processes),
	                                 .findings = take_json(&census.findings) });
	return 0;
}

static int fetch_series(struct feed *feed, const char *filter)
{
	struct ranking ranking = { .filter = filter, .period = feed->period, .series = must(json_array()) };
	int r = rows_walk(&feed->rpc, only_part(json_deep_copy(feed->selection), "series"), ranking_add, &ranking);

	if (r == 0)
		publish(feed, (struct snapshot){ .series = take_json(&ranking.series), .series_count = ranking.count });
	json_decref(ranking.series);
	return r;
}

static int fetch_report(struct feed *feed, json_int_t process)
{
	struct marked_text text;
	FILE *out = marked_text_open(&text);
	int r = report_print(out, &feed->rpc, report_params("process", process));

	if (r == -EREMOTEIO)
		print_text(out, feed->rpc.message);

	AUTO(drop_memory) char *report = marked_text_close(&text);

	if (r < 0 && r != -EREMOTEIO)
		return r;
	publish(feed, (struct snapshot){ .report = must(json_string_nocheck(report)), .reported = process });
	return 0;
}

static int fetch_details(struct feed *feed)
{
	uint64_t began = clock_ns(CLOCK_MONOTONIC);

	pthread_mutex_lock(&feed->lock);

	struct wishes wishes = feed->wishes;

	pthread_mutex_unlock(&feed->lock);

	int r = wishes.process ? fetch_report(feed, wishes.process) : fetch_series(feed, wishes.filter);

	feed->details_due = began + REST_FACTOR * least(clock_ns(CLOCK_MONOTONIC) - began, 3 * SECOND);
	return r;
}

/* A new wish is met at once. Otherwise the details follow the processes, as often as they can be afforded. */
static int fetch(struct feed *feed, bool wished)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);

	begin_waiting(feed);

	int r = feed->rpc.connected && feed->period ? 0 : greet(feed);

	if (r == 0 && now >= feed->processes_due) {
		feed->processes_due = now + feed->interval;
		r = fetch_processes(feed);
	}
	if (r == 0 && (wished || now >= feed->details_due)) {
		begin_waiting(feed);
		r = fetch_details(feed);
	}
	return r;
}

/* Returns whether a new wish ended the pause. */
static bool rest(const struct feed *feed)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC), left = greatest(feed->processes_due, now) - now;
	struct timespec timeout = { (time_t)(left / SECOND), (long)(left % SECOND) };
	struct pollfd wishes = { .fd = feed->wishes_fd, .events = POLLIN };
	eventfd_t count;

	return ppoll(&wishes, 1, &timeout, nullptr) > 0 && eventfd_read(feed->wishes_fd, &count) == 0;
}

[[noreturn]] static void *fetch_for_good(void *argument)
{
	struct feed *feed = argument;

	for (bool wished = false;; wished = rest(feed))
		if (fetch(feed, wished) < 0) {
			publish_failure(feed);
			feed->processes_due = clock_ns(CLOCK_MONOTONIC) + RETRY_INTERVAL;
		}
}

struct feed *feed_new(struct ctl *ctl, json_t *selection, uint64_t interval, const struct wishes *wishes)
{
	struct feed *feed = must(malloc(sizeof(*feed)));

	*feed = (struct feed){ .selection = selection,
		               .socket = ctl_option(ctl, "socket"),
		               .interval = interval,
		               .lock = PTHREAD_MUTEX_INITIALIZER,
		               .wishes = *wishes,
		               .news_fd = -1,
		               .wishes_fd = -1 };
	feed->rpc = *ctl_daemon(ctl);
	ctl->rpc = (struct rpc){};
	return feed;
}

int feed_once(struct feed *feed, struct snapshot *ret_snapshot)
{
	int r = fetch(feed, true);
	int status = ctl_status(&(struct ctl){ .rpc = feed->rpc }, r);

	*ret_snapshot = feed->news;
	rpc_close(&feed->rpc);
	json_decref(feed->selection);
	json_decref(feed->charts);
	free(feed);
	return status;
}

int feed_start(struct feed *feed, int *ret_news_fd)
{
	sigset_t all, before;
	pthread_t thread;

	feed->news_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	feed->wishes_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (feed->news_fd < 0 || feed->wishes_fd < 0)
		return ctl_fail("cannot make an eventfd: %s", strerror(errno));

	/* Signals are for the thread that has the terminal. */
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);

	int error = pthread_create(&thread, nullptr, fetch_for_good, feed);

	pthread_sigmask(SIG_SETMASK, &before, nullptr);
	if (error)
		return ctl_fail("cannot start a thread: %s", strerror(error));
	pthread_detach(thread);
	*ret_news_fd = feed->news_fd;
	return EXIT_SUCCESS;
}

void feed_wish(struct feed *feed, const struct wishes *wishes)
{
	pthread_mutex_lock(&feed->lock);
	if (feed->wishes.process != wishes->process || strcmp(feed->wishes.filter, wishes->filter) != 0)
		eventfd_write(feed->wishes_fd, 1);
	feed->wishes = *wishes;
	pthread_mutex_unlock(&feed->lock);
}

bool feed_take(struct feed *feed, struct snapshot *snapshot)
{
	eventfd_t count;

	eventfd_read(feed->news_fd, &count);
	pthread_mutex_lock(&feed->lock);

	bool has_processes = feed->news.processes;

	snapshot_update(snapshot, &feed->news);
	pthread_mutex_unlock(&feed->lock);
	return has_processes;
}
