#include "daemon/buffer.h"

bool buffer_grow(struct buffer *buffer, size_t more)
{
	size_t capacity = greatest(buffer->size + more, buffer->capacity + buffer->capacity / 2 + 256);
	char *bytes = buffer->failed ? nullptr : realloc(buffer->bytes, capacity);

	if (!bytes) {
		buffer->failed = true;
		return false;
	}
	buffer->bytes = bytes;
	buffer->capacity = capacity;
	return true;
}

void buffer_consume(struct buffer *buffer, size_t size)
{
	if (size == buffer->size) {
		buffer_free(buffer);
	} else if (size) {
		buffer->size -= size;
		memmove(buffer->bytes, buffer->bytes + size, buffer->size);
	}
}

char *buffer_take(struct buffer *buffer)
{
	buffer_put_byte(buffer, '\0');
	if (buffer->failed)
		buffer_free(buffer);

	char *bytes = buffer->bytes;

	*buffer = (struct buffer){};
	return bytes;
}

void buffer_free(struct buffer *buffer)
{
	free(buffer->bytes);
	*buffer = (struct buffer){};
}
