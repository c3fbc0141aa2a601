#include "client/statctl/csv.h"

#include "client/statctl/ctl.h"
#include "client/statctl/field.h"
#include "client/statctl/terminal.h"
#include "proto/text.h"

static bool is_formula(const char *text)
{
	const char *start = text + strspn(text, " \n");

	return *start && strchr("=+-@", *start) && strcmp(text, "+Inf") != 0 && strcmp(text, "-Inf") != 0;
}

static void print_doubling_quotes(FILE *out, const char *text)
{
	for (; *text; text++) {
		if (*text == '"')
			putc_unlocked('"', out);
		putc_unlocked(*text, out);
	}
}

static void print_escaping(FILE *out, const char *text)
{
	size_t room = TEXT_ESCAPED_SIZE(strlen(text));
	AUTO(drop_memory) char *copy = must(strdup(text));
	AUTO(drop_memory) char *escaped = must(malloc(room));

	for (char *rest = copy; rest;) {
		print_doubling_quotes(out, text_escape(escaped, room, strsep(&rest, "\n")));
		if (rest)
			putc_unlocked('\n', out);
	}
}

/* CSV can hold a newline. Other control characters would reach a terminal, and a formula a spreadsheet. */
static void print_string(FILE *out, const char *text)
{
	bool quoted = strpbrk(text, ",;\"\n");

	if (quoted)
		putc_unlocked('"', out);
	if (is_formula(text))
		putc_unlocked('\'', out);
	if (text[text_plain_length(text)])
		print_escaping(out, text);
	else
		print_doubling_quotes(out, text);
	if (quoted)
		putc_unlocked('"', out);
}

/* Fifteen digits where they give the same double, so that 0.1 stays 0.1. */
static void print_real(FILE *out, double real)
{
	char text[32];

	if (real > -1e15 && real < 1e15 && real == (double)(int64_t)real) {
		print_integer(out, (int64_t)real);
		return;
	}
	snprintf(text, sizeof(text), "%.15g", real);
	if (strtod(text, nullptr) != real)
		snprintf(text, sizeof(text), "%.17g", real);
	fputs(text, out);
}

static void print_value(FILE *out, json_t *value)
{
	if (json_is_string(value)) {
		print_string(out, json_string_value(value));
	} else if (json_is_integer(value)) {
		print_integer(out, json_integer_value(value));
	} else if (json_is_real(value)) {
		print_real(out, json_real_value(value));
	} else if (value && !json_is_null(value)) {
		AUTO(drop_memory) char *text = must(json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY));

		print_string(out, text);
	}
}

void csv_print_header(FILE *out, const char *const *paths)
{
	for (; *paths; paths++)
		fprintf(out, "%s%c", *paths, paths[1] ? ',' : '\n');
}

void csv_print_row(FILE *out, const char *const *paths, json_t *row)
{
	for (; *paths; paths++) {
		print_value(out, field(row, *paths));
		putc_unlocked(paths[1] ? ',' : '\n', out);
	}
}

// NOLINTBEGIN(misc-no-recursion): jansson bounds the depth
static void print_tree(FILE *out, const char *path, json_t *value);

static void print_branch(FILE *out, const char *path, const char *name, json_t *value)
{
	AUTO(drop_json) json_t *longer = must(json_sprintf("%s%s%s", path, *path ? "." : "", name));

	print_tree(out, json_string_value(longer), value);
}

static void print_tree(FILE *out, const char *path, json_t *value)
{
	const char *name;
	json_t *member;
	size_t index;

	json_object_foreach(value, name, member)
		print_branch(out, path, name, member);
	json_array_foreach(value, index, member) {
		char number[24];

		snprintf(number, sizeof(number), "%zu", index);
		print_branch(out, path, number, member);
	}
	if (json_is_object(value) || json_is_array(value))
		return;
	print_string(out, path);
	fputc(',', out);
	print_value(out, value);
	fputc('\n', out);
}
// NOLINTEND(misc-no-recursion)

void csv_print_fields(FILE *out, json_t *result)
{
	fputs("field,value\n", out);
	print_tree(out, "", result);
}
