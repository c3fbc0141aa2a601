#include "daemon/rpc/parser.h"

#include <utlist.h>

#define LONG_LINE (64 * KIB)
#define BLOCK_SIZE (32 * KIB)
#define ARENA_MAX (32 * MIB)

struct block {
	struct block *next;
	max_align_t bytes[];
};

static thread_local struct arena *parsing;
static struct parse *long_lines;

static void *arena_grow(struct arena *arena, size_t size)
{
	size_t room = greatest(size, BLOCK_SIZE);

	arena->full = arena->allocated + room > ARENA_MAX;

	struct block *block = arena->full ? nullptr : malloc(sizeof(*block) + room);

	if (!block)
		return nullptr;
	LL_PREPEND(arena->blocks, block);
	arena->allocated += room;
	arena->free = (char *)block->bytes + size;
	arena->end = (char *)block->bytes + room;
	return block->bytes;
}

void *arena_take(struct arena *arena, size_t size)
{
	size = (size + 7) & ~(size_t)7;
	if (size > (size_t)(arena->end - arena->free))
		return arena_grow(arena, size);
	arena->free += size;
	return arena->free - size;
}

void arena_free(struct arena *arena)
{
	struct block *block, *next;

	LL_FOREACH_SAFE(arena->blocks, block, next)
		free(block);
	*arena = (struct arena){};
}

static void *json_allocate(size_t size)
{
	return parsing ? arena_take(parsing, size) : malloc(size);
}

static void json_release(void *memory)
{
	if (!parsing)
		free(memory);
}

void parser_init(void)
{
	json_set_alloc_funcs(json_allocate, json_release);
	json_object_seed(0);
}

json_t *arena_parse(struct arena *arena, const char *line, size_t size, json_error_t *error)
{
	parsing = arena;

	json_t *root = json_loadb(line, size, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, error);

	parsing = nullptr;
	return root;
}

static void *parse_now(void *context)
{
	struct parse *parse = context;

	parse->root = arena_parse(&parse->arena, parse->line, parse->size, &parse->error);
	__atomic_store_n(&parse->done, true, __ATOMIC_RELEASE);
	return nullptr;
}

static void parse_leave_queue(struct parse *parse)
{
	if (parse->threaded)
		pthread_join(parse->thread, nullptr);
	if (parse->prev)
		DL_DELETE(long_lines, parse);
	parse->threaded = false;
	parse->prev = nullptr;
}

static void parse_join_queue(struct parse *parse)
{
	struct parse *other, *behind = nullptr;

	parse->round = long_lines ? long_lines->round : 0;
	DL_FOREACH(long_lines, other)
		if (other->owner == parse->owner)
			parse->round = other->round + 1;
	for (other = long_lines; other && other->round <= parse->round; other = other->next)
		behind = other;
	DL_APPEND_ELEM(long_lines, behind, parse);
}

bool parse_line(struct parse *parse, const char *line, size_t size, const void *owner)
{
	if (!parse->line) {
		parse->line = line;
		parse->size = size;
		parse->owner = owner;
		if (size > LONG_LINE)
			parse_join_queue(parse);
	}
	if (parse->prev && parse != long_lines)
		return false;
	if (parse->prev && !parse->threaded)
		parse->threaded = pthread_create(&parse->thread, nullptr, parse_now, parse) == 0;
	if (!parse->threaded)
		parse_now(parse);
	if (!__atomic_load_n(&parse->done, __ATOMIC_ACQUIRE))
		return false;
	parse_leave_queue(parse);
	return true;
}

void parse_clear(struct parse *parse)
{
	parse_leave_queue(parse);
	arena_free(&parse->arena);
	*parse = (struct parse){};
}
