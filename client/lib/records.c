#include "client/lib/records.h"

#include <errno.h>

#include "client/lib/memory.h"

/* The newest record of this handle, in this segment or an older one. */
static void *record_find(const struct segment *segment, uint32_t id)
{
	for (; segment; segment = segment->older)
		if (table_get(segment->records, id))
			return table_get(segment->records, id);
	return nullptr;
}

static void *record_add(struct segment *segment, const struct entry *entry, enum record_type type, size_t size)
{
	if (table_reserve(&segment->records, entry->id, FORK_KEEPS) < 0)
		return nullptr;
	return segment->records->slots[entry->id] = segment_append(segment, type, size);
}

struct series_record *records_series(struct segment *segment, const struct entry *entry)
{
	struct series_record *series = table_get(segment->records, entry->id);

	if (series)
		return series;
	series = record_add(segment, entry, RECORD_SERIES, sizeof(*series) + entry->key_size);
	if (!series)
		return nullptr;
	series->flags = entry->setting & STATD_UNPAIRED ? SERIES_UNPAIRED : 0;
	series->key_size = entry->key_size;
	series->inherited = record_find(segment->older, entry->id) ? 0 : entry->inheritance;
	memcpy(series->key, entry->key, entry->key_size);
	segment_publish(segment, &series->record);
	return series;
}

struct heartbeat_record *records_heartbeat(struct segment *segment, const struct entry *entry)
{
	struct heartbeat_record *heartbeat = table_get(segment->records, entry->id);
	size_t name_size = strlen(entry->key);

	if (heartbeat)
		return heartbeat;
	heartbeat = record_add(segment, entry, RECORD_HEARTBEAT, sizeof(*heartbeat) + name_size + 1);
	if (!heartbeat)
		return nullptr;
	heartbeat->timeout = entry->setting;
	heartbeat->name_size = (uint32_t)name_size;
	memcpy(heartbeat->name, entry->key, name_size);
	segment_publish(segment, &heartbeat->record);
	return heartbeat;
}

static void chain_extend(struct segment *segment, struct series_record *series, struct chain_link *link)
{
	link->series = segment_offset(segment, series);
	link->older = series->newest;
	__atomic_store_n(&series->newest, segment_publish(segment, &link->record), __ATOMIC_RELEASE);
}

struct cell_record *records_cell(struct segment *segment, const struct entry *entry)
{
	struct series_record *series = records_series(segment, entry);

	if (series && series->newest && entry->kind == KIND_GAUGE)
		return segment_at(&segment->map, series->newest, sizeof(struct cell_record));

	struct cell_record *cell = series ? segment_append(segment, RECORD_CELL, sizeof(*cell)) : nullptr;

	if (cell)
		chain_extend(segment, series, &cell->link);
	return cell;
}

struct octave_record *records_octave(struct segment *segment, const struct entry *entry, unsigned octave)
{
	struct series_record *series = records_series(segment, entry);
	struct octave_record *record = series ? segment_append(segment, RECORD_OCTAVE, sizeof(*record)) : nullptr;

	if (record) {
		record->octave = octave;
		chain_extend(segment, series, &record->link);
	}
	return record;
}

int records_span_names(struct segment *segment)
{
	while (segment->spans < names_span_count()) {
		const struct entry *entry = names_entry(KIND_SPAN, segment->spans + 1);
		size_t name_size = strlen(entry->key);
		struct span_name_record *span =
			segment_append(segment, RECORD_SPAN_NAME, sizeof(*span) + name_size + 1);

		if (!span)
			return -errno;
		span->number = ++segment->spans;
		span->name_size = (uint32_t)name_size;
		memcpy(span->name, entry->key, name_size);
		segment_publish(segment, &span->record);
	}
	return 0;
}

void records_read(const struct segment *segment, const struct entry *entry, union cell *cell)
{
	for (; segment; segment = segment->older) {
		const struct series_record *series = table_get(segment->records, entry->id);

		if (series)
			segment_read_series(&segment->map, segment_offset(segment, series), entry->kind, cell);
	}
}

static void gauge_take_over(struct segment *segment, const struct entry *entry)
{
	struct cell_record *from = records_cell(segment->older, entry),
			   *to = from ? records_cell(segment, entry) : nullptr;

	if (to) {
		gauge_set(&to->gauge, gauge_load(&from->gauge));
		gauge_set(&from->gauge, 0);
	}
}

static void heartbeat_take_over(struct segment *segment, const struct entry *entry, struct heartbeat_record *from)
{
	struct heartbeat_record *to = records_heartbeat(segment, entry);
	uint64_t pulse = __atomic_fetch_or(&from->pulse, HEARTBEAT_IDLE, __ATOMIC_RELAXED);

	if (to)
		count_store(&to->pulse, pulse);
}

void records_take_over(struct segment *segment)
{
	const struct statd_slots *records = segment->older->records;

	for (uint32_t id = 1; id < records->count; id++) {
		const struct entry *gauge = names_entry(KIND_GAUGE, id), *heartbeat = names_entry(KIND_HEARTBEAT, id);

		if (records->slots[id] && gauge)
			gauge_take_over(segment, gauge);
		if (records->slots[id] && heartbeat)
			heartbeat_take_over(segment, heartbeat, records->slots[id]);
	}
	if (segment_has(segment->older, SEGMENT_STEPPED))
		segment_step(segment, count_load(&segment_header(&segment->older->map)->step));
}

static uint64_t inherited_in(const struct segment *segment, uint32_t id)
{
	uint64_t inherited = 0;

	for (; segment; segment = segment->older) {
		const struct series_record *series = table_get(segment->records, id);

		inherited = count_add(inherited, series ? series->inherited : 0);
	}
	return inherited;
}

void records_bequeath(struct segment *segment)
{
	for (struct entry *entry = names_resources(); entry; entry = entry->older_resource) {
		struct series_record *series = record_find(segment, entry->id);
		struct resource_cell resource = {};

		/* What this process has not touched passes on as it came. */
		if (!series)
			continue;
		records_read(segment, entry, &(union cell){ .resource = &resource });

		uint64_t acquired = resource.counts.acquired[PAIR_COUNT],
			 released = resource.counts.released[PAIR_COUNT];
		uint64_t inherited = inherited_in(segment, entry->id);

		count_store(&series->bequeathed, count_subtract(acquired, released));
		if (inherited != COUNT_MAX)
			inherited = count_subtract(count_add(inherited, acquired), released);
		/* Each page that we write to costs a fault at each fork. */
		if (entry->inheritance != inherited)
			entry->inheritance = inherited;
	}
}

void records_revoke_bequests(struct segment *segment)
{
	for (; segment; segment = segment->older) {
		for (const struct entry *entry = names_resources(); entry; entry = entry->older_resource) {
			struct series_record *series = table_get(segment->records, entry->id);

			if (series)
				count_store(&series->bequeathed, 0);
		}
	}
}
