#include "daemon/model/conclude.h"

#include <inttypes.h>
#include <stdio.h>

#include "daemon/model/finding.h"
#include "daemon/model/model.h"
#include "proto/text.h"
#include "proto/units.h"

#define LEAKS_MAX 64                        /* findings for one source; its report lists more */
#define DROPPED_GATHERED (10 * 60 * SECOND) /* how long one finding takes further losses */
#define SERIES_TEXT_SIZE 400

static void say_who(struct text *sentence, const struct app *app, const struct process *process)
{
	text_add(sentence, "%s", app->name);
	if (process)
		text_add(sentence, " (pid %d)", process->pid);
}

/* Returns the names as a JSON array. */
static json_t *say_spans(struct text *sentence, const struct thread *thread)
{
	json_t *names = json_array();

	for (size_t i = 0; thread && i < thread_named(thread); i++) {
		text_add(sentence, "%s%s", i ? " > " : " inside ", thread->open[i]);
		json_array_append_new(names, json_string(thread->open[i]));
	}
	return names;
}

static json_t *labels_object(struct key key)
{
	json_t *labels = json_object();

	for (struct label label = {}; key_next_label(key, &label);)
		json_object_set_new(labels, label.name, json_string(label.value));
	return labels;
}

static void raise_about(struct part part, const char *kind, const struct text *sentence, json_t *details)
{
	json_object_set_new(details, "labels", labels_object(series_key(part.series)));
	finding_raise((struct claim){
		.user = series_app(part.series)->user,
		.process = part.share ? part.share->source->process : nullptr,
		.kind = kind,
		.app = series_app(part.series)->name,
		.name = part.series->key,
		.message = sentence->bytes,
		.details = details,
	});
}

static json_t *balance_details(struct balance balance)
{
	return json_pack("{sIsI}", "live", (json_int_t)balance.count, "live_bytes", (json_int_t)balance.bytes);
}

void conclude_over_release(struct part part)
{
	struct tally *tally = part_tally(part);
	struct balance balance = part_balance(part);
	struct text sentence = TEXT_WITH_ROOM(MESSAGE_BYTES_MAX + 1);
	char series[SERIES_TEXT_SIZE];

	if (balance.count >= 0 || (tally->flags & (TALLY_UNPAIRED | TALLY_OVER_RELEASED)) ||
	    model_reserve_dirty(series_app(part.series)->user->model, 1) < 0)
		return;
	tally->flags |= TALLY_OVER_RELEASED;
	part_touch(part);
	say_who(&sentence, series_app(part.series), part.share ? part.share->source->process : nullptr);
	text_add(&sentence, " released %" PRId64 " more of %s than it acquired. Look for a double release.",
	         -balance.count, key_describe(series, sizeof(series), series_key(part.series)));
	raise_about(part, "over_release", &sentence, balance_details(balance));
}

static json_t *growth_details(struct growth_verdict verdict, uint64_t interval)
{
	return json_pack("{sIsIsI}", "from", (json_int_t)verdict.from, "to", (json_int_t)verdict.to, "over_ns",
	                 (json_int_t)verdict.samples * (json_int_t)interval);
}

void conclude_rss_growth(struct process *process, uint64_t interval)
{
	struct growth_verdict verdict;

	if (!growth_pair_add(&process->growth, process->memory.levels[LEVEL_RSS].figures.now, GROWTH_OF_RSS, &verdict))
		return;

	struct text sentence = TEXT_WITH_ROOM(MESSAGE_BYTES_MAX + 1);
	char from[UNITS_TEXT_SIZE], to[UNITS_TEXT_SIZE], over[UNITS_TEXT_SIZE];

	say_who(&sentence, process->app, process);
	text_add(&sentence, " keeps growing: the floor of its RSS rose from %s to %s in %s.",
	         bytes_format(from, verdict.from), bytes_format(to, verdict.to),
	         duration_format(over, verdict.samples * interval));
	finding_raise((struct claim){ .process = process,
	                              .kind = "growth",
	                              .name = "rss",
	                              .message = sentence.bytes,
	                              .details = growth_details(verdict, interval) });
}

void conclude_resource_growth(struct share *share, uint64_t interval)
{
	struct part part = { share->series, share };
	int64_t live = part_balance(part).count;
	struct growth_verdict verdict;

	if ((share->tally.flags & TALLY_UNPAIRED) ||
	    !growth_add(&share->holding->growth, live > 0 ? (uint64_t)live : 0, GROWTH_OF_RESOURCE, &verdict))
		return;

	struct text sentence = TEXT_WITH_ROOM(MESSAGE_BYTES_MAX + 1);
	char series[SERIES_TEXT_SIZE], over[UNITS_TEXT_SIZE];

	say_who(&sentence, share->source->app, share->source->process);
	text_add(&sentence, " holds more and more of %s: the floor rose from %" PRIu64 " to %" PRIu64 " live in %s.",
	         key_describe(series, sizeof(series), series_key(share->series)), verdict.from, verdict.to,
	         duration_format(over, verdict.samples * interval));
	raise_about(part, "growth", &sentence, growth_details(verdict, interval));
}

void conclude_stall(struct heartbeat *heartbeat, struct thread *threads)
{
	struct process *process = heartbeat->process;
	const struct thread *thread = thread_find(threads, heartbeat->tid);
	struct text sentence = TEXT_WITH_ROOM(MESSAGE_BYTES_MAX + 1);
	char timeout[UNITS_TEXT_SIZE];

	say_who(&sentence, process->app, process);
	text_add(&sentence, " has stalled: heartbeat %s missed its timeout of %s", heartbeat->name,
	         duration_format(timeout, heartbeat->timeout));
	if (heartbeat->tid)
		text_add(&sentence, " in thread %d", heartbeat->tid);

	json_t *spans = say_spans(&sentence, thread);

	text_add(&sentence, "%s.", thread && thread->state == 'T' ? "; it is stopped by a signal" : "");

	const struct finding *finding = finding_raise((struct claim){
		.process = process,
		.kind = "stall",
		.name = heartbeat->name,
		.message = sentence.bytes,
		.details = json_pack("{so?sIso}", "tid", heartbeat->tid ? json_integer(heartbeat->tid) : nullptr,
	                             "timeout_ns", (json_int_t)heartbeat->timeout, "open_spans", spans),
	});

	heartbeat->state = HEARTBEAT_STALLED;
	heartbeat->finding = finding ? finding->entry.id : 0;
	heartbeat_touch(heartbeat);
	process_touch(process);
}

void conclude_leaks(struct source *source)
{
	for (size_t i = 0, raised = 0; i < source->resources.count && raised < LEAKS_MAX; i++) {
		struct share *share = source->resources.items[i];
		struct part part = { share->series, share };
		struct balance balance = part_balance(part);

		if (balance.count <= 0 || (uint64_t)balance.count <= share_holdings(share).bequeathed ||
		    (share->tally.flags & TALLY_UNPAIRED))
			continue;

		struct text sentence = TEXT_WITH_ROOM(MESSAGE_BYTES_MAX + 1);
		char series[SERIES_TEXT_SIZE], bytes[UNITS_TEXT_SIZE];

		say_who(&sentence, source->app, source->process);
		text_add(&sentence, " exited without releasing %" PRId64 " of %s", balance.count,
		         key_describe(series, sizeof(series), series_key(share->series)));
		if (balance.bytes > 0)
			text_add(&sentence, " (%s)", bytes_format(bytes, (uint64_t)balance.bytes));
		text_add(&sentence, ".");
		raise_about(part, "leak", &sentence, balance_details(balance));
		raised++;
	}
}

char *signal_name(char to[16], int signal)
{
	const char *name = sigabbrev_np(signal);

	if (name)
		snprintf(to, 16, "SIG%s", name);
	else
		snprintf(to, 16, "SIG%d", signal);
	return to;
}

/* The kernel does not tell which thread took the signal. The deepest in spans says most. */
static const struct thread *deepest_thread(const struct thread *threads, size_t *ret_busy)
{
	const struct thread *deepest = nullptr;

	*ret_busy = 0;
	for (const struct thread *thread = threads; thread; thread = thread->hh.next) {
		*ret_busy += thread->depth > 0;
		if (!deepest || thread->depth > deepest->depth)
			deepest = thread;
	}
	return deepest;
}

void conclude_signaled(struct process *process, struct thread *threads)
{
	const struct figures *rss = &process->memory.levels[LEVEL_RSS].figures;
	struct text sentence = TEXT_WITH_ROOM(MESSAGE_BYTES_MAX + 1);
	char name[16], bytes[UNITS_TEXT_SIZE];
	size_t busy;

	say_who(&sentence, process->app, process);
	text_add(&sentence, " was killed by %s%s", signal_name(name, process->status),
	         process->oom > 0 ? " from the OOM killer" : "");

	json_t *spans = say_spans(&sentence, deepest_thread(threads, &busy));

	text_add(&sentence, ".");
	if (busy > 1)
		text_add(&sentence, " %zu threads had spans open.", busy);
	if (rss->samples)
		text_add(&sentence, " Its last RSS was %s.", bytes_format(bytes, rss->now));
	finding_raise((struct claim){
		.process = process,
		.kind = "signaled",
		.message = sentence.bytes,
		.details = json_pack("{sissso?so?so}", "signal", process->status, "signal_name", name, "oom",
	                             process->oom < 0 ? nullptr : json_boolean(process->oom), "rss",
	                             rss->samples ? json_integer((json_int_t)rss->now) : nullptr, "open_spans", spans),
	});
}

void conclude_dropped(struct user *user, struct process *process, unsigned loss, uint64_t count, const char *cause)
{
	uint64_t *latest = process ? &process->dropped[loss] : &user->dropped[loss];
	struct finding *finding = roster_find(&user->model->findings, *latest);
	struct text sentence = TEXT_WITH_ROOM(MESSAGE_BYTES_MAX + 1);

	if (finding && clock_ns(CLOCK_REALTIME) - finding->at > DROPPED_GATHERED)
		finding = nullptr;
	count = count_add(count, finding ? finding->count : 0);
	text_add(&sentence, "Dropped %" PRIu64 " from ", count);
	if (process)
		say_who(&sentence, process->app, process);
	else
		text_add(&sentence, "user %s", user->name);
	text_add(&sentence, "%s: %s.", count > 1 ? "; the latest" : "", cause);

	json_t *details = json_pack("{sI}", "count", (json_int_t)count);

	if (finding)
		finding_revise(finding, sentence.bytes, details);
	else
		finding = finding_raise((struct claim){ .user = user,
		                                        .process = process,
		                                        .kind = "dropped",
		                                        .name = limit_name(loss),
		                                        .message = sentence.bytes,
		                                        .details = details });
	if (finding) {
		finding->count = count;
		*latest = finding->entry.id;
	}
}

void conclude_refused(struct user *user, struct process *process, uint64_t count)
{
	char cause[128];

	conclude_dropped(user, process, user->last_refused, count, user_refusal(user, cause, sizeof(cause)));
}
