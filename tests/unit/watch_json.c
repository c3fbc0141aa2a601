/* JSON clients send their own samples, and get the verdicts that the library gives. */
#include "proto/limits.h"
#include "tests/watch/tensors.h"

static struct connection connection;
static uint64_t step;

static void sample(const statd_tensor *tensor, const char *more)
{
	statd_tensor_summary summary;
	uint64_t hash = 0;

	ck_assert_int_eq(statd_scan(tensor, &summary), 0);
	for (size_t i = 0; i < tensor->size; i++)
		hash = hash * 1000003 + BYTES_OF(*tensor)[i];
	call(connection, "watch.sample",
	     "{'name':'json','hash':'%016llx','step':%llu,'nan':%llu,'pos_inf':%llu,'neg_inf':%llu%s%s}",
	     (unsigned long long)hash, (unsigned long long)step, (unsigned long long)summary.nan,
	     (unsigned long long)summary.pos_inf, (unsigned long long)summary.neg_inf,
	     summary.first_bad < 0 ? "" : format(",'first_bad':%lld", (long long)summary.first_bad), more);
}

static void maybe_change(const statd_tensor *tensor, uint64_t one_in)
{
	const float values[] = { 0, 1, 2, 3, 4, 5, NAN, INFINITY, -INFINITY };

	if (random_below(one_in) == 0)
		FLOATS_OF(*tensor)[random_below(tensor->size / 4)] = values[random_below(LENGTH(values))];
}

/* Without what only the library knows, and what differs by right. */
static json_t *verdicts_of(const char *name)
{
	const char *const members[] = { "kind", "op", "ops", "between", "step", "nan", "pos_inf", "neg_inf", "index" };
	json_t *findings = at(ask("dump", "{'parts':['findings']}"), "findings"), *finding;
	json_t *verdicts = parsed("{}");
	size_t i;

	json_array_foreach(findings, i, finding) {
		if (strcmp(string_at(finding, "name"), name) != 0)
			continue;

		json_t *verdict = json_object();

		for (size_t member = 0; member < LENGTH(members); member++)
			json_object_set(verdict, members[member], json_object_get(finding, members[member]));
		json_object_set_new(verdicts, text_of(verdict), verdict);
	}
	return verdicts;
}

START_TEST(samples_get_the_same_verdicts_as_the_library)
{
	daemon_start("");
	connection = connection_open();
	call(connection, "hello", "{}");
	call(connection, "watch.add", "{'name':'json','size':8,'dtype':'f32','frozen':true}");

	statd_tensor tensor = watched("library", 8, STATD_F32, STATD_FROZEN);

	sample(&tensor, "");
	for (step = 0; step < 300; step++) {
		const char *op = format("op%d", (int)random_below(10));
		bool declares = random_below(2);

		statd_step(step);
		maybe_change(&tensor, 8);
		statd_op_begin(op);
		sample(&tensor, format(",'op':'%s','phase':'before'", op));
		maybe_change(&tensor, 2);
		statd_op_end(&tensor, declares);
		sample(&tensor, format(",'op':'%s','phase':'after','output':%s", op, declares ? "true" : "false"));
	}

	json_t *expected = verdicts_of("library"), *got = verdicts_of("json"), *verdict;
	const char *text;

	ck_assert_uint_gt(finding_count("stomp"), 50);
	ck_assert_uint_gt(finding_count("nonfinite"), 10);
	json_object_foreach(expected, text, verdict)
		ck_assert_msg(json_equal(verdict, json_object_get(got, text)), "the JSON client did not get %s", text);
	ck_assert_uint_eq(json_object_size(got), json_object_size(expected));
}
END_TEST

START_TEST(a_sample_is_answered_with_its_verdicts_and_kept)
{
	daemon_start("");
	connection = connection_open();
	call(connection, "watch.add", "{'name':'w','address':'0x7f00','size':4096,'dtype':'f32','frozen':true}");
	call(connection, "watch.sample", "{'name':'w','hash':'01'}");

	const char *stomped = "{'name':'w','op':'matmul','phase':'after','hash':'02','nan':1}";

	ck_assert_str_eq(joined(at(call(connection, "watch.sample", "%s", stomped), "findings")), "stomp nonfinite");
	ck_assert_str_eq(joined(at(call(connection, "watch.sample", "%s", stomped), "findings")), "");
	ck_assert_str_eq(string_at(only_finding("stomp"), "op"), "matmul");
	ck_assert_str_eq(joined(at(ask("watch.history", "{'name':'w'}"), "samples/1/verdicts")), "stomp nonfinite");
}
END_TEST

START_TEST(bad_watches_and_samples_are_refused)
{
	daemon_start("");
	connection = connection_open();
	refusal(connection, RPC_NOT_FOUND, "watch.sample", "{'name':'unknown','hash':'01'}");
	refusal(connection, RPC_INVALID_PARAMS, "watch.add", "{'name':'w','size':6,'dtype':'f32'}");
	call(connection, "watch.add", "{'name':'w','size':8,'dtype':'f32'}");
	refusal(connection, RPC_INVALID_PARAMS, "watch.sample", "{'name':'w','hash':'no hex'}");
	refusal(connection, RPC_INVALID_PARAMS, "watch.sample", "{'name':'w','phase':'during'}");
	refusal(connection, RPC_INVALID_PARAMS, "watch.sample", "{'name':'w','nan':-1}");
	ck_assert_uint_eq(length_at(ask("watch.history", "{'name':'w'}"), "samples"), 0);
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("watch_json", samples_get_the_same_verdicts_as_the_library,
	                a_sample_is_answered_with_its_verdicts_and_kept, bad_watches_and_samples_are_refused);
}
