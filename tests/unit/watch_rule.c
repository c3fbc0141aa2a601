/* What an operator orders: a check now, op rules, and their full content. */
#include <sys/resource.h>
#include <sys/stat.h>

#include "proto/verdict.h"
#include "tests/watch/tensors.h"

#define ORDER(method, params) ask(method, "{'pid':%d" params "}", getpid())

static statd_tensor outputs[2];

static void start(void)
{
	daemon_start("");
	outputs[0] = tensor_new(2 * BLOCK, STATD_F32);
	outputs[1] = tensor_new(BLOCK, STATD_F16);
}

static void attach(void)
{
	start();
	ck_assert_int_eq(statd_init(nullptr), 0);
	WAIT_UNTIL(length_at(ask("dump", "{}"), "processes") == 1);
}

static int produce(const char *op)
{
	ck_assert_int_eq(statd_op_begin(op), 0);
	return statd_op_end(outputs, LENGTH(outputs));
}

static int stomp(size_t output)
{
	return op_run("guilty", BYTES_OF(outputs[output]), nullptr);
}

static char *python(const char *code)
{
	file_write("check.py",
	           format("import glob, numpy as np\nfiles = sorted(glob.glob('content/*.npy'))\n%s\n", code));

	struct outcome outcome = shell("/usr/bin/python3 -B check.py");

	ck_assert_msg(outcome.status == 0, "%s", outcome.err);
	return outcome.out;
}

START_TEST(an_idle_process_checks_on_order)
{
	attach();
	ck_assert_uint_eq(length_at(ORDER("watch.check", ""), "findings"), 0);
	ck_assert_int_eq(statd_watch("w", &outputs[0], STATD_FROZEN), 0);
	op_run("last", nullptr, nullptr);
	BYTES_OF(outputs[0])[BLOCK] = 1;

	json_t *result = ORDER("watch.check", "");

	ck_assert_uint_eq(length_at(result, "findings"), 1);
	ASSERT_CONTAINS(string_at(result, "findings/0/message"), "after op last, within bytes 4096 to 8191");
	ck_assert_uint_eq(length_at(ORDER("watch.check", ""), "findings"), 0);
	ck_assert_str_eq(string_at(watch_of("w"), "last/phase"), "check");
}
END_TEST

START_TEST(a_rule_freezes_from_one_op_to_another_again_and_again)
{
	attach();
	ck_assert(!statd_watching());
	ORDER("watch.ops", ",'from':'mat*','to':'soft[mn]ax'");
	ck_assert(statd_watching());
	for (size_t round = 0; round < 3; round++) {
		ck_assert_int_eq(stomp(0), 0);
		produce("matmul");
		ck_assert(statd_watch_ordered(outputs[0].data) && statd_watch_ordered(outputs[1].data));
		ck_assert(json_is_true(at(watch_of("matmul:1"), "frozen")));
		ck_assert_int_eq(op_run("in_place", BYTES_OF(outputs[0]), &outputs[0]), 0);
		ck_assert_int_eq(stomp(0), 1);
		ck_assert_int_eq(op_run("softmax", BYTES_OF(outputs[1]), nullptr), 1);
		ck_assert(!statd_watch_ordered(outputs[0].data));
	}
	ck_assert_str_eq(string_at(findings_of("stomp"), "op=softmax/name"), "matmul:1");
	ck_assert(json_is_true(at(watch_of("matmul:0"), "ordered")) &&
	          json_is_false(at(watch_of("matmul:0"), "frozen")));
	ck_assert_uint_eq(json_array_size(history_of("matmul:0")), 21);

	produce("matvec");
	ck_assert(watch_of("matvec:0") && !watch_of("matmul:0"));
}
END_TEST

START_TEST(a_rule_may_pick_one_output_or_start_at_once)
{
	attach();
	ORDER("watch.ops", ",'from':'layers[0]','output':1,'to':'end'");
	produce("layers[0]");
	ck_assert_int_eq(stomp(0), 0);
	ck_assert_int_eq(stomp(1), 1);

	ORDER("watch.ops", ",'from':'*','output':2,'to':'end'");
	produce("too_few");
	ck_assert_uint_eq(length_at(ask("dump", "{}"), "watches"), 0);

	ORDER("watch.ops", ",'to':'end'");
	produce("any");
	ck_assert_int_eq(stomp(0), 1);
	produce("end");
	ck_assert_int_eq(stomp(0), 0);
}
END_TEST

START_TEST(ordered_watches_are_kept_apart_from_the_programs)
{
	attach();

	statd_tensor own = watched("op:0", BLOCK, STATD_F32, STATD_FROZEN);

	ORDER("watch.ops", ",'from':'op','to':'end'");
	produce("op");
	ck_assert_int_eq(statd_unwatch("op:1"), -ENOENT);
	ck_assert_uint_eq(length_at(ask("dump", "{}"), "watches"), 3);
	ORDER("watch.clear", "");
	ck_assert_uint_eq(length_at(ask("dump", "{}"), "watches"), 1);
	produce("op");
	ck_assert_int_eq(stomp(0), 0);
	ck_assert_int_eq(op_run("guilty", BYTES_OF(own), nullptr), 1);
	ck_assert_int_eq(statd_unwatch("op:0"), 0);
	ck_assert(!statd_watching());
}
END_TEST

START_TEST(the_environment_sets_a_rule_until_an_order_replaces_it)
{
	setenv("STATD_WATCH_OPS", " aten::mm:1 , aten::relu\n", true);
	start();
	ck_assert(statd_watching());
	FLOATS_OF(outputs[1])[0] = NAN;
	ck_assert_int_eq(produce("aten::mm"), 1);
	ck_assert_str_eq(string_at(only_finding("nonfinite"), "op"), "aten::mm");
	ck_assert_int_eq(stomp(0), 0);
	ck_assert_int_eq(op_run("aten::relu", BYTES_OF(outputs[1]), nullptr), 1);
	ck_assert_int_eq(stomp(1), 0);
	ck_assert_int_eq(produce("aten::mm"), 0);
	ORDER("watch.clear", "");
	ck_assert(!statd_watching());
}
END_TEST

START_TEST(a_bad_rule_in_the_environment_is_a_finding)
{
	const char *const values[] = { "a,", "a,b,c", format("%0201d", 0) };
	const char *const causes[] = { "no end op", "more than one comma", "over 200 bytes" };

	daemon_start("");
	for (size_t i = 0; i < LENGTH(values); i++) {
		ck_assert_int_eq(shell("STATD_WATCH_OPS='%s' %s", values[i], built("examples/stomp")).status, 0);
		WAIT_UNTIL(strstr(text_of(findings_of("dropped")), causes[i]));
	}
}
END_TEST

START_TEST(numpy_loads_the_content_of_each_check)
{
	attach();
	umask(0);
	watched("own", BLOCK, STATD_F32, 0);
	ask("watch.ops", "{'pid':%d,'from':'../make','output':0,'to':'guilty','full_content':'%s/content'}", getpid(),
	    getcwd((char[4096]){}, 4096));
	outputs[0] = tensor_new(MIB + 4, STATD_F32);
	FLOATS_OF(outputs[0])[MIB / 4] = 2.5F;
	produce("../make");
	stomp(0);
	ck_assert_str_eq(python("a = [np.load(f) for f in files]\n"
	                        "print([f.split('-', 2)[2] for f in files], a[0].dtype, a[0].shape, a[0][-1])\n"
	                        "print((a[0] == a[1]).all(), np.flatnonzero(a[1] != a[2]))"),
	                 "['.._make_0-after-.._make.f32.npy', '.._make_0-before-guilty.f32.npy', "
	                 "'.._make_0-after-guilty.f32.npy'] float32 (262145,) 2.5\nTrue [0]\n");
	ck_assert_str_eq(shell("stat -c %%a content content/*").out, "700\n600\n600\n600\n");
}
END_TEST

START_TEST(numpy_loads_every_type)
{
	statd_tensor all[DTYPES + 1] = { [DTYPES] = { .dtype = STATD_F32 } };

	setenv("STATD_WATCH_OPS", "make,end", true);
	setenv("STATD_WATCH_FULL_CONTENT", "content", true);
	for (int i = 0; i < DTYPES; i++)
		all[i] = (statd_tensor){ .data = "0123456789abcdef", .size = 16, .dtype = (statd_dtype)i };
	statd_op_begin("make");
	ck_assert_int_eq(statd_op_end(all, LENGTH(all)), 0);
	ck_assert_str_eq(python("a = [np.load(f) for f in files]\n"
	                        "print(*(x.dtype.str[1:] for x in a), *sorted({x.tobytes() for x in a}))"),
	                 "u1 f8 f4 f2 u2 u1 u1 i1 u1 i2 u2 i4 u4 i8 u8 f4 b'' b'0123456789abcdef'\n");
}
END_TEST

static void assert_content_stops(const char *folder, const char *cause)
{
	size_t before = finding_count("dropped");

	ask("watch.ops", "{'pid':%d,'to':'end','output':0,'full_content':'%s/%s'}", getpid(),
	    getcwd((char[4096]){}, 4096), folder);
	produce("make");
	ck_assert_int_eq(stomp(0), 1);
	ck_assert_uint_eq(finding_count("dropped"), before + 1);
	ASSERT_CONTAINS(text_of(findings_of("dropped")), cause);
}

START_TEST(an_unwritable_folder_is_a_finding_and_the_watch_goes_on)
{
	attach();
	file_write("file", "");
	assert_content_stops("file", strerror(ENOTDIR));
	assert_content_stops("no/such", strerror(ENOENT));
	outputs[0] = tensor_new(8 * MIB, STATD_F32);
	ck_assert_int_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 4 * MIB, 4 * MIB }), 0);
	assert_content_stops("content", strerror(EFBIG));
	ck_assert_str_eq(shell("ls content").out, "");
}
END_TEST

START_TEST(content_stops_at_its_caps)
{
	attach();
	outputs[0] = tensor_new(GIB + 1, STATD_BYTES);
	assert_content_stops("large", "after 0 files: the cap is 1 GiB");

	ask("watch.ops", "{'pid':%d,'to':'end','full_content':'%s/many'}", getpid(), getcwd((char[4096]){}, 4096));
	outputs[0].size = outputs[1].size = 0;
	produce("make");
	for (int i = 0; i < 2600; i++)
		op_run("op", nullptr, nullptr);
	ck_assert_str_eq(shell("ls many | wc -l").out, "10000\n");
	ck_assert_uint_eq(finding_count("dropped"), 2);
}
END_TEST

START_TEST(the_examples_off_by_one_is_found_both_ways)
{
	const char *run = "statctl run --fail-on stomp --", *example = built("examples/stomp");
	const char *rule = "STATD_WATCH_OPS=load_weights2,matmul2";
	struct outcome own = shell("%s %s --watch", run, example), ordered = shell("%s %s %s", rule, run, example);

	ck_assert_int_eq(own.status, 4);
	ASSERT_CONTAINS(own.err, "weights2 changed in op relu, within bytes 0 to 4095");
	ck_assert_int_eq(ordered.status, 4);
	ASSERT_CONTAINS(ordered.err, "load_weights2:0 changed in op relu");

	struct outcome fixed = shell("%s %s %s --watch --fixed --steps 2", rule, run, example);

	ck_assert_int_eq(fixed.status, 0);
	ck_assert_str_ne(fixed.out, own.out);
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("watch_rule", an_idle_process_checks_on_order,
	                a_rule_freezes_from_one_op_to_another_again_and_again,
	                a_rule_may_pick_one_output_or_start_at_once, ordered_watches_are_kept_apart_from_the_programs,
	                the_environment_sets_a_rule_until_an_order_replaces_it,
	                a_bad_rule_in_the_environment_is_a_finding, numpy_loads_the_content_of_each_check,
	                numpy_loads_every_type, an_unwritable_folder_is_a_finding_and_the_watch_goes_on,
	                content_stops_at_its_caps, the_examples_off_by_one_is_found_both_ways);
}
