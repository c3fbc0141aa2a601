/* Parses one line with jansson, into an arena. A long line is parsed on another thread, one at a time. */
#pragma once

#include <jansson.h>
#include <pthread.h>

#include "proto/base.h"

/* Starts zeroed. */
struct parse {
	const char *line;
	size_t size;
	json_t *root; /* NULL on failure; never to be changed or released */
	json_error_t error;
	bool too_dense; /* it holds far more items than a message may */

	struct block *blocks;
	char *free, *end;
	size_t allocated;

	struct parse *next, *prev; /* among the long lines */
	pthread_t thread;
	bool threaded, done;
};

/* Call before any use of jansson. */
void parser_init(void);

/* Ask until it is true. The line must stay where it is until then. */
bool parse_line(struct parse *parse, const char *line, size_t size);
/* Frees the tree, and leaves the parse ready for the next line. */
void parse_clear(struct parse *parse);
