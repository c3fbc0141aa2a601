#include "daemon/model/watch.h"

#include "daemon/model/finding.h"
#include "daemon/model/model.h"
#include "daemon/model/process.h"

static size_t watch_size(const char *name)
{
	return sizeof(struct watch) + strlen(name) + 1;
}

static struct watch **watch_table(const struct watch *watch)
{
	return watch->process ? &watch->process->watches : &watch->entry.user->watches;
}

int watch_new(struct user *user, struct process *process, const char *app, const char *name, struct watch **ret_watch)
{
	struct watch *watch;
	int r = user_allocate(user, watch_size(name), &watch);

	if (r < 0)
		return r;
	watch->entry.user = user;
	watch->process = process;
	memcpy(watch->name, name, strlen(name));
	r = app_get(user, app, &watch->app);
	if (r < 0) {
		watch_free(watch);
		return r;
	}
	*ret_watch = watch;
	return 0;
}

void watch_free(struct watch *watch)
{
	app_put(watch->app);
	user_free(watch->entry.user, watch->history, sizeof(*watch->history));
	user_free(watch->entry.user, watch, watch_size(watch->name));
}

struct watch *watch_find(const struct user *user, const struct process *process, const char *name)
{
	struct watch *table = process ? process->watches : user->watches, *watch;

	HASH_FIND_STR(table, name, watch);
	return watch;
}

int watch_enter(struct watch *watch)
{
	struct user *user = watch->entry.user;
	struct watch **table = watch_table(watch);
	int r = watch->entry.removed ? 0 : user_check(user, LIMIT_WATCHES, 1);

	if (r == 0)
		r = roster_add(&user->model->watches, &watch->entry);
	if (r < 0)
		return r;
	user_charge(user, LIMIT_WATCHES, 1);
	HASH_ADD_STR(*table, name, watch);
	return 0;
}

void watch_leave(struct watch *watch)
{
	struct watch **table = watch_table(watch);

	HASH_DEL(*table, watch);
	user_give(watch->entry.user, LIMIT_WATCHES, 1);
	roster_remove(&watch->entry.user->model->watches, &watch->entry);
}

/* `age` 0 is the latest. NULL if there is none that old. */
static const struct named_sample *sample_of_age(const struct watch_history *history, uint64_t age)
{
	if (!history || age >= least(history->count, WATCH_SAMPLES_KEPT))
		return nullptr;
	return &history->samples[(history->count - 1 - age) % WATCH_SAMPLES_KEPT];
}

void watch_view(const struct watch *watch, struct watch_view *ret_view)
{
	const struct named_sample *last = sample_of_age(watch->history, 0);

	*ret_view = (struct watch_view){ .process = watch->process, .app = watch->app, .tensor = watch->tensor };
	memcpy(ret_view->name, watch->name, strlen(watch->name));
	if (last) {
		ret_view->checks = watch->history->count;
		ret_view->sampled = true;
		ret_view->last = *last;
	}
}

#define OPEN_OPS_MAX 16

/* The ops that the history shows begun and not ended, innermost first. */
static size_t open_ops(const struct watch_history *history, const char *ops[OPEN_OPS_MAX], const char **ret_last)
{
	size_t count = 0;

	for (uint64_t age = WATCH_SAMPLES_KEPT; age-- > 0;) {
		const struct named_sample *old = sample_of_age(history, age);
		size_t at = 0;

		if (!old || !old->op[0] || old->sample.phase == PHASE_CHECK)
			continue;
		while (at < count && strcmp(ops[at], old->op) != 0)
			at++;
		if (at < count)
			memmove(ops + at, ops + at + 1, (--count - at) * sizeof(*ops));
		if (old->sample.phase == PHASE_AFTER) {
			*ret_last = old->op;
		} else if (count < OPEN_OPS_MAX) {
			memmove(ops + 1, ops, count++ * sizeof(*ops));
			ops[0] = old->op;
		}
	}
	return count;
}

/* `ops` has room for one more than OPEN_OPS_MAX. */
static struct blame blame_for(const struct watch *watch, const struct named_sample *sample, const char **ops)
{
	const char *own = sample->op[0] ? sample->op : nullptr, *last = nullptr, *open[OPEN_OPS_MAX];
	size_t opened = open_ops(watch->history, open, &last), count = 0;

	if (own && sample->sample.phase != PHASE_BEFORE)
		ops[count++] = own;
	for (size_t i = 0; i < opened; i++)
		if (!count || strcmp(open[i], ops[0]) != 0)
			ops[count++] = open[i];
	if (count)
		return (struct blame){ .ops = ops, .count = count };
	ops[0] = last;
	ops[1] = own;
	return (struct blame){ .ops = ops, .count = 2, .between = true };
}

static void raise_verdict(struct watch *watch, enum verdict verdict, const struct named_sample *sample)
{
	const char *ops[OPEN_OPS_MAX + 1];
	struct blame blame = blame_for(watch, sample, ops);
	struct verdict_words words;

	verdict_describe(verdict, watch->name, &sample->sample, &blame, &words);
	finding_raise((struct claim){
		.user = watch->entry.user,
		.process = watch->process,
		.kind = words.kind,
		.app = watch->app->name,
		.name = watch->name,
		.op = words.op,
		.message = words.message,
		.details = json_loads(words.details, 0, nullptr),
	});
}

int watch_sample(struct watch *watch, struct named_sample *sample)
{
	struct judge *judge = &watch->judge, before = *judge;
	int r = watch->history ? 0 : user_allocate(watch->entry.user, sizeof(*watch->history), &watch->history);

	if (r < 0)
		return r;
	judge->frozen = watch->tensor.frozen;
	judge->allow_inf = watch->tensor.allow_inf;
	verdict_judge(judge, &sample->sample);
	for (unsigned verdict = VERDICT_STOMP; verdict <= VERDICT_NONFINITE; verdict <<= 1)
		if (sample->sample.verdicts & verdict)
			raise_verdict(watch, verdict, sample);
	if (!before.started || before.nonfinite != judge->nonfinite ||
	    (judge->frozen && (before.hash != judge->hash || before.hashed != judge->hashed)))
		roster_touch(&watch->entry.user->model->watches, &watch->entry);
	watch->history->samples[watch->history->count++ % WATCH_SAMPLES_KEPT] = *sample;
	return 0;
}
