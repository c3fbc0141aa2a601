/* Bytes that grow. Running out of memory sets `failed` and drops what follows, so a writer checks once, at the end. */
#pragma once

#include <string.h>

#include "proto/base.h"

struct buffer {
	char *bytes;
	size_t size, capacity;
	bool failed;
};

bool buffer_grow(struct buffer *buffer, size_t more);

static inline void buffer_put(struct buffer *buffer, const void *bytes, size_t size)
{
	if (!size || (size > buffer->capacity - buffer->size && !buffer_grow(buffer, size)))
		return;
	memcpy(buffer->bytes + buffer->size, bytes, size);
	buffer->size += size;
}

static inline void buffer_put_byte(struct buffer *buffer, char byte)
{
	buffer_put(buffer, &byte, 1);
}

static inline void buffer_put_text(struct buffer *buffer, const char *text)
{
	buffer_put(buffer, text, strlen(text));
}

/* Removes the first bytes, and frees the memory if none are left. */
void buffer_consume(struct buffer *buffer, size_t size);
/* Gives the bytes away with a NUL after them, or NULL if it failed. The buffer is then empty. */
char *buffer_take(struct buffer *buffer);
void buffer_free(struct buffer *buffer);
