/* Text that users chose. All of it is UTF-8, and none of it is trusted. */
#pragma once

#include "proto/base.h"

/* The size of the well-formed character that `text` starts with, or 0. */
size_t text_character(const char *text, size_t size);

/* Whether these bytes are well-formed UTF-8 with no NUL among them. */
bool text_valid(const char *text, size_t size);

/* Copies up to `size` bytes or the first NUL, with '?' for each malformed byte, and cuts at a whole character.
 * The copy always ends in a NUL. Returns its length. */
size_t text_copy(char *to, size_t capacity, const char *text, size_t size);

/* A string that is built piece by piece, and cut at a whole character when it is full. */
struct text {
	char *bytes;
	size_t size, capacity;
};

/* An empty one, which lasts until the end of the block. */
#define TEXT_WITH_ROOM(capacity) ((struct text){ (char[capacity]){ "" }, 0, capacity })

/* A piece is at most MESSAGE_BYTES_MAX long. */
PRINTF(2) void text_add(struct text *text, const char *format, ...);

/* Copies a string for a terminal or a log: control characters and malformed bytes become \n, \x1b and the like.
 * TEXT_ESCAPED_SIZE is always room enough; with less, the copy is cut. Returns `to`. */
char *text_escape(char *to, size_t capacity, const char *text);
#define TEXT_ESCAPED_SIZE(length) (4 * (length) + 1)

/* Where the :OUTPUT of OP[:OUTPUT] starts, or the text's end. Ops are named like aten::add, so only a number after a
 * single last colon is an output. */
size_t text_op_length(const char *text);
