#include "proto/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "proto/limits.h"

size_t text_character(const char *text, size_t size)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const unsigned char *bytes = (const unsigned char *)text;

	if (bytes[0] < 0x80)
		return 1;
	if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
		return 0;

	size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
	uint32_t point = bytes[0] & (0x7fU >> length);

	if (length > size)
		return 0;
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		point = point << 6 | (bytes[i] & 0x3f);
	}
	bool surrogate = point >= 0xd800 && point <= 0xdfff;

	return point < smallest[length] || point > 0x10ffff || surrogate ? 0 : length;
}

bool text_valid(const char *text, size_t size)
{
	for (size_t at = 0, length; at < size; at += length) {
		length = text_character(text + at, size - at);
		if (!length || !text[at])
			return false;
	}
	return true;
}

size_t text_copy(char *to, size_t capacity, const char *text, size_t size)
{
	size_t at = 0;

	while (at < size && text[at]) {
		size_t length = text_character(text + at, size - at);

		if (at + greatest(length, 1) >= capacity)
			break;
		if (length)
			memcpy(to + at, text + at, length);
		else
			to[at] = '?';
		at += greatest(length, 1);
	}
	to[at] = '\0';
	return at;
}

void text_add(struct text *text, const char *format, ...)
{
	char piece[MESSAGE_BYTES_MAX + 4]; /* so that a character at the limit is still whole */
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(piece, sizeof(piece), format, arguments);
	va_end(arguments);
	text->size += text_copy(text->bytes + text->size, least(text->capacity - text->size, MESSAGE_BYTES_MAX + 1),
	                        piece, SIZE_MAX);
}

/* C0, DEL, C1, and the line separators and direction overrides that rearrange a line. */
static bool is_control(const unsigned char *bytes, size_t length)
{
	if (length == 1)
		return bytes[0] < 0x20 || bytes[0] == 0x7f;
	if (length == 2)
		return bytes[0] == 0xc2 && bytes[1] < 0xa0;
	return bytes[0] == 0xe2 && ((bytes[1] == 0x80 && bytes[2] >= 0xa8 && bytes[2] <= 0xae) ||
	                            (bytes[1] == 0x81 && bytes[2] >= 0xa6 && bytes[2] <= 0xa9));
}

char *text_escape(char *to, size_t capacity, const char *text)
{
	size_t used = 0;

	for (const char *end = text + strlen(text); text < end;) {
		size_t length = text_character(text, (size_t)(end - text));
		bool plain = length && !is_control((const unsigned char *)text, length);
		char escape[5];

		if (!plain && (*text == '\n' || *text == '\t'))
			length = (size_t)snprintf(escape, sizeof(escape), "\\%c", *text == '\n' ? 'n' : 't');
		else if (!plain)
			length = (size_t)snprintf(escape, sizeof(escape), "\\x%02x", (unsigned char)*text);
		if (used + length >= capacity)
			break;
		memcpy(to + used, plain ? text : escape, length);
		used += length;
		text += plain ? length : 1;
	}
	to[used] = '\0';
	return to;
}

size_t text_op_length(const char *text)
{
	const char *colon = strrchr(text, ':');
	bool numbered =
		colon && colon[1] && !colon[1 + strspn(colon + 1, "0123456789")] && (colon == text || colon[-1] != ':');

	return numbered ? (size_t)(colon - text) : strlen(text);
}
