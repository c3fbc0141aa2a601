/* Users' text, with jansson as the judge of what is UTF-8. */
#include "proto/text.h"

#include <jansson.h>
#include <string.h>

#include "tests/support/harness.h"

#define ROUNDS 20000
#define TEXT_MAX 12

static bool jansson_accepts(const char *text, size_t size)
{
	json_t *string = json_stringn(text, size);
	bool accepted = string;

	json_decref(string);
	return accepted;
}

/* Mostly the bytes at which the rules of UTF-8 change. */
static size_t draw(char text[TEXT_MAX + 1])
{
	static const char edges[] =
		"a\n\x1b\x7f\x80\x8f\x90\x9f\xa0\xa8\xbf\xc0\xc1\xc2\xdf\xe0\xe2\xed\xef\xf0\xf4\xf5";
	size_t size = random_below(random_below(2) ? 5 : TEXT_MAX + 1);

	for (size_t i = 0; i < size; i++)
		text[i] = (char)(random_below(8) ? edges[random_below(sizeof(edges) - 1)] : 1 + (int)random_below(255));
	text[size] = '\0';
	return size;
}

START_TEST(valid_text_is_what_json_can_hold)
{
	for (int round = 0; round < 5 * ROUNDS; round++) {
		char text[TEXT_MAX + 1];
		size_t size = draw(text);

		if (text_valid(text, size) != jansson_accepts(text, size))
			ck_abort_msg("round %d: jansson disagrees", round);
	}
	ck_assert(!text_valid("a\0b", 3));
	ck_assert(!text_valid("\u00e9", 1));
	ck_assert(text_valid("\U0010ffff", 4));
}
END_TEST

START_TEST(a_copy_is_always_valid_and_fits)
{
	for (int round = 0; round < ROUNDS; round++) {
		char text[TEXT_MAX + 1];
		size_t size = draw(text), capacity = 1 + random_below(TEXT_MAX + 2);
		AUTO(drop_memory) char *copy = malloc(capacity);
		size_t length = text_copy(copy, capacity, text, size);

		ck_assert(length < capacity && length == strlen(copy) && jansson_accepts(copy, length));
		if (capacity > size)
			ck_assert(length == size && (strcmp(copy, text) == 0) == jansson_accepts(text, size));
	}
}
END_TEST

START_TEST(a_copy_is_cut_between_characters)
{
	char copy[8];

	text_copy(copy, 6, "\u4e2d\u6587", SIZE_MAX);
	ck_assert_str_eq(copy, "\u4e2d");
	text_copy(copy, sizeof(copy), "\u4e2d\u6587", 5);
	ck_assert_str_eq(copy, "\u4e2d??");
}
END_TEST

START_TEST(escaped_text_cannot_steer_a_terminal)
{
	static const char *const cases[][2] = {
		{ "plain \"=SUM(A1)\" \u4e2d\U0001f600", "plain \"=SUM(A1)\" \u4e2d\U0001f600" },
		{ "a\nb\tc\r", "a\\nb\\tc\\x0d" },
		{ "\x1b[2J\x7f", "\\x1b[2J\\x7f" },
		{ "\xc2\x9b", "\\xc2\\x9b" },
		{ "\xe2\x80\xa8", "\\xe2\\x80\\xa8" },
		{ "cut\xe4\xb8", "cut\\xe4\\xb8" },
	};
	char escaped[128];

	for (size_t i = 0; i < LENGTH(cases); i++)
		ck_assert_str_eq(text_escape(escaped, sizeof(escaped), cases[i][0]), cases[i][1]);
}
END_TEST

START_TEST(escaped_text_fits_its_stated_size)
{
	for (int round = 0; round < ROUNDS; round++) {
		char text[TEXT_MAX + 1], roomy[256];
		size_t enough = TEXT_ESCAPED_SIZE(draw(text)),
		       capacity = random_below(2) ? enough : 1 + random_below(enough);
		AUTO(drop_memory) char *escaped = malloc(capacity);
		size_t length = strlen(text_escape(escaped, capacity, text));

		text_escape(roomy, sizeof(roomy), text);
		ck_assert(jansson_accepts(escaped, length) && !strpbrk(escaped, "\n\r\t\x1b\x7f"));
		ck_assert(strncmp(escaped, roomy, capacity == enough ? sizeof(roomy) : length) == 0);
	}
}
END_TEST

START_TEST(an_output_follows_a_single_last_colon)
{
	ck_assert_uint_eq(text_op_length("aten::mm:12"), strlen("aten::mm"));
	ck_assert_uint_eq(text_op_length("aten::0"), strlen("aten::0"));
	ck_assert_uint_eq(text_op_length("mm:"), strlen("mm:"));
	ck_assert_uint_eq(text_op_length("mm:1x"), strlen("mm:1x"));
	ck_assert_uint_eq(text_op_length(":0"), 0);
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("text", an_output_follows_a_single_last_colon, valid_text_is_what_json_can_hold,
	                a_copy_is_always_valid_and_fits, a_copy_is_cut_between_characters,
	                escaped_text_cannot_steer_a_terminal, escaped_text_fits_its_stated_size);
}
