/* Writes JSON as it goes. `key` is a constant that needs no escaping, or NULL in an array. */
#pragma once

#include "daemon/buffer.h"
#include "proto/key.h"

struct writer {
	struct buffer *out;
	bool follows; /* another value, so a comma comes first */
	bool keyless; /* members are written as their values alone */
};

/* Starts a value. */
static inline void write_key(struct writer *writer, const char *key)
{
	if (writer->follows)
		buffer_put_byte(writer->out, ',');
	writer->follows = true;
	if (key && !writer->keyless) {
		buffer_put_byte(writer->out, '"');
		buffer_put_text(writer->out, key);
		buffer_put(writer->out, "\":", 2);
	}
}

/* A key that a user chose. Its value is then written with a NULL key. */
void write_name(struct writer *writer, const char *name);

/* `bracket` is one of { [ } ]. */
void write_open(struct writer *writer, const char *key, char bracket);
void write_close(struct writer *writer, char bracket);

/* Text that is JSON already: a value, or with a NULL key also a run of members. */
void write_raw(struct writer *writer, const char *key, const char *json, size_t size);
void write_null(struct writer *writer, const char *key);
void write_flag(struct writer *writer, const char *key, bool flag);
/* UTF-8, or NULL for null. */
void write_text(struct writer *writer, const char *key, const char *text);
void write_count(struct writer *writer, const char *key, uint64_t count);
/* Null unless `known`. */
void write_count_if(struct writer *writer, const char *key, bool known, uint64_t count);
void write_integer(struct writer *writer, const char *key, int64_t integer);
/* A string if it is not finite. */
void write_real(struct writer *writer, const char *key, double real);
/* The member "labels". */
void write_labels(struct writer *writer, struct key key);

#define REAL_TEXT_SIZE 32
/* The shortest digits that read back as the same finite number. Returns `to`. */
char *real_format(char to[REAL_TEXT_SIZE], double real);
