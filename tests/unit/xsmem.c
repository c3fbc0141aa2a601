#include "daemon/input/xsmem.h"

#include <errno.h>
#include <sys/stat.h>

#include "proto/text.h"
#include "tests/support/puppet.h"

#define PID 4242

static const char sample[] = "task pid 4242 pool cnt 2\n"
			     "pool id(name): alloc_size real_size peak_size\n"
			     "1(DM_QS_GROUP_4242_18446614043574950784) 74071552 74866688 80740352\n"
			     "7(my (odd) group_18446614043574950784) 100      4096     8192    \n"
			     "summary: 74071652 74870784\n";

static struct xsmem_summary summary;

static int read_text(const char *text)
{
	xsmem_summary_clear(&summary);
	file_replace(driver_file("xsmem", PID), text);
	return xsmem_read("drivers", PID, &summary);
}

static void assert_group(size_t index, const char *name, uint64_t now, uint64_t peak)
{
	ck_assert_uint_lt(index, summary.count);
	ck_assert_str_eq(summary.groups[index].name, name);
	ck_assert_uint_eq(summary.groups[index].now, now);
	ck_assert_uint_eq(summary.groups[index].peak, peak);
}

START_TEST(reads_a_current_driver)
{
	ck_assert_int_eq(read_text(sample), 0);
	ck_assert_uint_eq(summary.count, 2);
	assert_group(0, "DM_QS_GROUP_4242", 74866688, 80740352);
	assert_group(1, "my (odd) group", 4096, 8192);
	ck_assert_uint_eq(summary.now, 74870784);
	ck_assert_uint_eq(summary.peak, 80740352);
}
END_TEST

START_TEST(reads_a_driver_without_peaks)
{
	ck_assert_int_eq(read_text("task pid 4242 pool cnt 2\npool id(name): alloc_size real_size\n"
	                           "1(a) 1 2_99) 10       20      \n2(b_99) 30       40      \nsummary: 40 60\n"),
	                 0);
	assert_group(0, "a) 1 2", 20, 20);
	assert_group(1, "b", 40, 40);
	ck_assert_uint_eq(summary.peak, 60);
}
END_TEST

START_TEST(groups_match_exactly_and_peaks_do_not_add)
{
	ck_assert_int_eq(read_text(xsmem_text("1(G_11) 0 10 100\n2(G1_12) 0 1 1\n3(G_13) 0 20 90\n4(G_1_14) 0 0 0\n")),
	                 0);
	ck_assert_uint_eq(summary.count, 3);
	assert_group(0, "G", 30, 100);
	assert_group(1, "G1", 1, 1);
	assert_group(2, "G_1", 0, 0);
}
END_TEST

START_TEST(no_pools_is_a_sample_of_zero)
{
	ck_assert_int_eq(read_text(xsmem_text("")), 0);
	ck_assert_uint_eq(summary.count, 0);
	ck_assert_uint_eq(summary.now, 0);
}
END_TEST

START_TEST(line_endings_and_odd_bytes_pass)
{
	ck_assert_int_eq(read_text("task pid 1 pool cnt 1\r\n\r\npool id(name): alloc_size real_size peak_size\r\n"
	                           " 1(caf\xc3\xa9 \xff_7)\t1\t2\t3\r\nsummary: 1 2"),
	                 0);
	assert_group(0, "caf\xc3\xa9 ?", 2, 3);
}
END_TEST

START_TEST(absent_and_denied_differ)
{
	drop_root();
	ck_assert(!xsmem_present("drivers"));
	ck_assert_int_eq(xsmem_read("drivers", PID, &summary), -ENOENT);
	ck_assert_int_eq(read_text(sample), 0);
	ck_assert(xsmem_present("drivers"));
	ck_assert_int_eq(xsmem_read("drivers", PID + 1, &summary), -ENOENT);
	ck_assert_int_eq(chmod(driver_file("xsmem", PID), 0), 0);
	ck_assert_int_eq(xsmem_read("drivers", PID, &summary), -EACCES);
}
END_TEST

START_TEST(a_garbled_row_makes_it_unreadable)
{
	static const char *const rows[] = {
		"1(a_1) 1 2\n",
		"1(a_1) 1 2 3 4\n",
		"1(a_1) 1 -2 3\n",
		"1(a_1) 1 2x 3\n",
		"1(a_1 1 2 3\n",
		"(a_1) 1 2 3\n",
		"1(a_1) 1 99999999999999999999 3\n",
		"1(a_1) 1 9223372036854775807 3\n2(b_1) 1 1 1\n",
	};

	for (size_t i = 0; i < LENGTH(rows); i++)
		ck_assert_msg(read_text(xsmem_text(rows[i])) == -EBADMSG, "took %s", rows[i]);
}
END_TEST

START_TEST(a_cut_file_never_gives_a_wrong_figure)
{
	for (int length = 0; length < (int)strlen(sample); length++) {
		int r = read_text(format("%.*s", length, sample));

		ck_assert_msg(r == -EBADMSG || (r == 0 && summary.now == 74870784), "cut at %d", length);
	}
}
END_TEST

START_TEST(random_damage_is_refused_or_sound)
{
	for (int round = 0; round < 2000; round++) {
		char *text = format("%s", sample);

		for (uint64_t left = 1 + random_below(4); left; left--)
			text[random_below(strlen(sample))] = (char)random_next();

		int r = read_text(text);

		ck_assert(r == 0 || r == -EBADMSG);
		for (size_t i = 0; i < summary.count; i++)
			ck_assert(text_valid(summary.groups[i].name, strlen(summary.groups[i].name)) &&
			          summary.groups[i].now <= summary.groups[i].peak);
	}
}
END_TEST

START_TEST(the_number_of_pools_is_bounded)
{
	char *rows = "";

	for (int i = 0; i < XSMEM_GROUPS_MAX; i++)
		rows = format("%s%d(g%d_1) 1 1 1\n", rows, i, i);
	ck_assert_int_eq(read_text(xsmem_text(rows)), 0);
	ck_assert_uint_eq(summary.count, XSMEM_GROUPS_MAX);
	ck_assert_int_eq(read_text(xsmem_text(format("%s1(more_1) 1 1 1\n", rows))), -E2BIG);
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("xsmem", reads_a_current_driver, reads_a_driver_without_peaks,
	                groups_match_exactly_and_peaks_do_not_add, no_pools_is_a_sample_of_zero,
	                line_endings_and_odd_bytes_pass, absent_and_denied_differ, a_garbled_row_makes_it_unreadable,
	                a_cut_file_never_gives_a_wrong_figure, random_damage_is_refused_or_sound,
	                the_number_of_pools_is_bounded);
}
