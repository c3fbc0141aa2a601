/* A program's own watches in one thread: the verdicts, who is blamed, and what the daemon shows. */
#include "tests/watch/tensors.h"

START_TEST(a_stomp_names_its_op_and_block_once)
{
	daemon_start("");

	statd_tensor weights = watched("weights", 3 * BLOCK + 8, STATD_F32, STATD_FROZEN);

	statd_step(7);
	ck_assert_int_eq(op_run("innocent", nullptr, nullptr), 0);
	ck_assert_int_eq(op_run("guilty", &BYTES_OF(weights)[3 * BLOCK + 5], nullptr), 1);
	ck_assert_int_eq(op_run("later", nullptr, nullptr), 0);
	ck_assert_int_eq(statd_check(), 0);

	json_t *finding = only_finding("stomp");

	ck_assert_str_eq(string_at(finding, "name"), "weights");
	ck_assert_str_eq(string_at(finding, "op"), "guilty");
	ck_assert_int_eq(integer_at(finding, "pid"), getpid());
	ck_assert_int_eq(integer_at(finding, "offset"), 3 * BLOCK);
	ck_assert_int_eq(integer_at(finding, "length"), 8);
	ck_assert_int_eq(integer_at(finding, "step"), 7);
	ck_assert_int_eq(op_run("again", BYTES_OF(weights), nullptr), 1);
}
END_TEST

START_TEST(only_an_output_that_overlaps_excuses_a_change)
{
	statd_tensor pool = tensor_new(3 * BLOCK, STATD_BYTES);
	uint8_t *start = BYTES_OF(pool) + BLOCK;

	ck_assert_int_eq(statd_watch("w", &(statd_tensor){ .data = start, .size = BLOCK }, STATD_FROZEN), 0);
	ck_assert_int_eq(op_run("whole", start, &pool), 0);
	ck_assert_int_eq(op_run("first", start, &(statd_tensor){ .data = pool.data, .size = BLOCK + 1 }), 0);
	ck_assert_int_eq(op_run("last", start, &(statd_tensor){ .data = start + BLOCK - 1, .size = 1 }), 0);
	ck_assert_int_eq(op_run("below", start, &(statd_tensor){ .data = pool.data, .size = BLOCK }), 1);
	ck_assert_int_eq(op_run("above", start, &(statd_tensor){ .data = start + BLOCK, .size = BLOCK }), 1);
	ck_assert_int_eq(op_run("empty", start, &(statd_tensor){ .data = start }), 1);
}
END_TEST

START_TEST(a_change_between_ops_names_both_neighbours)
{
	daemon_start("");

	statd_tensor weights = watched("w", BLOCK, STATD_F32, STATD_FROZEN);

	op_run("earlier", nullptr, nullptr);
	BYTES_OF(weights)[0] = 1;
	/* What an op is about to write excuses nothing that came before it. */
	ck_assert_int_eq(op_run("next", nullptr, &weights), 1);
	ck_assert(json_is_true(at(only_finding("stomp"), "between")));
	ck_assert_str_eq(joined(at(only_finding("stomp"), "ops")), "earlier next");
}
END_TEST

START_TEST(an_enclosing_op_may_declare_what_an_inner_one_wrote)
{
	daemon_start("");

	statd_tensor weights = watched("w", BLOCK, STATD_F32, STATD_FROZEN);

	ck_assert_int_eq(statd_op_begin("optimizer"), 0);
	ck_assert_int_eq(op_run("add", BYTES_OF(weights), nullptr), 0);
	ck_assert_int_eq(statd_op_end(&weights, 1), 0);

	ck_assert_int_eq(statd_op_begin("layer"), 0);
	op_run("first", BYTES_OF(weights), nullptr);
	op_run("innocent", nullptr, &weights);
	op_run("second", BYTES_OF(weights), nullptr);
	ck_assert_int_eq(statd_unwatch("w"), 0);
	ck_assert(statd_watching());
	ck_assert_int_eq(statd_op_end(nullptr, 0), 2);
	ck_assert(!statd_watching());
	ck_assert_str_eq(joined(at(findings_of("stomp"), "op=first/ops")), "first");
	ck_assert_str_eq(joined(at(findings_of("stomp"), "op=second/ops")), "second");
}
END_TEST

START_TEST(a_nan_is_raised_once_until_the_tensor_is_clean_again)
{
	daemon_start("");

	statd_tensor loss = watched("loss", 2 * BLOCK, STATD_F32, 0);

	statd_step(3);
	statd_op_begin("log");
	FLOATS_OF(loss)[1500] = FLOATS_OF(loss)[1600] = NAN;
	ck_assert_int_eq(statd_op_end(&loss, 1), 1);
	ck_assert_int_eq(op_run("later", BYTES_OF(loss), nullptr), 0);

	json_t *finding = only_finding("nonfinite");

	ck_assert_str_eq(string_at(finding, "op"), "log");
	ck_assert_int_eq(integer_at(finding, "index"), 1500);
	ck_assert_int_eq(integer_at(finding, "nan"), 2);
	ck_assert_int_eq(integer_at(finding, "step"), 3);
	ck_assert_str_eq(string_at(watch_of("loss"), "state"), "nonfinite");

	memset(BYTES_OF(loss), 0, loss.size);
	ck_assert_int_eq(statd_check(), 0);
	ck_assert_str_eq(string_at(watch_of("loss"), "state"), "ok");
	FLOATS_OF(loss)[0] = NAN;
	ck_assert_int_eq(statd_check(), 1);
}
END_TEST

START_TEST(infinities_count_from_registration_unless_allowed)
{
	float mask[] = { -INFINITY, 0, 0 };
	statd_tensor tensor = { .data = mask, .size = sizeof(mask), .dtype = STATD_F32 };

	daemon_start("");
	ck_assert_int_eq(statd_watch("strict", &tensor, 0), 0);
	ck_assert_int_eq(statd_watch("lenient", &tensor, STATD_ALLOW_INF), 0);
	ck_assert_int_eq(statd_check(), 0);
	mask[1] = INFINITY;
	ck_assert_int_eq(statd_check(), 1);
	ck_assert_str_eq(string_at(only_finding("nonfinite"), "name"), "strict");
}
END_TEST

START_TEST(a_nan_at_registration_blames_no_op)
{
	double value = NAN;

	daemon_start("");
	statd_op_begin("bystander");
	ck_assert_int_eq(statd_watch("w", &(statd_tensor){ .data = &value, .size = 8, .dtype = STATD_F64 }, 0), 0);
	ck_assert_int_eq(statd_op_end(nullptr, 0), 0);
	ck_assert(json_is_null(at(only_finding("nonfinite"), "op")));
}
END_TEST

START_TEST(history_holds_the_last_samples_with_their_verdicts)
{
	daemon_start("");

	statd_tensor weights = watched("w", 16, STATD_F32, STATD_FROZEN);

	for (int i = 0; i < 100; i++)
		op_run("filler", nullptr, nullptr);
	statd_op_begin("fill");
	memcpy(BYTES_OF(weights), (float[]){ 3, -4, 0, 0 }, 16);
	statd_op_end(&weights, 1);
	op_run("guilty", &BYTES_OF(weights)[8], nullptr);

	json_t *samples = history_of("w");

	ck_assert_uint_eq(json_array_size(samples), 63);
	ck_assert_str_eq(string_at(samples, "60/op"), "fill");
	ck_assert_str_eq(string_at(samples, "60/phase"), "after");
	ck_assert(json_is_true(at(samples, "60/output")));
	ck_assert_double_eq(json_number_value(at(samples, "60/norm")), 5);
	ck_assert_double_eq(json_number_value(at(samples, "60/min")), -4);
	ck_assert_str_eq(joined(at(samples, "60/verdicts")), "");
	ck_assert_str_eq(string_at(samples, "61/hash"), string_at(samples, "60/hash"));
	ck_assert_str_ne(string_at(samples, "62/hash"), string_at(samples, "61/hash"));
	ck_assert_str_eq(joined(at(samples, "62/verdicts")), "stomp");
	ck_assert_int_eq(integer_at(watch_of("w"), "checks"), 205);
}
END_TEST

START_TEST(watching_a_name_again_or_after_unwatch_starts_afresh)
{
	daemon_start("");
	ck_assert(!statd_watching());

	statd_tensor old = watched("w", BLOCK, STATD_F32, STATD_FROZEN);
	statd_tensor new = watched("w", 1000 * BLOCK, STATD_BF16, STATD_FROZEN);

	ck_assert(statd_watching());
	ck_assert_int_eq(op_run("op", BYTES_OF(old), nullptr), 0);
	ck_assert_int_eq(op_run("op", BYTES_OF(new) + new.size - 1, nullptr), 1);
	ck_assert_int_eq(integer_at(watch_of("w"), "size"), new.size);
	ck_assert_str_eq(string_at(watch_of("w"), "dtype"), "bf16");
	ck_assert_uint_eq(json_array_size(history_of("w")), 5);

	ck_assert_int_eq(statd_unwatch("w"), 0);
	ck_assert(!statd_watching());
	ck_assert_ptr_null(watch_of("w"));
	watched("other", BLOCK, STATD_U8, 0);
	ck_assert_uint_eq(json_array_size(history_of("other")), 1);
}
END_TEST

START_TEST(an_op_is_a_span_whatever_buffer_its_name_is_in)
{
	char name[16] = "outer";

	daemon_start("");
	ck_assert_int_eq(statd_op_begin(name), 0);
	memcpy(name, "inner", sizeof("inner"));
	ck_assert_int_eq(statd_op_begin(name), 0);
	ck_assert_str_eq(joined(at(process_of(getpid()), "threads/0/open_spans")), "outer inner");
	for (int i = 0; i < 100; i++)
		ck_assert_int_eq(statd_op_begin("deep"), 0);
	for (int i = 0; i < 102; i++)
		ck_assert_int_eq(statd_op_end(nullptr, 0), 0);
	ck_assert_int_eq(integer_at(process_of(getpid()), "threads/0/depth"), 0);
	ck_assert_int_eq(integer_at(process_of(getpid()), "threads/0/unbalanced"), 0);
}
END_TEST

static void stomp_with_a_nan_and_die(void)
{
	statd_tensor weights = watched("w", BLOCK, STATD_F32, STATD_FROZEN);

	statd_op_begin("guilty");
	FLOATS_OF(weights)[9] = NAN;
	REQUIRE(statd_op_end(nullptr, 0) == 2);
	REQUIRE(statd_report("mine", "w", "guilty", "Gave up.") == 0);
	raise(SIGKILL);
}

START_TEST(findings_survive_a_kill_that_the_daemon_slept_through)
{
	pid_t daemon = daemon_start("");

	process_pause(daemon);
	ck_assert_int_eq(child_wait(client_start(stomp_with_a_nan_and_die)), 128 + SIGKILL);
	kill(daemon, SIGCONT);
	WAIT_UNTIL(finding_count("mine") > 0);
	daemon_stop(daemon, SIGTERM);
	daemon_start("");
	ck_assert_str_eq(string_at(only_finding("stomp"), "op"), "guilty");
	ck_assert_int_eq(integer_at(only_finding("nonfinite"), "index"), 9);
}
END_TEST

static void stomp_and_exit_within_an_op(void)
{
	statd_tensor weights = watched("w", BLOCK, STATD_F32, STATD_FROZEN);

	statd_op_begin("main");
	REQUIRE(op_run("guilty", BYTES_OF(weights), nullptr) == 0);
}

START_TEST(exit_settles_what_waited_for_an_op)
{
	daemon_start("");
	process_ended(client_run(stomp_and_exit_within_an_op));
	ck_assert_str_eq(string_at(only_finding("stomp"), "op"), "guilty");
}
END_TEST

static void stomp_within_an_op_and_hang(void)
{
	statd_tensor excused = watched("excused", BLOCK, STATD_F32, STATD_FROZEN);
	statd_tensor weights = watched("w", 4 * BLOCK, STATD_F32, STATD_FROZEN);

	statd_op_begin("main");
	statd_op_begin("update");
	op_run("inner", BYTES_OF(excused), nullptr);
	op_run("guilty", &BYTES_OF(weights)[2 * BLOCK], nullptr);
	REQUIRE(statd_op_end(&excused, 1) == 0);
	client_breakpoint();
	execlp("sleep", "sleep", "100", nullptr);
}

static void a_stomp_waits_for_a_hung_op(pid_t child)
{
	client_await_breakpoint();

	json_t *watches = at(ask("dump", "{'pid':%d,'parts':['watches']}", child), "watches");
	json_t *samples = at(ask("watch.history", "{'pid':%d,'name':'w'}", child), "samples");

	ck_assert_str_eq(string_at(watches, "name=w/state"), "suspect");
	ck_assert_str_eq(string_at(watches, "name=excused/state"), "ok");
	ck_assert_str_eq(string_at(samples, "6/op"), "guilty");
	ck_assert_str_eq(joined(at(samples, "6/verdicts")), "suspect");
	ck_assert_uint_eq(finding_count("stomp"), 0);
}

static void assert_one_unsettled_stomp(void)
{
	json_t *finding = only_finding("stomp");

	ck_assert_str_eq(string_at(finding, "name"), "w");
	ck_assert_str_eq(string_at(finding, "op"), "guilty");
	ck_assert_int_eq(integer_at(finding, "offset"), 2 * BLOCK);
	ck_assert(json_is_true(at(finding, "unsettled")));
}

START_TEST(a_kill_raises_the_stomp_that_waited_for_an_op)
{
	pid_t daemon = daemon_start(""), child = client_start(stomp_within_an_op_and_hang);

	a_stomp_waits_for_a_hung_op(child);
	kill(child, SIGKILL);
	child_wait(child);
	process_ended(child);
	daemon_stop(daemon, SIGKILL);
	daemon_start("");
	assert_one_unsettled_stomp();
}
END_TEST

START_TEST(so_does_exec_and_only_once)
{
	daemon_start("");

	pid_t child = client_start(stomp_within_an_op_and_hang);

	a_stomp_waits_for_a_hung_op(child);
	client_resume();
	WAIT_UNTIL(ask("dump", "{}") && finding_count("stomp") > 0);
	kill(child, SIGKILL);
	child_wait(child);
	process_ended(child);
	assert_one_unsettled_stomp();
}
END_TEST

/* The first 70 fill every slot and are then excused, so the later ones must move up. */
static void stomp_often_within_an_op_and_die(void)
{
	statd_tensor excused = watched("excused", BLOCK, STATD_F32, STATD_FROZEN);
	statd_tensor weights = watched("w", BLOCK, STATD_F32, STATD_FROZEN);

	statd_op_begin("main");
	statd_op_begin("update");
	for (int i = 0; i < 170; i++)
		op_run("guilty", i < 70 ? BYTES_OF(excused) : BYTES_OF(weights), nullptr);
	statd_op_end(&excused, 1);
	raise(SIGKILL);
}

START_TEST(stomps_that_wait_are_kept_or_counted)
{
	daemon_start("");

	pid_t child = client_start(stomp_often_within_an_op_and_die);

	child_wait(child);
	process_ended(child);
	ck_assert_uint_eq(finding_count("stomp"), 64);
	ck_assert_ptr_null(at(findings_of("stomp"), "name=excused"));
	ck_assert_int_eq(integer_at(only_finding("dropped"), "count"), 100 - 64);
}
END_TEST

static void close_everything_and_stomp(void)
{
	statd_tensor weights = watched("w", BLOCK, STATD_F32, STATD_FROZEN);

	closefrom(3);
	count_many("filler", 2000);
	REQUIRE(op_run("guilty", BYTES_OF(weights), nullptr) == 1);
	hang();
}

START_TEST(watches_follow_the_process_into_a_new_segment)
{
	daemon_start("");

	pid_t child = client_start(close_everything_and_stomp);

	WAIT_UNTIL(finding_count("stomp") > 0);
	ck_assert_uint_eq(length_at(ask("dump", "{'pid':%d}", child), "watches"), 1);
	ck_assert_str_eq(string_at(ask("dump", "{'pid':%d}", child), "watches/0/last/op"), "guilty");
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF(
		"watch", a_stomp_names_its_op_and_block_once, only_an_output_that_overlaps_excuses_a_change,
		a_change_between_ops_names_both_neighbours, an_enclosing_op_may_declare_what_an_inner_one_wrote,
		a_nan_is_raised_once_until_the_tensor_is_clean_again, infinities_count_from_registration_unless_allowed,
		a_nan_at_registration_blames_no_op, history_holds_the_last_samples_with_their_verdicts,
		watching_a_name_again_or_after_unwatch_starts_afresh, an_op_is_a_span_whatever_buffer_its_name_is_in,
		findings_survive_a_kill_that_the_daemon_slept_through, exit_settles_what_waited_for_an_op,
		a_kill_raises_the_stomp_that_waited_for_an_op, so_does_exec_and_only_once,
		stomps_that_wait_are_kept_or_counted, watches_follow_the_process_into_a_new_segment);
}
