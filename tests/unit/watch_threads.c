/* Ops on several threads, and forks among them. */
#include <semaphore.h>

#include "tests/watch/tensors.h"

static statd_tensor weights;

/* An op that stays open in another thread until it is told to end. */
struct long_op {
	const char *name;
	const statd_tensor *output;
	bool abandoned;
	int findings;
	pthread_t thread;
	sem_t begun, may_end;
};

static void *long_op_run(void *context)
{
	struct long_op *op = context;

	REQUIRE(statd_op_begin(op->name) == 0);
	sem_post(&op->begun);
	sem_wait(&op->may_end);
	if (!op->abandoned)
		op->findings = statd_op_end(op->output, op->output != nullptr);
	return nullptr;
}

static void long_op_begin(struct long_op *op)
{
	sem_init(&op->begun, false, 0);
	sem_init(&op->may_end, false, 0);
	ck_assert_int_eq(pthread_create(&op->thread, nullptr, long_op_run, op), 0);
	sem_wait(&op->begun);
}

static int long_op_end(struct long_op *op)
{
	sem_post(&op->may_end);
	pthread_join(op->thread, nullptr);
	return op->findings;
}

START_TEST(a_declared_write_may_be_seen_half_done)
{
	struct long_op update = { .name = "update", .output = &weights };

	daemon_start("");
	/* It begins before there is anything to watch. */
	long_op_begin(&update);
	weights = watched("w", 8 * BLOCK, STATD_F32, STATD_FROZEN);
	for (size_t i = 0; i < 8; i++) {
		BYTES_OF(weights)[i * BLOCK] = 1;
		ck_assert_int_eq(op_run("bystander", nullptr, nullptr), 0);
	}
	ck_assert_uint_eq(length_at(ask("watch.check", "{'pid':%d}", getpid()), "findings"), 0);
	ck_assert_int_eq(long_op_end(&update), 0);
	ck_assert_uint_eq(finding_count("stomp"), 0);
	ck_assert_ptr_null(strstr(text_of(history_of("w")), "stomp"));
}
END_TEST

START_TEST(overlapping_ops_are_all_candidates)
{
	struct long_op other = { .name = "other" }, late = { .name = "late", .output = &weights };

	daemon_start("");
	weights = watched("w", BLOCK, STATD_F32, STATD_FROZEN);
	long_op_begin(&other);
	ck_assert_int_eq(op_run("mine", BYTES_OF(weights), nullptr), 0);

	/* An op that began after the change neither delays the verdict nor excuses it. */
	long_op_begin(&late);
	op_run("later", nullptr, &weights);
	ck_assert_int_eq(long_op_end(&other), 1);
	ck_assert_int_eq(long_op_end(&late), 0);
	ck_assert_str_eq(joined(at(only_finding("stomp"), "ops")), "mine other");
	ASSERT_CONTAINS(string_at(only_finding("stomp"), "message"), "mine or other");
}
END_TEST

START_TEST(a_stomp_that_is_seen_in_pieces_is_one_finding)
{
	struct long_op guilty = { .name = "guilty" };

	daemon_start("");
	weights = watched("w", 8 * BLOCK, STATD_F32, STATD_FROZEN);
	long_op_begin(&guilty);
	op_run("bystander", &BYTES_OF(weights)[2 * BLOCK], nullptr);
	op_run("bystander", &BYTES_OF(weights)[3 * BLOCK], nullptr);
	BYTES_OF(weights)[4 * BLOCK] = 1;
	ck_assert_int_eq(long_op_end(&guilty), 1);
	ck_assert_str_eq(joined(at(only_finding("stomp"), "ops")), "guilty bystander");
	ck_assert_int_eq(integer_at(only_finding("stomp"), "offset"), 2 * BLOCK);
	ck_assert_int_eq(integer_at(only_finding("stomp"), "length"), 3 * BLOCK);
}
END_TEST

START_TEST(no_verdict_waits_for_a_thread_that_has_ended)
{
	struct long_op left_open = { .name = "left_open", .abandoned = true };

	daemon_start("");
	weights = watched("w", BLOCK, STATD_F32, STATD_FROZEN);
	long_op_begin(&left_open);
	op_run("mine", BYTES_OF(weights), nullptr);
	long_op_end(&left_open);
	ck_assert_str_eq(string_at(only_finding("stomp"), "op"), "mine");
	ck_assert_int_eq(op_run("alone", BYTES_OF(weights), nullptr), 1);
}
END_TEST

static void churn(size_t number)
{
	char name[] = { (char)('a' + number), 0 };
	statd_tensor tensor = tensor_new(BLOCK, STATD_F32);

	for (int i = 0; i < 300; i++) {
		REQUIRE(statd_watch(name, &tensor, STATD_FROZEN) == 0);
		REQUIRE(op_run(name, BYTES_OF(tensor), &tensor) == 0);
		REQUIRE(statd_unwatch(name) == 0);
		REQUIRE(op_run(name, BYTES_OF(tensor), nullptr) == 0);
	}
}

START_TEST(watches_come_and_go_among_ops)
{
	daemon_start("");
	threads_run(6, churn);
	ck_assert(!statd_watching());
	ck_assert_uint_eq(length_at(ask("dump", "{}"), "findings"), 0);
}
END_TEST

static sem_t reading, may_return;
static bool stuck;

static int read_or_stick(void *, void *to, const void *from, size_t size)
{
	if (__atomic_exchange_n(&stuck, false, __ATOMIC_RELAXED)) {
		sem_post(&reading);
		sem_wait(&may_return);
	}
	memcpy(to, from, size);
	return 0;
}

/* Orders a check, and returns once it is stuck in `read` with the lock. */
static struct connection order_a_check_that_sticks(void)
{
	struct connection connection = connection_open();

	sem_init(&reading, false, 0);
	sem_init(&may_return, false, 0);
	weights = tensor_new(BLOCK, STATD_F32);
	weights.read = read_or_stick;
	ck_assert_int_eq(statd_watch("w", &weights, STATD_FROZEN), 0);
	WAIT_UNTIL(watch_of("w"));
	__atomic_store_n(&stuck, true, __ATOMIC_RELAXED);
	send_raw(connection,
	         format("{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"watch.check\",\"params\":{\"pid\":%d}}\n",
	                getpid()));
	WAIT_UNTIL(sem_trywait(&reading) == 0);
	return connection;
}

START_TEST(a_stuck_read_holds_up_neither_counting_nor_reconnecting)
{
	pid_t daemon = daemon_start("--no-store");

	order_a_check_that_sticks();
	count("alive", 1);
	daemon_stop(daemon, SIGKILL);
	daemon_start("--no-store");
	WAIT_UNTIL(total_of("alive") == 1);
	BYTES_OF(weights)[0] = 1;
	sem_post(&may_return);
	WAIT_UNTIL(finding_count("stomp") == 1);
}
END_TEST

static void watch_in_the_child(void)
{
	/* ThreadSanitizer allows no thread after a threaded fork. */
	setenv("STATD_THREAD", "0", true);
	REQUIRE(!statd_watching() && statd_unwatch("w") == -ENOENT);
	BYTES_OF(weights)[0] = 1;
	REQUIRE(statd_check() == 0);
	BYTES_OF(watched("own", BLOCK, STATD_F32, STATD_FROZEN))[0] = 1;
	REQUIRE(statd_op_end(nullptr, 0) == 1);
}

START_TEST(a_fork_child_keeps_its_open_op_but_no_watch_or_lock)
{
	daemon_start("");
	statd_op_begin("forking");

	struct connection connection = order_a_check_that_sticks();
	pid_t child = client_run(watch_in_the_child);

	sem_post(&may_return);
	ck_assert_ptr_nonnull(at(receive(connection), "result"));
	ck_assert_int_eq(statd_op_end(nullptr, 0), 0);
	process_ended(child);
	ck_assert_int_eq(integer_at(only_finding("stomp"), "pid"), child);
	ck_assert_str_eq(string_at(only_finding("stomp"), "op"), "forking");
	ck_assert_ptr_null(watch_of("own"));
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("watch_threads", a_declared_write_may_be_seen_half_done, overlapping_ops_are_all_candidates,
	                a_stomp_that_is_seen_in_pieces_is_one_finding, no_verdict_waits_for_a_thread_that_has_ended,
	                watches_come_and_go_among_ops, a_stuck_read_holds_up_neither_counting_nor_reconnecting,
	                a_fork_child_keeps_its_open_op_but_no_watch_or_lock);
}
