#include "daemon/output/writer.h"

#include <math.h>
#include <stdio.h>

static void put_string(struct buffer *out, const char *text)
{
	buffer_put_byte(out, '"');
	for (;; text++) {
		const char *plain = text;
		char escape[8];

		while ((unsigned char)*text >= ' ' && *text != '"' && *text != '\\' && *text != 0x7f)
			text++;
		buffer_put(out, plain, (size_t)(text - plain));
		if (!*text)
			break;
		if (*text == '"' || *text == '\\' || *text == '\n')
			buffer_put(out, (char[]){ '\\', (char)(*text == '\n' ? 'n' : *text) }, 2);
		else
			buffer_put(out, escape, (size_t)snprintf(escape, sizeof(escape), "\\u%04x", *text));
	}
	buffer_put_byte(out, '"');
}

static void put_digits(struct buffer *out, uint64_t number)
{
	char digits[20], *first = digits + sizeof(digits);

	do
		*--first = (char)('0' + number % 10);
	while (number /= 10);
	buffer_put(out, first, (size_t)(digits + sizeof(digits) - first));
}

void write_name(struct writer *writer, const char *name)
{
	write_text(writer, nullptr, name);
	buffer_put_byte(writer->out, ':');
	writer->follows = false;
}

void write_open(struct writer *writer, const char *key, char bracket)
{
	write_key(writer, key);
	buffer_put_byte(writer->out, bracket);
	writer->follows = false;
}

void write_close(struct writer *writer, char bracket)
{
	buffer_put_byte(writer->out, bracket);
	writer->follows = true;
}

void write_raw(struct writer *writer, const char *key, const char *json, size_t size)
{
	write_key(writer, key);
	buffer_put(writer->out, json, size);
}

void write_null(struct writer *writer, const char *key)
{
	write_raw(writer, key, "null", 4);
}

void write_flag(struct writer *writer, const char *key, bool flag)
{
	write_key(writer, key);
	buffer_put_text(writer->out, flag ? "true" : "false");
}

void write_text(struct writer *writer, const char *key, const char *text)
{
	write_key(writer, key);
	if (text)
		put_string(writer->out, text);
	else
		buffer_put_text(writer->out, "null");
}

void write_count(struct writer *writer, const char *key, uint64_t count)
{
	write_key(writer, key);
	put_digits(writer->out, least(count, INT64_MAX));
}

void write_count_if(struct writer *writer, const char *key, bool known, uint64_t count)
{
	if (known)
		write_count(writer, key, count);
	else
		write_null(writer, key);
}

void write_integer(struct writer *writer, const char *key, int64_t integer)
{
	write_key(writer, key);
	if (integer < 0)
		buffer_put_byte(writer->out, '-');
	put_digits(writer->out, integer < 0 ? -(uint64_t)integer : (uint64_t)integer);
}

char *real_format(char to[REAL_TEXT_SIZE], double real)
{
	for (int digits = 15; digits <= 17; digits++) {
		snprintf(to, REAL_TEXT_SIZE, "%.*g", digits, real);
		if (digits < 17 && strtod(to, nullptr) == real)
			break;
	}
	return to;
}

/* The shortest digits after the point that read back as the same number, by Steele and White's method. From 1e-4 to
 * 2^52 it is exact in 128 bits, and ten times as fast as real_format(). */
static void put_fraction(struct buffer *out, double real)
{
	int exponent;
	uint64_t significand = (uint64_t)(frexp(real, &exponent) * 0x1p53);
	int point = 54 - exponent; /* in halves of the last place */
	unsigned __int128 one = (unsigned __int128)1 << point, rest = 2 * significand & (one - 1), margin = 1;
	char text[REAL_TEXT_SIZE] = ".";
	size_t size = 1;

	do {
		rest *= 10;
		margin *= 10;
		text[size++] = (char)('0' + (rest >> point));
		rest &= one - 1;
	} while (rest >= margin && rest + margin <= one);
	if (2 * rest > one || (2 * rest == one && text[size - 1] % 2))
		text[size - 1]++;
	buffer_put(out, text, size);
}

void write_real(struct writer *writer, const char *key, double real)
{
	char text[REAL_TEXT_SIZE];
	double size = fabs(real);

	if (!isfinite(real)) {
		write_text(writer, key, isnan(real) ? "NaN" : real > 0 ? "+Inf" : "-Inf");
	} else if (size >= 1e15 || (size < 1e-4 && size > 0)) {
		write_raw(writer, key, text, strlen(real_format(text, real)));
	} else {
		write_raw(writer, key, "-", real < 0);
		put_digits(writer->out, (uint64_t)size);
		if (size != (double)(uint64_t)size)
			put_fraction(writer->out, size);
	}
}

void write_labels(struct writer *writer, struct key key)
{
	write_open(writer, "labels", '{');
	for (struct label label = {}; key_next_label(key, &label);) {
		write_name(writer, label.name);
		write_text(writer, nullptr, label.value);
	}
	write_close(writer, '}');
}
