#include "client/lib/watch_blame.h"

#include "client/lib/op_stack.h"
#include "client/lib/report.h"
#include "client/lib/watch_record.h"

#define SUSPECTS_MAX 64
#define SUSPICIONS_MAX WATCHES_MAX

struct suspects {
	bool between; /* as in struct blame */
	size_t count;
	struct open_op ops[SUSPECTS_MAX];
};

/* It outlives its watch. */
struct suspicion {
	TAILQ_ENTRY(suspicion) in_order, in_watch;
	struct finding_slot *held;
	struct watch *watch;
	uint64_t life; /* of the watch */
	char name[NAME_BYTES_MAX + 1];
	statd_tensor tensor;
	struct tensor_sample sample;
	struct byte_range range;
	uint64_t ops_begun; /* it waits for the open ops up to this number */
	struct suspects suspects;
};

/* Every op's begin and end is a check, so the ops that are open now are just those that ran since the last one. */
static void suspects_gather(struct suspects *suspects, const struct moment *moment)
{
	suspects->count = op_stacks_innermost(suspects->ops, SUSPECTS_MAX, moment->phase != PHASE_BEFORE);
	suspects->between = suspects->count == 0;
	if (suspects->between) {
		suspects->ops[suspects->count++] = (struct open_op){ .name = watching->last_op };
		suspects->ops[suspects->count++] = (struct open_op){ .name = moment->op };
	}
}

static bool suspects_include(const struct suspects *suspects, struct open_op op)
{
	for (size_t i = 0; i < suspects->count; i++)
		if (suspects->ops[i].name == op.name && suspects->ops[i].number == op.number)
			return true;
	return false;
}

static bool suspects_meet(const struct suspects *a, const struct suspects *b)
{
	for (size_t i = 0; i < b->count && !a->between && !b->between; i++)
		if (suspects_include(a, b->ops[i]))
			return true;
	return false;
}

static void suspects_add(struct suspects *suspects, const struct suspects *more)
{
	for (size_t i = 0; i < more->count && suspects->count < SUSPECTS_MAX; i++)
		if (!suspects_include(suspects, more->ops[i]))
			suspects->ops[suspects->count++] = more->ops[i];
}

/* Many threads may run the same op, and each name is given once. */
static size_t suspects_names(const struct suspects *suspects, const char *names[SUSPECTS_MAX])
{
	size_t count = 0;

	for (size_t i = 0; i < suspects->count; i++) {
		const char *name = suspects->ops[i].name ? suspects->ops[i].name->key : nullptr;
		bool repeated = false;

		for (size_t earlier = 0; earlier < count && !suspects->between; earlier++)
			repeated |= names[earlier] == name;
		if (!repeated)
			names[count++] = name;
	}
	return count;
}

/* The result lasts until the next call. */
static struct report report_of(enum verdict verdict, const char *name, const struct tensor_sample *sample,
                               const struct suspects *suspects, struct byte_range range)
{
	static struct verdict_words words; /* the lock guards it, and a thread's stack may be small */
	const char *names[SUSPECTS_MAX];
	struct blame blame = { names, suspects_names(suspects, names), suspects->between, range.start,
		               range.end - range.start };

	verdict_describe(verdict, name, sample, &blame, &words);
	return (struct report){ words.kind, name, words.op, words.message, words.details };
}

void blame_nonfinite(const struct watch *watch, const struct tensor_sample *sample, const struct moment *moment)
{
	struct suspects suspects = {};

	if (moment)
		suspects_gather(&suspects, moment);

	struct report report = report_of(VERDICT_NONFINITE, watch->name, sample, &suspects, (struct byte_range){});

	report_raise(&report);
}

static struct suspicion *suspicion_new(void)
{
	struct suspicion *suspicion = TAILQ_FIRST(&watching->spare_suspicions);

	if (!suspicion)
		return watching->suspicion_count < SUSPICIONS_MAX ? watching_allocate(sizeof(*suspicion)) : nullptr;
	TAILQ_REMOVE(&watching->spare_suspicions, suspicion, in_order);
	return suspicion;
}

/* Shows a verdict in the history, and whether any still waits. */
static void suspicion_show(const struct suspicion *suspicion, enum verdict verdict)
{
	struct watch *watch = suspicion->watch;
	const struct suspicion *latest = TAILQ_LAST(&watch->suspicions, suspicions);

	watch_record_stomp(watch, suspicion->sample.at, verdict);
	watch_record_flag(watch, WATCH_SUSPECT, latest && latest->life == watch->life);
}

/* `verdict` is VERDICT_STOMP or 0. */
static void suspicion_drop(struct suspicion *suspicion, enum verdict verdict)
{
	if (suspicion->held) {
		report_withdraw(suspicion->held);
		watching->held_count--;
	}
	TAILQ_REMOVE(&suspicion->watch->suspicions, suspicion, in_watch);
	TAILQ_REMOVE(&watching->suspicions, suspicion, in_order);
	TAILQ_INSERT_HEAD(&watching->spare_suspicions, suspicion, in_order);
	watching->suspicion_count--;
	suspicion_show(suspicion, verdict);
}

static struct report suspicion_report(const struct suspicion *suspicion, enum verdict verdict)
{
	return report_of(verdict, suspicion->name, &suspicion->sample, &suspicion->suspects, suspicion->range);
}

static void suspicion_hold(struct suspicion *suspicion)
{
	struct report report = suspicion_report(suspicion, VERDICT_SUSPECT);

	if (suspicion->held)
		report_withdraw(suspicion->held);
	else
		watching->held_count++;
	suspicion->held = report_hold(watching->held, &report);
}

void blame_suspect(struct watch *watch, const struct tensor_sample *sample, struct byte_range range,
                   const struct moment *moment)
{
	struct suspicion *suspicion = suspicion_new();

	if (!suspicion)
		return;
	*suspicion = (struct suspicion){
		.watch = watch,
		.life = watch->life,
		.tensor = watch->tensor,
		.sample = *sample,
		.range = range,
		.ops_begun = watching->ops_begun,
	};
	memcpy(suspicion->name, watch->name, sizeof(watch->name));
	suspects_gather(&suspicion->suspects, moment);
	TAILQ_INSERT_TAIL(&watching->suspicions, suspicion, in_order);
	TAILQ_INSERT_TAIL(&watch->suspicions, suspicion, in_watch);
	watching->suspicion_count++;
	suspicion_show(suspicion, VERDICT_SUSPECT);
}

/* The oldest that arose after this op began, or NULL. Those before it are none of the op's concern. */
static struct suspicion *suspicions_since(uint64_t op_number)
{
	struct suspicion *suspicion, *oldest = nullptr;

	TAILQ_FOREACH_REVERSE(suspicion, &watching->suspicions, suspicions, in_order) {
		if (suspicion->ops_begun < op_number)
			break;
		oldest = suspicion;
	}
	return oldest;
}

void blame_excuse(uint64_t op_number, const struct moment *moment)
{
	for (struct suspicion *suspicion = suspicions_since(op_number), *next; suspicion; suspicion = next) {
		next = TAILQ_NEXT(suspicion, in_order);
		if (moment_declares(moment, &suspicion->tensor))
			suspicion_drop(suspicion, 0);
	}
}

/* A write that takes a while is seen in pieces, by the checks of other threads. The pieces are one event if they share
 * a suspect, and can be joined once they wait for the same ops. */
static bool suspicion_absorb(struct suspicion *earlier, struct suspicion *later)
{
	if (earlier->life != later->life || !suspects_meet(&earlier->suspects, &later->suspects) ||
	    op_stacks_hold(earlier->ops_begun + 1, later->ops_begun))
		return false;

	/* An op that was alone for a piece is the likeliest. */
	if (later->suspects.count == 1) {
		suspects_add(&later->suspects, &earlier->suspects);
		earlier->suspects = later->suspects;
	} else {
		suspects_add(&earlier->suspects, &later->suspects);
	}
	earlier->range.start = least(earlier->range.start, later->range.start);
	earlier->range.end = greatest(earlier->range.end, later->range.end);
	return true;
}

static void suspicions_join(uint64_t op_number)
{
	for (struct suspicion *later = suspicions_since(op_number), *next; later; later = next) {
		struct suspicion *earlier = TAILQ_PREV(later, suspicions, in_watch);

		next = TAILQ_NEXT(later, in_order);
		if (!earlier || !suspicion_absorb(earlier, later))
			continue;
		if (earlier->held)
			suspicion_hold(earlier);
		suspicion_drop(later, 0);
	}
}

/* The oldest get the slots. */
static void suspicions_hold(void)
{
	if (!watching->held && watching->suspicion_count)
		watching->held = report_held_new();
	if (!watching->held)
		return;
	for (struct suspicion *suspicion = TAILQ_FIRST(&watching->suspicions);
	     watching->held_count < least(watching->suspicion_count, HELD_SLOTS);
	     suspicion = TAILQ_NEXT(suspicion, in_order))
		if (!suspicion->held)
			suspicion_hold(suspicion);
	count_store(&watching->held->left_out, watching->suspicion_count - watching->held_count);
}

int blame_settle(uint64_t op_number)
{
	struct suspicion *oldest;
	int findings = 0;

	suspicions_join(op_number);
	for (; (oldest = TAILQ_FIRST(&watching->suspicions)) && !op_stacks_hold(0, oldest->ops_begun); findings++) {
		struct report report = suspicion_report(oldest, VERDICT_STOMP);

		/* The daemon may look as soon as it hears of the finding. */
		suspicion_show(oldest, VERDICT_STOMP);
		report_raise(&report);
		suspicion_drop(oldest, VERDICT_STOMP);
	}
	suspicions_hold();
	return findings;
}
