#include "daemon/rpc/parser.h"

#include <utlist.h>

#define LONG_LINE (64 * KIB)
#define BLOCK_SIZE (32 * KIB)
#define ARENA_MAX (32 * MIB)

struct block {
	struct block *next;
	max_align_t bytes[];
};

static _Thread_local struct parse *parsing;
static struct parse *long_lines;

static void *arena_grow(struct parse *parse, size_t size)
{
	size_t room = greatest(size, BLOCK_SIZE);

	parse->too_dense = parse->allocated + room > ARENA_MAX;

	struct block *block = parse->too_dense ? NULL : malloc(sizeof(*block) + room);

	if (!block)
		return NULL;
	LL_PREPEND(parse->blocks, block);
	parse->allocated += room;
	parse->free = (char *)block->bytes + size;
	parse->end = (char *)block->bytes + room;
	return block->bytes;
}

static void *json_allocate(size_t size)
{
	struct parse *parse = parsing;

	if (!parse)
		return malloc(size);
	size = (size + 7) & ~(size_t)7;
	if (size > (size_t)(parse->end - parse->free))
		return arena_grow(parse, size);
	parse->free += size;
	return parse->free - size;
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

static void *parse_now(void *context)
{
	struct parse *parse = context;

	parsing = parse;
	parse->root = json_loadb(parse->line, parse->size, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &parse->error);
	parsing = NULL;
	__atomic_store_n(&parse->done, true, __ATOMIC_RELEASE);
	return NULL;
}

static void parse_leave_queue(struct parse *parse)
{
	if (parse->threaded)
		pthread_join(parse->thread, NULL);
	if (parse->prev)
		DL_DELETE(long_lines, parse);
	parse->threaded = false;
	parse->prev = NULL;
}

bool parse_line(struct parse *parse, const char *line, size_t size)
{
	if (!parse->line) {
		parse->line = line;
		parse->size = size;
		if (size > LONG_LINE)
			DL_APPEND(long_lines, parse);
	}
	if (parse->prev && parse != long_lines)
		return false;
	if (parse->prev && !parse->threaded)
		parse->threaded = pthread_create(&parse->thread, NULL, parse_now, parse) == 0;
	if (!parse->threaded)
		parse_now(parse);
	if (!__atomic_load_n(&parse->done, __ATOMIC_ACQUIRE))
		return false;
	parse_leave_queue(parse);
	return true;
}

void parse_clear(struct parse *parse)
{
	struct block *block, *next;

	parse_leave_queue(parse);
	LL_FOREACH_SAFE(parse->blocks, block, next)
		free(block);
	*parse = (struct parse){ 0 };
}
