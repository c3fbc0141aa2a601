/* Gets, updates and read-back, with no daemon. */
#include <math.h>

#include "tests/programs/client.h"

static char *repeated(size_t size)
{
	return format("%0*d", (int)size, 0);
}

START_TEST(the_same_series_has_one_handle)
{
	uint32_t id = statd_counter_get("c", LABELS("b", "2", "a", "1")).id;

	ck_assert_uint_ne(id, 0);
	for (int round = 0; round < 2; round++) {
		ck_assert_uint_eq(statd_counter_get("c", LABELS("a", "1", "b", "2")).id, id);
		ck_assert_uint_eq(statd_counter_get("c", LABELS("b", "2", "a", "1")).id, id);
	}
	ck_assert_uint_ne(statd_counter_get("c", LABELS("a", "2", "b", "1")).id, id);
	ck_assert_uint_ne(statd_gauge_get("c", LABELS("a", "1", "b", "2")).id, id);
	ck_assert_uint_ne(statd_counter_get("c", LABELS("a", "")).id, 0);
	id = statd_counter_get("c", nullptr).id;
	ck_assert_uint_eq(statd_counter_get("c", (const char *const[]){ nullptr }).id, id);
}
END_TEST

#define ASSERT_REFUSED(get, error) ck_assert_msg((errno = 0, (get).id == 0 && errno == (error)), "errno %d", errno)

START_TEST(a_bad_get_says_why)
{
	ASSERT_REFUSED(statd_counter_get(nullptr, nullptr), EINVAL);
	ASSERT_REFUSED(statd_counter_get("", nullptr), EINVAL);
	ASSERT_REFUSED(statd_gauge_get(repeated(201), nullptr), ENAMETOOLONG);
	ASSERT_REFUSED(statd_timer_get("caf\xe9", nullptr), EILSEQ);
	ASSERT_REFUSED(statd_counter_get("c", LABELS("lonely")), EINVAL);
	ASSERT_REFUSED(statd_counter_get("c", LABELS("", "v")), EINVAL);
	ASSERT_REFUSED(statd_counter_get("c", LABELS("k", "\xff")), EILSEQ);
	ASSERT_REFUSED(statd_counter_get("c", LABELS("k", repeated(257))), ENAMETOOLONG);
	ASSERT_REFUSED(statd_counter_get("c", LABELS(repeated(257), "v")), ENAMETOOLONG);
	ASSERT_REFUSED(statd_counter_get("c", LABELS("k", "1", "j", "2", "k", "1")), EEXIST);
	ASSERT_REFUSED(statd_resource_get("r", nullptr, 2), EINVAL);
	ASSERT_REFUSED(statd_heartbeat_get("h", 0), EINVAL);
	ASSERT_REFUSED(statd_span_get(""), EINVAL);
}
END_TEST

START_TEST(the_largest_key_fits_and_one_label_more_does_not)
{
	const char *labels[2 * 17 + 1] = {};

	for (size_t i = 0; i < LENGTH(labels) - 1; i++)
		labels[i] = format("%0256zu", 100 - i);
	ASSERT_REFUSED(statd_counter_get("c", labels), E2BIG);

	statd_counter counter = statd_counter_get(repeated(200), labels + 2);

	statd_counter_add(counter, 3);
	ck_assert_uint_eq(statd_counter_value(counter), 3);
}
END_TEST

START_TEST(spans_and_heartbeats_have_limits)
{
	char name[16];

	for (unsigned i = 0; i < 65536; i++) {
		snprintf(name, sizeof(name), "%u", i);
		REQUIRE(statd_span_get(name).id && (i >= 4096 || statd_heartbeat_get(name, SECOND).id));
	}
	ASSERT_REFUSED(statd_span_get("more"), ENOSPC);
	ASSERT_REFUSED(statd_heartbeat_get("more", SECOND), ENOSPC);
	ck_assert(statd_span_get("7").id && statd_heartbeat_get("7", MILLISECOND).id);
}
END_TEST

START_TEST(inert_handles_do_nothing_and_updates_keep_errno)
{
	statd_counter real = statd_counter_get("real", nullptr);
	const uint32_t ids[] = { 0, 123456789 };

	for (size_t i = 0; i < LENGTH(ids); i++) {
		errno = EDOM;
		statd_counter_add(real, 1);
		statd_counter_add((statd_counter){ ids[i] }, 1);
		statd_gauge_set((statd_gauge){ ids[i] }, 1);
		statd_gauge_add((statd_gauge){ ids[i] }, 1);
		statd_timer_observe((statd_timer){ ids[i] }, 1);
		statd_resource_acquiring((statd_resource){ ids[i] });
		statd_resource_acquired((statd_resource){ ids[i] }, 1);
		statd_resource_releasing((statd_resource){ ids[i] });
		statd_resource_released((statd_resource){ ids[i] }, 1);
		statd_heartbeat_beat((statd_heartbeat){ ids[i] });
		statd_heartbeat_idle((statd_heartbeat){ ids[i] });
		statd_span_begin((statd_span){ ids[i] }, 1);
		statd_span_end((statd_span){ ids[i] });
		REQUIRE(errno == EDOM);
		ck_assert_uint_eq(statd_counter_value((statd_counter){ ids[i] }), 0);
		ck_assert_double_eq(statd_gauge_value((statd_gauge){ ids[i] }), 0);
		ck_assert_int_eq(statd_timer_read((statd_timer){ ids[i] }, &(statd_timer_summary){}), -EINVAL);
		ck_assert_int_eq(statd_resource_read((statd_resource){ ids[i] }, &(statd_resource_summary){}), -EINVAL);
	}
	ck_assert_uint_eq(statd_counter_value(real), 2);
}
END_TEST

START_TEST(a_counter_stops_instead_of_wrapping)
{
	statd_counter near = statd_counter_get("near", nullptr), far = statd_counter_get("far", nullptr);

	statd_counter_add(near, INT64_MAX - 1);
	ck_assert_uint_eq(statd_counter_value(near), INT64_MAX - 1);
	statd_counter_add(near, 2);
	statd_counter_add(far, 5);
	statd_counter_add(far, UINT64_MAX);
	ck_assert_uint_eq(statd_counter_value(near), INT64_MAX);
	ck_assert_uint_eq(statd_counter_value(far), INT64_MAX);
}
END_TEST

START_TEST(a_gauge_is_set_and_stepped)
{
	statd_gauge gauge = statd_gauge_get("g", nullptr);

	ck_assert_double_eq(statd_gauge_value(gauge), 0);
	statd_gauge_set(gauge, 2.5);
	statd_gauge_add(gauge, -4);
	ck_assert_double_eq(statd_gauge_value(gauge), -1.5);
	statd_gauge_set(gauge, NAN);
	ck_assert_double_nan(statd_gauge_value(gauge));
}
END_TEST

START_TEST(a_timer_reads_back)
{
	statd_timer timer = statd_timer_get("t", nullptr);
	statd_timer_summary summary;

	ck_assert(statd_timer_read(timer, &summary) == 0 && summary.count == 0 && summary.min_ns == 0);
	for (uint64_t i = 0; i < 1000; i++)
		statd_timer_observe(timer, (i * 337 % 1000 + 1) * 1000);
	ck_assert_int_eq(statd_timer_read(timer, &summary), 0);
	ck_assert(summary.count == 1000 && summary.sum_ns == 500500000);
	ck_assert(summary.min_ns == 1000 && summary.max_ns == 1000000 && summary.second_max_ns == 999000);
	ck_assert_double_eq_tol((double)summary.p50_ns / 500000, 1, 0.032);
	ck_assert_double_eq_tol((double)summary.p90_ns / 900000, 1, 0.032);
	ck_assert_double_eq_tol((double)summary.p99_ns / 990000, 1, 0.032);

	statd_timer_observe(timer, 0);
	statd_timer_observe(timer, UINT64_MAX);
	ck_assert(statd_timer_read(timer, &summary) == 0 && summary.min_ns == 0 && summary.max_ns == INT64_MAX);
	ck_assert_int_eq(statd_timer_read(timer, nullptr), -EINVAL);
}
END_TEST

START_TEST(a_resource_reads_back)
{
	statd_resource resource = statd_resource_get("r", nullptr, 0);
	statd_resource_summary summary;

	for (int i = 0; i < 4; i++)
		statd_resource_acquiring(resource);
	for (int i = 0; i < 3; i++)
		statd_resource_acquired(resource, 100);
	statd_resource_releasing(resource);
	statd_resource_releasing(resource);
	statd_resource_released(resource, 40);
	ck_assert_int_eq(statd_resource_read(resource, &summary), 0);
	ck_assert_mem_eq(&summary, (&(statd_resource_summary){ 4, 3, 300, 2, 1, 40, 2, 260 }), sizeof(summary));
}
END_TEST

START_TEST(many_series_keep_their_own_totals)
{
	for (int round = 0; round < 3; round++)
		count_many("many", 100000);
	for (int i = 0; i < 1000; i++) {
		const char *number = format("%d", (int)random_below(100000));

		ck_assert_uint_eq(statd_counter_value(statd_counter_get("many", LABELS("number", number))), 3);
	}
}
END_TEST

START_TEST(the_app_is_named_once)
{
	ck_assert_int_eq(statd_init(""), -EINVAL);
	ck_assert_int_eq(statd_init(repeated(201)), -ENAMETOOLONG);
	ck_assert_int_eq(statd_init("trainer"), 0);
	ck_assert_int_eq(statd_init("trainer"), 0);
	ck_assert_int_eq(statd_init(nullptr), 0);
	ck_assert_int_eq(statd_init("other"), -EALREADY);
}
END_TEST

START_TEST(a_bad_report_says_why)
{
	ck_assert_int_eq(statd_report(nullptr, nullptr, nullptr, "text"), -EINVAL);
	ck_assert_int_eq(statd_report("", nullptr, nullptr, "text"), -EINVAL);
	ck_assert_int_eq(statd_report("kind", nullptr, nullptr, nullptr), -EINVAL);
	ck_assert_int_eq(statd_report(repeated(32), nullptr, nullptr, "text"), -ENAMETOOLONG);
	ck_assert_int_eq(statd_report(repeated(31), nullptr, nullptr, "text"), 0);
}
END_TEST

START_TEST(only_the_public_names_are_exported)
{
	static const char names[] = "nm -g --defined-only --without-symbol-versions %s | "
				    "awk '$2 ~ /[TDB]/ && !/asan/ { print $3 }' | sort";
	char *shared = shell(names, format("-D %s", built("lib/libstatd.so"))).out;

	ASSERT_CONTAINS(shared, "statd_counter_add\n");
	ck_assert_str_eq(shell(names, built("lib/libstatd.a")).out, shared);
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("lib_calls", the_same_series_has_one_handle, a_bad_get_says_why,
	                the_largest_key_fits_and_one_label_more_does_not, spans_and_heartbeats_have_limits,
	                inert_handles_do_nothing_and_updates_keep_errno, a_counter_stops_instead_of_wrapping,
	                a_gauge_is_set_and_stepped, a_timer_reads_back, a_resource_reads_back,
	                many_series_keep_their_own_totals, the_app_is_named_once, a_bad_report_says_why,
	                only_the_public_names_are_exported);
}
