#include "client/lib/handle.h"

#include <errno.h>

#include "client/lib/process.h"
#include "client/lib/records.h"
#include "client/lib/thread.h"

struct get {
	const struct request *request;
	struct entry *entry;
};

struct claim {
	enum kind kind;
	uint32_t id;
	unsigned octave; /* of a timer */
	void *slot;
};

static int get_heartbeat(struct segment *segment, struct entry *entry)
{
	struct heartbeat_record *heartbeat = records_heartbeat(segment, entry);

	if (!heartbeat)
		return -errno;
	count_store(&heartbeat->timeout, entry->setting);
	return 0;
}

static int get_series(struct segment *segment, struct entry *entry)
{
	struct series_record *series = records_series(segment, entry);

	if (!series)
		return -errno;
	if (entry->setting & STATD_UNPAIRED)
		__atomic_store_n(&series->flags, SERIES_UNPAIRED, __ATOMIC_RELAXED);
	return 0;
}

static int get_locked(struct segment *segment, void *context)
{
	struct get *get = context;
	int r = names_enter(get->request, &get->entry);

	if (r < 0)
		return r;
	if (get->request->setting)
		count_store(&get->entry->setting, get->request->setting);
	if (get->entry->kind == KIND_SPAN)
		r = records_span_names(segment);
	else if (get->entry->kind == KIND_HEARTBEAT)
		r = get_heartbeat(segment, get->entry);
	else
		r = get_series(segment, get->entry);
	if (r == 0)
		__atomic_store_n(&get->entry->ready, true, __ATOMIC_RELEASE);
	return r;
}

uint32_t handle_get(const struct request *request)
{
	const struct entry *entry = names_find(request);

	if (entry && __atomic_load_n(&entry->ready, __ATOMIC_ACQUIRE) &&
	    (!request->setting || request->setting == count_load(&entry->setting))) {
		process_visit();
		return entry->id;
	}

	struct get get = { .request = request };
	int r = process_run(get_locked, &get);

	if (r == 0)
		return get.entry->id;
	errno = -r;
	return 0;
}

/* It is filled in as far as there is room, and the next try goes on from there. */
static int timer_slot_fill(struct segment *segment, const struct entry *entry, unsigned octave, void **slot)
{
	struct timer_slot *timer = *slot ? *slot : arena_take(sizeof(*timer));

	*slot = timer;
	if (!timer)
		return -ENOMEM;
	if (!timer->head) {
		struct cell_record *cell = records_cell(segment, entry);

		if (!cell)
			return -errno;
		timer->head = &cell->timer;
	}
	if (!timer->octaves[octave]) {
		struct octave_record *record = records_octave(segment, entry, octave);

		if (!record)
			return -errno;
		timer->octaves[octave] = record->buckets;
	}
	return 0;
}

static int slot_fill(struct segment *segment, const struct entry *entry, void **slot)
{
	if (entry->kind == KIND_HEARTBEAT) {
		*slot = records_heartbeat(segment, entry);
	} else {
		struct cell_record *cell = records_cell(segment, entry);

		/* The members of its union all start here. */
		*slot = cell ? &cell->counter : nullptr;
	}
	return *slot ? 0 : -errno;
}

static int claim_locked(struct segment *segment, void *context)
{
	struct claim *claim = context;
	const struct entry *entry = names_entry(claim->kind, claim->id);
	int r = entry ? thread_join(segment) : -EINVAL;

	if (r < 0)
		return r;

	void **slot = thread_slot(claim->id);

	if (!slot)
		return -ENOMEM;
	if (claim->kind == KIND_TIMER)
		r = timer_slot_fill(segment, entry, claim->octave, slot);
	else if (!*slot)
		r = slot_fill(segment, entry, slot);
	claim->slot = *slot;
	return r;
}

static void *claim_slot(struct claim claim)
{
	return claim.id && process_run(claim_locked, &claim) == 0 ? claim.slot : nullptr;
}

void *handle_slot_slowly(enum kind kind, uint32_t id)
{
	return claim_slot((struct claim){ .kind = kind, .id = id });
}

struct timer_slot *handle_timer_slot(uint32_t id, unsigned octave)
{
	return claim_slot((struct claim){ .kind = KIND_TIMER, .id = id, .octave = octave });
}

int handle_read(enum kind kind, uint32_t id, union cell *cell)
{
	int r = process_lock();

	if (r < 0)
		return r;

	const struct entry *entry = names_entry(kind, id);

	if (entry)
		records_read(process->segment, entry, cell);
	process_unlock();
	return entry ? 0 : -EINVAL;
}
