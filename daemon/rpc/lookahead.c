#include "daemon/rpc/lookahead.h"

#include <semaphore.h>
#include <stdatomic.h>
#include <string.h>

#define BYTES_MIN (16 * KIB)
#define BYTES_MAX (96 * KIB)
#define ALIVE_MAX 4

struct tree {
	const struct tree *next;
	size_t offset;
	json_t *root;
};

struct lookahead {
	atomic_int owners;
	atomic_size_t front;              /* the offset that the loop has come to */
	const struct tree *_Atomic first; /* the thread's latest */
	const struct tree *cursor;        /* the loop's, once the two have met */
	struct arena arena;
	size_t size;
	char bytes[];
};

static struct {
	bool started;
	sem_t wake;
	struct lookahead *_Atomic job;
	atomic_int alive;
} helper;

static void release(struct lookahead *lookahead)
{
	if (--lookahead->owners)
		return;
	arena_free(&lookahead->arena);
	free(lookahead);
	helper.alive--;
}

static void parse_backwards(struct lookahead *lookahead)
{
	for (size_t end = lookahead->size; end;) {
		const char *newline = memrchr(lookahead->bytes, '\n', end - 1);
		size_t offset = newline ? (size_t)(newline + 1 - lookahead->bytes) : 0;
		struct tree *tree = offset > lookahead->front ? arena_take(&lookahead->arena, sizeof(*tree)) : nullptr;

		if (!tree)
			return;
		*tree = (struct tree){ lookahead->first, offset,
			               arena_parse(&lookahead->arena, lookahead->bytes + offset, end - offset,
			                           nullptr) };
		lookahead->first = tree;
		end = offset;
	}
}

static void *helper_main(void *unused)
{
	for (;;) {
		struct lookahead *lookahead = sem_wait(&helper.wake) == 0 ? helper.job : nullptr;

		if (lookahead) {
			parse_backwards(lookahead);
			helper.job = nullptr;
			release(lookahead);
		}
	}
	return unused;
}

static bool helper_ready(void)
{
	pthread_t thread;

	if (!helper.started && sem_init(&helper.wake, false, 0) == 0 &&
	    pthread_create(&thread, nullptr, helper_main, nullptr) == 0) {
		pthread_detach(thread);
		helper.started = true;
	}
	return helper.started && !helper.job && helper.alive < ALIVE_MAX;
}

struct lookahead *lookahead_start(const char *bytes, size_t size)
{
	const char *last = size >= BYTES_MIN && size <= BYTES_MAX ? memrchr(bytes, '\n', size) : nullptr;

	if (!last || !memchr(bytes, '\n', (size_t)(last - bytes)) || !helper_ready())
		return nullptr;
	size = (size_t)(last + 1 - bytes);

	struct lookahead *lookahead = malloc(sizeof(*lookahead) + size);

	if (!lookahead)
		return nullptr;
	*lookahead = (struct lookahead){ .owners = 2, .size = size };
	memcpy(lookahead->bytes, bytes, size);
	helper.alive++;
	helper.job = lookahead;
	sem_post(&helper.wake);
	return lookahead;
}

json_t *lookahead_take(struct lookahead *lookahead, size_t offset)
{
	if (!lookahead)
		return nullptr;
	lookahead->front = offset;

	const struct tree *tree = lookahead->cursor ? lookahead->cursor : lookahead->first;

	while (tree && tree->offset < offset)
		tree = tree->next;
	if (!tree || tree->offset != offset)
		return nullptr;
	lookahead->cursor = tree;
	return tree->root;
}

void lookahead_drop(struct lookahead **pointer)
{
	if (!*pointer)
		return;
	(*pointer)->front = SIZE_MAX;
	release(*pointer);
	*pointer = nullptr;
}
