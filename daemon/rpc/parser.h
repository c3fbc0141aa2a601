/* Parses one line with jansson, into an arena. A long line is parsed on another thread, one at a time. */
#pragma once

#include <jansson.h>
#include <pthread.h>

#include "proto/base.h"

/* Memory that is freed all at once. Starts zeroed. */
struct arena {
	struct block *blocks;
	char *free, *end;
	size_t allocated;
	bool full; /* it was asked for far more than any message within the limits needs */
};

void *arena_take(struct arena *arena, size_t size);
/* NULL on failure. The tree is never to be changed or released. `error` may be NULL. */
json_t *arena_parse(struct arena *arena, const char *line, size_t size, json_error_t *error);
void arena_free(struct arena *arena);

/* Starts zeroed. */
struct parse {
	const char *line;
	size_t size;
	json_t *root;
	json_error_t error;
	struct arena arena;

	struct parse *next, *prev; /* among the long lines */
	const void *owner;
	size_t round; /* each owner has one line in a round */
	pthread_t thread;
	bool threaded, done;
};

/* Call before any use of jansson. */
void parser_init(void);

/* Ask until it is true. The line must stay where it is until then. The long lines of different owners take turns. */
bool parse_line(struct parse *parse, const char *line, size_t size, const void *owner);
/* Frees the tree, and leaves the parse ready for the next line. */
void parse_clear(struct parse *parse);
