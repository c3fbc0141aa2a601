/* Many seeded runs of a chain of ops: each flipped bit is found and placed, and a clean run raises nothing. */
#include <sched.h>

#include "tests/watch/tensors.h"

#define RUNS 1000
#define OPS 100
#define TENSORS 3
#define THREADS 4
#define SIZE_LIMIT (4 * BLOCK) /* of the first tensor; the others are small, to save time */

static const char *const names[TENSORS] = { "w0", "w1", "w2" };
static statd_tensor tensors[TENSORS];
static uint64_t seeds[THREADS];

static int copy(void *, void *to, const void *from, size_t size)
{
	memcpy(to, from, size);
	return 0;
}

/* Any size, alignment and content, read in each of the three ways. Integers, so that no change makes a NaN. */
static void watch_random_tensors(void)
{
	static uint8_t pools[TENSORS][SIZE_LIMIT + BLOCK];

	for (size_t i = 0; i < TENSORS; i++) {
		uint64_t way = random_below(3);

		tensors[i] = (statd_tensor){ .data = pools[i] + random_below(BLOCK),
			                     .size = 1 + random_below(i ? 256 : SIZE_LIMIT),
			                     .dtype = random_below(2) ? STATD_BYTES : STATD_I8,
			                     .read = way == 0 ? copy : nullptr };
		for (size_t at = random_below(8); at < tensors[i].size; at += 8)
			BYTES_OF(tensors[i])[at] = (uint8_t)random_next();
		REQUIRE(statd_watch(names[i], &tensors[i], STATD_FROZEN | (way == 1 ? STATD_STAYS_MAPPED : 0)) == 0);
	}
}

struct flip {
	size_t op, tensor, byte;
};

/* The other ops, and the guilty one too, may write in place to a tensor that they declare. */
static void run_chain(struct flip flip)
{
	for (size_t op = 0; op < OPS; op++) {
		size_t written = random_below(4 * (uint64_t)TENSORS);
		bool writes = written < TENSORS && !(op == flip.op && written == flip.tensor);
		char name[16];

		snprintf(name, sizeof(name), "op%zu", op);
		REQUIRE(statd_op_begin(name) == 0);
		if (writes)
			BYTES_OF(tensors[written])[random_below(tensors[written].size)]++;
		if (op == flip.op)
			BYTES_OF(tensors[flip.tensor])[flip.byte] ^= (uint8_t)(1 << random_below(8));
		REQUIRE(statd_op_end(writes ? &tensors[written] : nullptr, writes) == (op == flip.op));
	}
}

START_TEST(every_flipped_bit_is_blamed_on_its_op_and_placed)
{
	daemon_start("");

	struct connection connection = connection_open();
	int64_t revision = 0;

	for (int run = 0; run < RUNS; run++) {
		struct flip flip = { .op = random_below(OPS), .tensor = random_below(2) ? 0 : random_below(TENSORS) };

		watch_random_tensors();
		flip.byte = random_below(tensors[flip.tensor].size);
		run_chain(flip);

		json_t *dump = call(connection, "dump", "{'parts':['findings'],'after':%lld}", (long long)revision);

		ck_assert_uint_eq(length_at(dump, "findings"), 1);
		ck_assert_str_eq(string_at(dump, "findings/0/kind"), "stomp");
		ck_assert_str_eq(string_at(dump, "findings/0/name"), names[flip.tensor]);
		ck_assert_str_eq(string_at(dump, "findings/0/op"), format("op%zu", flip.op));

		int64_t offset = integer_at(dump, "findings/0/offset"), length = integer_at(dump, "findings/0/length");

		ck_assert(offset <= (int64_t)flip.byte && (int64_t)flip.byte < offset + length);
		ck_assert_int_le(length, BLOCK);
		revision = integer_at(dump, "revision");
	}
}
END_TEST

/* It yields in the middle of its writes, so that the other threads' checks catch them half done. */
static void run_clean_ops(size_t number)
{
	unsigned seed = (unsigned)seeds[number];

	for (int op = 0; op < OPS / THREADS; op++) {
		bool writes = number < TENSORS && rand_r(&seed) % 2;
		const statd_tensor *output = writes ? &tensors[number] : nullptr;

		REQUIRE(statd_op_begin(writes ? "update" : "use") == 0);
		for (int piece = 0; writes && piece < 2; piece++) {
			BYTES_OF(*output)[(size_t)rand_r(&seed) % output->size]++;
			if (rand_r(&seed) % 8 == 0)
				REQUIRE(op_run("inner", nullptr, nullptr) == 0);
			else if (op % 8 == 0)
				sched_yield();
		}
		REQUIRE(statd_op_end(output, writes) == 0);
	}
}

START_TEST(clean_runs_on_several_threads_raise_nothing)
{
	daemon_start("");
	for (int run = 0; run < RUNS; run++) {
		watch_random_tensors();
		for (size_t i = 0; i < THREADS; i++)
			seeds[i] = random_next();
		threads_run(THREADS, run_clean_ops);
		REQUIRE(statd_check() == 0);
	}
	ck_assert_int_gt(integer_at(watch_of("w0"), "checks"), 2 * (int64_t)OPS);
	ck_assert_uint_eq(length_at(ask("dump", "{}"), "findings"), 0);
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("watch_seeded", every_flipped_bit_is_blamed_on_its_op_and_placed,
	                clean_runs_on_several_threads_raise_nothing);
}
