#include "client/lib/watch.h"

#include <errno.h>
#include <sys/mman.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "client/lib/memory.h"
#include "client/lib/watch_blame.h"
#include "client/lib/watch_record.h"
#include "client/lib/watch_state.h"
#include "client/tensor/pass.h"

#define NAME_BUCKETS 4096

static bool overlap(const statd_tensor *a, const statd_tensor *b)
{
	uintptr_t a_start = (uintptr_t)a->data, b_start = (uintptr_t)b->data;

	return a->size && b->size && (a_start <= b_start ? b_start - a_start < a->size : a_start - b_start < b->size);
}

bool moment_declares(const struct moment *moment, const statd_tensor *tensor)
{
	for (size_t i = 0; i < moment->output_count; i++)
		if (overlap(&moment->outputs[i], tensor))
			return true;
	return false;
}

static int watch_pass(struct watch *watch, statd_tensor_summary *ret_summary)
{
	const statd_tensor *tensor = &watch->tensor;

	/* Even memory that is said to stay mapped is copied at first, in case it never was mapped. */
	bool direct = watch->stays_mapped && watch->was_read && !tensor->read;
	int r = tensor_pass(tensor, direct ? nullptr : watching->piece, watch->new_hashes, ret_summary);

	if (watch->stays_mapped && (r == -EPERM || r == -ENOSYS))
		r = tensor_pass(tensor, nullptr, watch->new_hashes, ret_summary);
	return r;
}

static struct tensor_sample sample_of(const struct watch *watch, const statd_tensor_summary *summary,
                                      const struct moment *moment)
{
	bool stepped = segment_has(watch->segment, SEGMENT_STEPPED);

	return (struct tensor_sample){
		.at = clock_ns(CLOCK_REALTIME),
		.step = count_load(&segment_header(&watch->segment->map)->step),
		.hash = XXH3_64bits(watch->new_hashes, tensor_block_count(watch->tensor.size) * sizeof(uint64_t)),
		.nan = summary->nan,
		.pos_inf = summary->pos_inf,
		.neg_inf = summary->neg_inf,
		.first_bad = summary->first_bad,
		.min = summary->min,
		.max = summary->max,
		.mean = summary->mean,
		.norm = watch->tensor.dtype == STATD_BYTES ? __builtin_nan("") : summary->norm,
		.phase = moment->phase,
		.flags = SAMPLE_HASHED | (stepped ? SAMPLE_STEPPED : 0) |
		         (moment_declares(moment, &watch->tensor) ? SAMPLE_OUTPUT : 0),
	};
}

/* From the first block that differs to the last. There is one. */
static struct byte_range changed_range(const struct watch *watch)
{
	size_t first = 0, last = tensor_block_count(watch->tensor.size) - 1;

	while (watch->hashes[first] == watch->new_hashes[first])
		first++;
	while (watch->hashes[last] == watch->new_hashes[last])
		last--;
	return (struct byte_range){ first * TENSOR_BLOCK_SIZE,
		                    least((last + 1) * TENSOR_BLOCK_SIZE, watch->tensor.size) };
}

static int watch_check(struct watch *watch, const struct moment *moment)
{
	statd_tensor_summary summary;
	bool first = !watch->judge.started;

	watch_record_follow(watch);
	watch->was_read = watch_pass(watch, &summary) == 0;
	watch_record_flag(watch, WATCH_UNREADABLE, !watch->was_read);
	if (!watch->was_read) {
		/* With an op's end missed, a later change could be anybody's, and declared. */
		watch->judge.hashed &= moment->phase == PHASE_CHECK;
		return 0;
	}

	struct tensor_sample sample = sample_of(watch, &summary, moment);
	unsigned verdicts = verdict_judge(&watch->judge, &sample);
	uint64_t *old_hashes = watch->hashes;

	sample.verdicts &= ~(unsigned)VERDICT_STOMP; /* until it is settled */
	watch_record_sample(watch, &sample, moment->op);
	if (verdicts & VERDICT_STOMP)
		blame_suspect(watch, &sample, changed_range(watch), moment);
	if (verdicts & VERDICT_NONFINITE)
		blame_nonfinite(watch, &sample, first && !(sample.flags & SAMPLE_OUTPUT) ? nullptr : moment);
	watch->hashes = watch->new_hashes;
	watch->new_hashes = old_hashes;
	if (watch->flags & WATCH_ORDERED)
		rule_keep_content(watch, moment);
	return !!(verdicts & VERDICT_NONFINITE);
}

int watches_check(const struct moment *moment)
{
	struct watch *watch;
	int findings = 0;

	TAILQ_FOREACH(watch, &watching->watches, in_order)
		if (!watch->resting)
			findings += watch_check(watch, moment);
	return findings;
}

static void hashes_free(struct watch *watch)
{
	if (watch->hash_pages)
		munmap(watch->hash_pages, watch->hash_pages_size);
	watch->hash_pages = nullptr;
	watch->hash_pages_size = 0;
}

static int hashes_reserve(struct watch *watch, size_t tensor_size)
{
	size_t blocks = greatest(tensor_block_count(tensor_size), 1), size = 2 * blocks * sizeof(uint64_t);

	if (size > greatest(watch->hash_pages_size, sizeof(watch->few_hashes))) {
		hashes_free(watch);
		watch->hash_pages = pages_new(size, FORK_WIPES);
		if (!watch->hash_pages)
			return -ENOMEM;
		watch->hash_pages_size = size;
	}
	watch->hashes = watch->hash_pages ? watch->hash_pages : watch->few_hashes;
	watch->new_hashes = watch->hashes + blocks;
	return 0;
}

static struct watch_bucket *bucket_of(const char *name)
{
	return &watching->by_name[XXH3_64bits(name, strlen(name)) % NAME_BUCKETS];
}

static struct watch *watch_find(const char *name, bool ordered)
{
	struct watch *watch = watching->by_name ? LIST_FIRST(bucket_of(name)) : nullptr;

	while (watch && (!!(watch->flags & WATCH_ORDERED) != ordered || strcmp(watch->name, name) != 0))
		watch = LIST_NEXT(watch, in_bucket);
	return watch;
}

static struct watch *watch_new(void)
{
	struct watch *watch = LIST_FIRST(&watching->spare_watches);

	if (watch) {
		LIST_REMOVE(watch, in_bucket);
		return watch;
	}
	watch = watching_allocate(sizeof(*watch));
	if (watch)
		TAILQ_INIT(&watch->suspicions);
	return watch;
}

static int watch_add(const char *name, struct watch **ret_watch)
{
	if (watching->watch_count == WATCHES_MAX)
		return -ENOSPC;
	if (!watching->piece)
		watching->piece = pages_new(STATD_READ_MAX, FORK_WIPES);
	if (!watching->by_name)
		watching->by_name = pages_new(NAME_BUCKETS * sizeof(*watching->by_name), FORK_WIPES);

	struct watch *watch = watching->piece && watching->by_name ? watch_new() : nullptr;

	if (!watch)
		return -ENOMEM;

	struct watch_bucket *bucket = bucket_of(name);

	memcpy(watch->name, name, strlen(name) + 1);
	LIST_INSERT_HEAD(bucket, watch, in_bucket);
	TAILQ_INSERT_TAIL(&watching->watches, watch, in_order);
	watching->watch_count++;
	*ret_watch = watch;
	return 0;
}

/* It keeps its record, for the next watch. */
static void watch_drop(struct watch *watch)
{
	watch_record_flag(watch, WATCH_IN_USE, false);
	hashes_free(watch);
	watch->life++;
	TAILQ_REMOVE(&watching->watches, watch, in_order);
	LIST_REMOVE(watch, in_bucket);
	LIST_INSERT_HEAD(&watching->spare_watches, watch, in_bucket);
	watching->watch_count--;
}

static void watch_describe(struct watch *watch, const statd_tensor *tensor, unsigned flags, bool ordered)
{
	watch->tensor = *tensor;
	watch->judge = (struct judge){ .frozen = flags & STATD_FROZEN, .allow_inf = flags & STATD_ALLOW_INF };
	watch->flags = WATCH_IN_USE | (watch->judge.frozen ? WATCH_FROZEN : 0) |
	               (watch->judge.allow_inf ? WATCH_ALLOW_INF : 0) | (ordered ? WATCH_ORDERED : 0);
	watch->stays_mapped = flags & STATD_STAYS_MAPPED;
	watch->was_read = watch->resting = false;
	watch->life++;
}

int watch_start(const char *name, const statd_tensor *tensor, unsigned flags, const struct moment *moment)
{
	bool ordered = moment;
	struct watch *watch = watch_find(name, ordered);
	bool rearmed = ordered && watch, reported = rearmed && watch->judge.nonfinite;
	int r = watch ? 0 : watch_add(name, &watch);

	if (r < 0)
		return r;
	watch_describe(watch, tensor, flags, ordered);
	watch->judge.nonfinite = reported; /* an output that is NaN at every step is one event */
	r = hashes_reserve(watch, tensor->size);
	if (r == 0)
		r = watch_record_open(watch, rearmed);
	if (r < 0) {
		watch_drop(watch);
		return r;
	}

	/* From before the first byte is read, every op must say what it wrote. */
	__atomic_store_n(&watching->quiet, false, __ATOMIC_SEQ_CST);
	return watch_check(watch, ordered ? moment : &(struct moment){ .phase = PHASE_CHECK });
}

void watches_rest_ordered(void)
{
	struct watch *watch;

	TAILQ_FOREACH(watch, &watching->watches, in_order) {
		if (watch->flags & WATCH_ORDERED) {
			watch->resting = true;
			watch_record_flag(watch, WATCH_FROZEN, false);
		}
	}
}

void watches_drop_resting(void)
{
	for (struct watch *watch = TAILQ_FIRST(&watching->watches), *next; watch; watch = next) {
		next = TAILQ_NEXT(watch, in_order);
		if (watch->resting)
			watch_drop(watch);
	}
}

static int name_validate(const char *name)
{
	return name ? name_check(name, strlen(name)) : -EINVAL;
}

int statd_watch(const char *name, const statd_tensor *tensor, unsigned flags)
{
	int r = flags & ~(STATD_FROZEN | STATD_ALLOW_INF | STATD_STAYS_MAPPED) ? -EINVAL : name_validate(name);

	if (r == 0)
		r = tensor_validate(tensor);
	if (r == 0)
		r = watching_lock();
	if (r < 0)
		return r;
	r = watch_start(name, tensor, flags, nullptr);
	watching_unlock();
	return r < 0 ? r : 0;
}

int statd_unwatch(const char *name)
{
	int r = name_validate(name);

	if (r == 0)
		r = watching_lock();
	if (r < 0)
		return r;

	struct watch *watch = watch_find(name, false);

	if (watch)
		watch_drop(watch);
	else
		r = -ENOENT;
	watching_unlock();
	return r;
}

bool statd_watching(void)
{
	/* The first lock reads the environment's rule. */
	if (!watching_has_started() && watching_lock_soon() == 0)
		watching_unlock();
	return !watching_is_quiet();
}

bool statd_watch_ordered(const void *data)
{
	if (watching_is_quiet() || watching_lock() < 0)
		return false;

	const struct watch *watch = TAILQ_FIRST(&watching->watches);

	while (watch && !((watch->flags & WATCH_ORDERED) && !watch->resting && watch->tensor.data == data))
		watch = TAILQ_NEXT(watch, in_order);
	watching_unlock();
	return watch;
}

int statd_check(void)
{
	int r = watching_lock();

	if (r < 0)
		return r;
	r = watches_check(&(struct moment){ .phase = PHASE_CHECK });
	r += blame_settle(watching->ops_begun);
	watching_unlock();
	return r;
}
