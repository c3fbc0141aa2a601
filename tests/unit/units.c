/* Durations and sizes, read and written. */
#include "proto/units.h"

#include <errno.h>
#include <string.h>

#include "tests/support/harness.h"

static uint64_t parse(const char *text)
{
	uint64_t ns = 1;

	ck_assert_msg(duration_parse(text, &ns) == 0, "\"%s\" was refused", text);
	return ns;
}

START_TEST(durations_are_read_as_people_type_them)
{
	static const char *const spellings[] = { "90s",        "90 s",    " 90s\r\n",        "90S",
		                                 "1.5m",       "1m30s",   "1 min 30 sec",    "+90s",
		                                 "9e1s",       "90000ms", "90000000\u00b5s", ".025h",
		                                 "090 Seconds" };

	for (size_t i = 0; i < LENGTH(spellings); i++)
		ck_assert_msg(parse(spellings[i]) == 90 * SECOND, "\"%s\" was misread", spellings[i]);
	ck_assert_uint_eq(parse("0"), 0);
	ck_assert_uint_eq(parse("0.1s"), 100 * MILLISECOND);
	ck_assert_uint_eq(parse("2d"), 172800 * SECOND);
	ck_assert_uint_eq(parse("9223372036854775807ns"), INT64_MAX);
}
END_TEST

START_TEST(what_is_no_duration_is_refused)
{
	static const char *const texts[] = { "",    " ",    "5",     "s",     "-1s",  "1x",  "1,5s", "1s5",   "1s-1s",
		                             "nan", "infs", "0x10s", "1..5s", "1 2s", "1s,", "0 5s", "0.0.5s" };
	uint64_t ns = 7;

	for (size_t i = 0; i < LENGTH(texts); i++)
		ck_assert_msg(duration_parse(texts[i], &ns) == -EINVAL, "\"%s\" was accepted", texts[i]);
	ck_assert_int_eq(duration_parse("9223372036854775808ns", &ns), -ERANGE);
	ck_assert_int_eq(duration_parse("1e9999d", &ns), -ERANGE);
	ck_assert_uint_eq(ns, 7);
}
END_TEST

START_TEST(durations_are_written_in_the_unit_that_fits)
{
	char text[UNITS_TEXT_SIZE];

	ck_assert_str_eq(duration_format(text, 0), "0 ns");
	ck_assert_str_eq(duration_format(text, 999), "999 ns");
	ck_assert_str_eq(duration_format(text, 1250000), "1.25 ms");
	ck_assert_str_eq(duration_format(text, 999700), "1 ms");
	ck_assert_str_eq(duration_format(text, 11520 * SECOND), "3h 12m");
	ck_assert_str_eq(duration_format(text, UINT64_MAX), "213503d 23h");
}
END_TEST

START_TEST(a_written_duration_reads_back)
{
	for (int round = 0; round < 20000; round++) {
		uint64_t ns = random_next() >> (1 + random_below(63));
		char text[UNITS_TEXT_SIZE];
		uint64_t back = parse(duration_format(text, ns));

		/* The worst is a day and 59 minutes, written as "1d 0h". */
		ck_assert_msg(greatest(ns, back) - least(ns, back) <= ns / 24 && !strchr(text, 'e'), "%ju is \"%s\"",
		              (uintmax_t)ns, text);
	}
}
END_TEST

START_TEST(sizes_are_written_in_the_unit_that_fits)
{
	char text[UNITS_TEXT_SIZE];

	ck_assert_str_eq(bytes_format(text, 0), "0 B");
	ck_assert_str_eq(bytes_format(text, 1023), "1023 B");
	ck_assert_str_eq(bytes_format(text, KIB), "1.0 KiB");
	ck_assert_str_eq(bytes_format(text, MIB - 1), "1.0 MiB");
	ck_assert_str_eq(bytes_format(text, 3 * GIB / 2), "1.5 GiB");
	ck_assert_str_eq(bytes_format(text, UINT64_MAX), "16.0 EiB");
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("units", durations_are_read_as_people_type_them, what_is_no_duration_is_refused,
	                durations_are_written_in_the_unit_that_fits, a_written_duration_reads_back,
	                sizes_are_written_in_the_unit_that_fits);
}
