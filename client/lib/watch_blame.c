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
	struct suspicion *next; /* a later one */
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
		const char *name = suspects->ops[i].name ? suspects->ops[i].name->key : NULL;
		bool repeated = false;

		for (size_t earlier = 0; earlier < count && !suspects->between; earlier++)
			repeated |= names[earlier] == name;
		if (!repeated)
			names[count++] = name;
	}
	return count;
}

static void raise_finding(enum verdict verdict, const char *name, const struct tensor_sample *sample,
                          const struct suspects *suspects, struct byte_range range)
{
	static struct verdict_words words; /* the lock guards it, and a thread's stack may be small */
	const char *names[SUSPECTS_MAX];
	struct blame blame = { names, suspects_names(suspects, names), suspects->between, range.start,
		               range.end - range.start };

	verdict_describe(verdict, name, sample, &blame, &words);
	report_raise(&(struct report){
		.kind = words.kind, .name = name, .op = words.op, .message = words.message, .details = words.details });
}

void blame_nonfinite(const struct watch *watch, const struct tensor_sample *sample, const struct moment *moment)
{
	struct suspects suspects = { 0 };

	if (moment)
		suspects_gather(&suspects, moment);
	raise_finding(VERDICT_NONFINITE, watch->name, sample, &suspects, (struct byte_range){ 0 });
}

static struct suspicion *suspicion_append(void)
{
	struct suspicion *suspicion = watching->spare_suspicions, **end = &watching->suspicions;

	if (suspicion)
		watching->spare_suspicions = suspicion->next;
	else if (watching->suspicion_count < SUSPICIONS_MAX)
		suspicion = watching_allocate(sizeof(*suspicion));
	if (!suspicion)
		return NULL;
	while (*end)
		end = &(*end)->next;
	watching->suspicion_count++;
	return *end = suspicion;
}

static void suspicion_drop(struct suspicion **link)
{
	struct suspicion *suspicion = *link;

	*link = suspicion->next;
	suspicion->next = watching->spare_suspicions;
	watching->spare_suspicions = suspicion;
	watching->suspicion_count--;
}

void blame_suspect(struct watch *watch, const struct tensor_sample *sample, struct byte_range range,
                   const struct moment *moment)
{
	struct suspicion *suspicion = suspicion_append();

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
}

void blame_excuse(uint64_t op_number, const struct moment *moment)
{
	for (struct suspicion **link = &watching->suspicions; *link;)
		if (op_number <= (*link)->ops_begun && moment_declares(moment, &(*link)->tensor))
			suspicion_drop(link);
		else
			link = &(*link)->next;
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

static void suspicions_join(void)
{
	for (const struct suspicion *suspicion = watching->suspicions; suspicion; suspicion = suspicion->next)
		suspicion->watch->suspicion = NULL;
	for (struct suspicion **link = &watching->suspicions; *link;) {
		struct watch *watch = (*link)->watch;

		if (watch->suspicion && suspicion_absorb(watch->suspicion, *link)) {
			suspicion_drop(link);
		} else {
			watch->suspicion = *link;
			link = &(*link)->next;
		}
	}
}

static void raise_oldest(void)
{
	const struct suspicion *suspicion = watching->suspicions;

	watch_record_verdict(suspicion->watch, suspicion->sample.at, VERDICT_STOMP);
	raise_finding(VERDICT_STOMP, suspicion->name, &suspicion->sample, &suspicion->suspects, suspicion->range);
	suspicion_drop(&watching->suspicions);
}

int blame_settle(void)
{
	int findings = 0;

	suspicions_join();
	for (; watching->suspicions && !op_stacks_hold(0, watching->suspicions->ops_begun); findings++)
		raise_oldest();
	return findings;
}

/* The ops that are open at exit will declare nothing. */
__attribute__((destructor)) static void settle_at_exit(void)
{
	if (watching_is_quiet() || !watching_has_started() || watching_lock_soon() < 0)
		return;
	while (watching->suspicions)
		raise_oldest();
	watching_unlock();
}
