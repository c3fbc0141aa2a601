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

static int watch_read(struct watch *watch, statd_tensor_summary *ret_summary)
{
	/* Even memory that is said to stay mapped is copied at first, in case it never was mapped. */
	bool direct = watch->stays_mapped && watch->was_read && !watch->tensor.read;
	int r = tensor_pass(&watch->tensor, direct ? NULL : watching->piece, watch->new_hashes, ret_summary);

	if (watch->stays_mapped && (r == -EPERM || r == -ENOSYS))
		r = tensor_pass(&watch->tensor, NULL, watch->new_hashes, ret_summary);
	watch->was_read = r == 0;
	watch_record_flag(watch, WATCH_UNREADABLE, r < 0);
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
	if (watch_read(watch, &summary) < 0) {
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
		blame_nonfinite(watch, &sample, first && !(sample.flags & SAMPLE_OUTPUT) ? NULL : moment);
	watch->hashes = watch->new_hashes;
	watch->new_hashes = old_hashes;
	if (watch->flags & WATCH_ORDERED)
		rule_keep_content(watch, moment);
	return !!(verdicts & VERDICT_NONFINITE);
}

int watches_check(const struct moment *moment)
{
	int findings = 0;

	for (struct watch *watch = watching->watches; watch; watch = watch->next)
		if (!watch->resting)
			findings += watch_check(watch, moment);
	return findings;
}

static void hashes_free(struct watch *watch)
{
	if (watch->hash_pages)
		munmap(watch->hash_pages, watch->hash_pages_size);
	watch->hash_pages = NULL;
	watch->hash_pages_size = 0;
}

static int hashes_reserve(struct watch *watch, size_t tensor_size)
{
	size_t blocks = greatest(tensor_block_count(tensor_size), 1), size = 2 * blocks * sizeof(uint64_t);

	if (size > watch->hash_pages_size) {
		hashes_free(watch);
		watch->hash_pages = pages_new(size, FORK_WIPES);
		if (!watch->hash_pages)
			return -ENOMEM;
		watch->hash_pages_size = size;
	}
	watch->hashes = watch->hash_pages;
	watch->new_hashes = watch->hashes + blocks;
	return 0;
}

/* The link to the watch, or else the end of the list. */
static struct watch **watch_find(const char *name, bool ordered)
{
	struct watch **link = &watching->watches;

	while (*link && (!!((*link)->flags & WATCH_ORDERED) != ordered || strcmp((*link)->name, name) != 0))
		link = &(*link)->next;
	return link;
}

static int watch_append(struct watch **end)
{
	struct watch *watch = watching->spare_watches;

	if (watching->watch_count == WATCHES_MAX)
		return -ENOSPC;
	if (!watching->piece)
		watching->piece = pages_new(STATD_READ_MAX, FORK_WIPES);
	if (!watching->piece)
		return -ENOMEM;
	if (watch)
		watching->spare_watches = watch->next;
	else
		watch = watching_allocate(sizeof(*watch));
	if (!watch)
		return -ENOMEM;
	watch->next = NULL;
	*end = watch;
	watching->watch_count++;
	return 0;
}

/* It keeps its record, for the next watch. */
static void watch_drop(struct watch **link)
{
	struct watch *watch = *link;

	watch_record_flag(watch, WATCH_IN_USE, false);
	hashes_free(watch);
	watch->life++;
	*link = watch->next;
	watch->next = watching->spare_watches;
	watching->spare_watches = watch;
	watching->watch_count--;
}

static void watch_describe(struct watch *watch, const char *name, const statd_tensor *tensor, unsigned flags,
                           bool ordered)
{
	memcpy(watch->name, name, strlen(name) + 1);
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
	struct watch **link = watch_find(name, ordered);
	bool rearmed = ordered && *link, reported = rearmed && (*link)->judge.nonfinite;
	int r = *link ? 0 : watch_append(link);

	if (r < 0)
		return r;
	watch_describe(*link, name, tensor, flags, ordered);
	(*link)->judge.nonfinite = reported; /* an output that is NaN at every step is one event */
	r = hashes_reserve(*link, tensor->size);
	if (r == 0)
		r = watch_record_open(*link, rearmed);
	if (r < 0) {
		watch_drop(link);
		return r;
	}

	/* From before the first byte is read, every op must say what it wrote. */
	__atomic_store_n(&watching->quiet, false, __ATOMIC_SEQ_CST);
	return watch_check(*link, ordered ? moment : &(struct moment){ .phase = PHASE_CHECK });
}

void watches_rest_ordered(void)
{
	for (struct watch *watch = watching->watches; watch; watch = watch->next) {
		if (watch->flags & WATCH_ORDERED) {
			watch->resting = true;
			watch_record_flag(watch, WATCH_FROZEN, false);
		}
	}
}

void watches_drop_resting(void)
{
	for (struct watch **link = &watching->watches; *link;)
		if ((*link)->resting)
			watch_drop(link);
		else
			link = &(*link)->next;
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
	r = watch_start(name, tensor, flags, NULL);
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

	struct watch **link = watch_find(name, false);

	if (*link)
		watch_drop(link);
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

	const struct watch *watch = watching->watches;

	while (watch && !((watch->flags & WATCH_ORDERED) && !watch->resting && watch->tensor.data == data))
		watch = watch->next;
	watching_unlock();
	return watch;
}

int statd_check(void)
{
	int r = watching_lock();

	if (r < 0)
		return r;
	r = watches_check(&(struct moment){ .phase = PHASE_CHECK });
	r += blame_settle();
	watching_unlock();
	return r;
}
