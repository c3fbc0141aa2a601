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
};

void terminal_init(void);

/* Whether the user's locale can show lines and blocks. */
bool terminal_draws(void);

/* The columns that printable text takes up. */
size_t text_width(const char *text);

/* Prints text that a user chose, with control characters escaped. NULL is nothing. */
void print_text(FILE *out, const char *text);
/* The same for text of any length whose newlines and backslashes are meant. */
void print_lines(FILE *out, const char *text);
/* Prints text that is already printable. */
void print_styled(FILE *out, enum style style, const char *text);
