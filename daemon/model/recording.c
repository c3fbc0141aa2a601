#include "daemon/model/recording.h"

#include <errno.h>
#include <utlist.h>

#include "daemon/model/model.h"
#include "daemon/model/varint.h"

#define MARK_BYTES_MAX (5 * (size_t)VARINT_BYTES_MAX)

/* Recordings are not stored, so their roster's dirty list is only ever emptied. */
static struct roster *roster_of(const struct user *user)
{
	return &user->model->recordings;
}

static bool room_left(const struct user *user, size_t size)
{
	return user->used[LIMIT_RECORDINGS] + size <= user->model->quota.each[LIMIT_RECORDINGS];
}

static void *take_memory(struct user *user, size_t size)
{
	void *memory = nullptr;

	if (user_check(user, LIMIT_RECORDINGS, size) == 0 && user_allocate(user, size, &memory) == 0)
		user_charge(user, LIMIT_RECORDINGS, size);
	return memory;
}

static void give_memory(struct user *user, void *memory, size_t size)
{
	if (memory)
		user_give(user, LIMIT_RECORDINGS, size);
	user_free(user, memory, size);
}

/* Flight recorders stay on for weeks, so those of ended processes make way, oldest first, in good time. */
static void age_out_ended(struct user *user)
{
	const struct list *all = &roster_of(user)->entries;
	size_t spare = user->model->quota.each[LIMIT_RECORDINGS] / 4;

	for (size_t i = 0; i < all->count && !room_left(user, spare);) {
		struct recording *recording = all->items[i];

		if (recording->entry.user == user && recording->flight && recording->state == RECORDING_ENDED)
			recording_free(recording);
		else
			i++;
	}
}

int recording_new(const struct process *process, bool flight, uint64_t now, struct recording **ret_recording)
{
	struct user *user = process->entry.user;
	struct recording *recording = roster_find(roster_of(user), process->entry.id);

	if (recording)
		recording_free(recording);
	age_out_ended(user);
	recording = take_memory(user, sizeof(*recording));
	if (!recording)
		return -EDQUOT;
	*recording = (struct recording){
		.entry = { .id = process->entry.id, .user = user },
		.pid = process->pid,
		.app = process->app,
		.flight = flight,
		.began = now,
	};
	if (roster_add(roster_of(user), &recording->entry) < 0) {
		give_memory(user, recording, sizeof(*recording));
		return -ENOMEM;
	}
	roster_pop_dirty(roster_of(user));
	recording->app->references++;
	*ret_recording = recording;
	return 0;
}

void recording_set_app(struct recording *recording, struct app *app)
{
	app->references++;
	app_put(recording->app);
	recording->app = app;
}

static size_t name_size(const char *name)
{
	return sizeof(struct span_name) + strlen(name) + 1;
}

void recording_free(struct recording *recording)
{
	struct user *user = recording->entry.user;
	struct chunk_of_marks *chunk, *next_chunk;
	struct track *track = recording->tracks;

	roster_remove(roster_of(user), &recording->entry);
	roster_pop_dirty(roster_of(user));
	DL_FOREACH_SAFE(recording->chunks, chunk, next_chunk)
		give_memory(user, chunk, sizeof(*chunk));
	HASH_CLEAR(hh, recording->names_by_text);
	for (size_t i = 0; i < recording->names.count; i++) {
		struct span_name *name = recording->names.items[i];

		give_memory(user, name, name_size(name->name));
	}
	list_free(&recording->names);
	HASH_CLEAR(hh, recording->tracks);
	for (struct track *next; track; track = next) {
		next = track->hh.next;
		give_memory(user, track->nesting, sizeof(*track->nesting));
		give_memory(user, track, sizeof(*track));
	}
	app_put(recording->app);
	give_memory(user, recording, sizeof(*recording));
}

struct span_name *recording_name(struct recording *recording, const char *text)
{
	struct span_name *name;

	HASH_FIND_STR(recording->names_by_text, text, name);
	if (name || recording->names.count == SPAN_NAMES_MAX || list_reserve(&recording->names, 1) < 0)
		return name;
	name = take_memory(recording->entry.user, name_size(text));
	if (!name)
		return nullptr;
	name->number = (uint32_t)recording->names.count;
	memcpy(name->name, text, strlen(text));
	list_put(&recording->names, name);
	HASH_ADD_STR(recording->names_by_text, name, name);
	return name;
}

struct track *recording_track(struct recording *recording, pid_t tid)
{
	struct track *track;

	HASH_FIND_INT(recording->tracks, &tid, track);
	if (!track && (track = take_memory(recording->entry.user, sizeof(*track)))) {
		track->tid = tid;
		HASH_ADD_INT(recording->tracks, tid, track);
	}
	if (track && !track->nesting)
		track->nesting = take_memory(recording->entry.user, sizeof(*track->nesting));
	return track && track->nesting ? track : nullptr;
}

void recording_rest_track(struct recording *recording, pid_t tid)
{
	struct track *track;

	HASH_FIND_INT(recording->tracks, &tid, track);
	if (!track)
		return;
	give_memory(recording->entry.user, track->nesting, sizeof(*track->nesting));
	track->nesting = nullptr;
}

static struct chunk_of_marks *chunk_begin(struct recording *recording)
{
	struct user *user = recording->entry.user;
	struct chunk_of_marks *chunk = recording->chunks;

	if (recording->flight)
		age_out_ended(user);
	if (chunk && recording->flight &&
	    (recording->chunk_count >= FLIGHT_CHUNKS || !room_left(user, sizeof(*chunk)))) {
		DL_DELETE(recording->chunks, chunk);
		recording->records -= chunk->count;
		recording->aged_out += chunk->count;
	} else {
		chunk = take_memory(user, sizeof(*chunk));
		if (!chunk)
			return nullptr;
		recording->chunk_count++;
	}
	memset(chunk, 0, offsetof(struct chunk_of_marks, bytes));
	chunk->serial = ++user->model->last_chunk;
	chunk->earliest = UINT64_MAX;
	DL_APPEND(recording->chunks, chunk); /* NOLINT(clang-analyzer-core.NullDereference): a head has a `prev` */
	return chunk;
}

/* Small differences of either sign become small numbers. */
static uint64_t fold_sign(uint64_t difference)
{
	return difference << 1 ^ -(difference >> 63);
}

static uint64_t unfold_sign(uint64_t number)
{
	return number >> 1 ^ -(number & 1);
}

/* Packs marks until the chunk is full, and returns how many. */
static size_t chunk_fill(struct chunk_of_marks *chunk, const struct mark *marks, size_t count)
{
	char *to = chunk->bytes + chunk->size;
	const char *last_place = chunk->bytes + CHUNK_BYTES - MARK_BYTES_MAX;
	uint64_t time = chunk->last_time, earliest = chunk->earliest;
	pid_t tid = chunk->last_tid;
	size_t packed = 0;

	for (; packed < count && to <= last_place; packed++) {
		struct mark mark = marks[packed];

		to = varint_put(to, (uint64_t)mark.name << 2 | mark.kind);
		to = varint_put(to, (uint32_t)(mark.tid ^ tid));
		to = varint_put(to, fold_sign(mark.ended - time));
		to = varint_put(to, mark.ended - mark.began);
		to = varint_put(to, mark.item);
		tid = mark.tid;
		time = mark.ended;
		earliest = least(earliest, mark.began);
	}
	chunk->size = (uint32_t)(to - chunk->bytes);
	chunk->last_tid = tid;
	chunk->last_time = time;
	chunk->earliest = earliest;
	chunk->count += (uint32_t)packed;
	return packed;
}

void recording_add(struct recording *recording, const struct mark *marks, size_t count)
{
	struct chunk_of_marks *chunk = recording->chunks ? recording->chunks->prev : nullptr;
	size_t kept = chunk && !chunk->sealed ? chunk_fill(chunk, marks, count) : 0;

	recording->records += kept;
	while (kept < count && (chunk = chunk_begin(recording))) {
		kept += chunk_fill(chunk, marks + kept, count - kept);
		recording->records += chunk->count;
	}
	recording->lost += count - kept;
}

/* Counts the spans at the front of `marks` that share a name and a depth, and returns how many those are. */
static size_t count_run(struct recording *recording, struct nesting *nesting, const struct mark *marks, size_t count)
{
	struct span_figures *figures = &((struct span_name *)recording->names.items[marks->name])->figures;
	uint64_t *inside = &nesting->inside[least(marks->depth, SPAN_DEPTH_MAX)];
	uint64_t total = 0, min = figures->count ? figures->min : UINT64_MAX, max = figures->max;
	size_t run = 0;

	for (; run < count && marks[run].kind == MARK_SPAN && marks[run].name == marks->name &&
	       marks[run].depth == marks->depth;
	     run++) {
		uint64_t duration = marks[run].ended - marks[run].began;

		total = count_add(total, duration);
		min = least(min, duration);
		max = greatest(max, duration);
	}
	/* Only the first can have had spans inside it. */
	figures->self = count_add(figures->self, count_subtract(total, least(inside[1], marks->ended - marks->began)));
	figures->total = count_add(figures->total, total);
	figures->count += run;
	figures->min = min;
	figures->max = max;
	inside[1] = 0;
	inside[0] += total;
	return run;
}

void recording_add_to_track(struct recording *recording, struct track *track, const struct mark *marks, size_t count)
{
	struct nesting *nesting = track->nesting;
	uint64_t spans = nesting->spans;

	for (size_t i = 0, run; i < count; i += greatest(run, 1)) {
		run = marks[i].kind == MARK_SPAN ? count_run(recording, nesting, marks + i, count - i) : 0;
		spans += run;
	}
	for (uint64_t i = count, number = spans; i-- && spans - number < LAST_SPANS;)
		if (marks[i].kind == MARK_SPAN)
			nesting->last[--number % LAST_SPANS] = marks[i];
	nesting->spans = spans;
	recording_add(recording, marks, count);
}

void recording_seal(struct recording *recording)
{
	if (recording->chunks)
		recording->chunks->prev->sealed = true;
}

bool nesting_just_ended(const struct nesting *nesting, uint64_t began)
{
	return nesting->spans && nesting->last[(nesting->spans - 1) % LAST_SPANS].began == began;
}

void nesting_close_noted(struct nesting *nesting, uint32_t depth, uint64_t began)
{
	if (nesting->noted && depth < nesting->depth && nesting->open[depth].began == began)
		nesting->depth = depth;
}

struct mark_reader chunk_read(const struct chunk_of_marks *chunk)
{
	return (struct mark_reader){ .at = chunk->bytes, .end = chunk->bytes + chunk->size };
}

bool mark_next(struct mark_reader *reader)
{
	struct mark *mark = &reader->mark;
	uint64_t numbers[5];

	for (size_t i = 0; i < LENGTH(numbers); i++)
		if (!varint_get(&reader->at, reader->end, &numbers[i]))
			return false;
	mark->kind = numbers[0] & 3;
	mark->name = (uint32_t)(numbers[0] >> 2);
	mark->tid ^= (pid_t)numbers[1];
	mark->ended += unfold_sign(numbers[2]);
	mark->began = mark->ended - numbers[3];
	mark->item = numbers[4];
	return true;
}
