/* Text for people. It is always UTF-8. */
#pragma once

#include <stdio.h>

#include "proto/base.h"

#define PRINTED_TEXT_MAX 4096 /* a path; no name or message is longer */

enum style {
	STYLE_PLAIN,
	STYLE_BOLD,
	STYLE_DIM,
	STYLE_GOOD,
	STYLE_WARNING,
	STYLE_BAD,
	STYLES,
};

void terminal_init(void);

/* Whether the user's locale can show lines and blocks. */
bool terminal_draws(void);

bool terminal_colours(FILE *out);

/* The size of the character that printable text starts with, and the columns that it takes up. */
size_t text_step(const char *text, size_t *ret_width);
/* How many of its first bytes are printable ASCII, which needs no escape and takes a column each. */
size_t text_plain_length(const char *text);
/* The columns that printable text takes up. */
size_t text_width(const char *text);

/* Prints text that a user chose, with control characters escaped. NULL is nothing. */
void print_text(FILE *out, const char *text);
/* The same for text of any length whose newlines and backslashes are meant. */
void print_lines(FILE *out, const char *text);
void print_integer(FILE *out, int64_t integer);
/* Prints text that is already printable. */
void print_styled(FILE *out, enum style style, const char *text);

/* Text in memory, in which STYLE_MARK and then STYLE_CODE + a style start that style. Printable text holds no mark.
 * A thread writes one at a time. */
struct marked_text {
	FILE *out;
	char *text;
	size_t size;
};

#define STYLE_MARK '\033'
#define STYLE_CODE 'a'

FILE *marked_text_open(struct marked_text *marked);
/* The caller frees the text. */
char *marked_text_close(struct marked_text *marked);
