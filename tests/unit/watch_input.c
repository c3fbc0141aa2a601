/* Bad input, device memory, and memory that goes away. The program lives through all of it. */
#include <sys/mman.h>
#include <sys/resource.h>

#include "proto/limits.h"
#include "tests/watch/tensors.h"

/* Its addresses mean nothing on the host. */
#define DEVICE_BASE ((const uint8_t *)0x100)

struct device {
	uint8_t *memory;
	bool failing;
	size_t largest_read;
};

static int device_read(void *context, void *to, const void *from, size_t size)
{
	struct device *device = context;

	errno = EIO;
	if (device->failing)
		return 507;
	device->largest_read = greatest(device->largest_read, size);
	memcpy(to, device->memory + ((uintptr_t)from - (uintptr_t)DEVICE_BASE), size);
	return 0;
}

static statd_tensor on_device(struct device *device, size_t size)
{
	device->memory = BYTES_OF(tensor_new(size, STATD_F16));
	return (statd_tensor){ DEVICE_BASE, size, STATD_F16, device_read, device, {} };
}

static const char *state_of(const char *name)
{
	return string_at(watch_of(name), "state");
}

START_TEST(bad_arguments_are_refused)
{
	statd_tensor good = tensor_new(BLOCK, STATD_F32);

	ck_assert_int_eq(statd_watch(nullptr, &good, 0), -EINVAL);
	ck_assert_int_eq(statd_watch("", &good, 0), -EINVAL);
	ck_assert_int_eq(statd_watch("\xff", &good, 0), -EILSEQ);
	ck_assert_int_eq(statd_watch(format("%0201d", 0), &good, 0), -ENAMETOOLONG);
	ck_assert_int_eq(statd_watch("w", &good, 8), -EINVAL);
	ck_assert_int_eq(statd_watch("w", nullptr, 0), -EINVAL);
	ck_assert_int_eq(statd_watch("w", &(statd_tensor){ .size = 4 }, 0), -EFAULT);
	ck_assert_int_eq(statd_watch("w", &(statd_tensor){ .data = good.data, .size = SIZE_MAX }, 0), -EFAULT);
	ck_assert_int_eq(statd_watch("w", &(statd_tensor){ .data = good.data, .size = SIZE_MAX / 2 }, 0), -ENOMEM);
	ck_assert_int_eq(statd_watch("w", &(statd_tensor){ .data = good.data, .size = 6, .dtype = STATD_F32 }, 0),
	                 -EINVAL);
	ck_assert_int_eq(statd_watch("w", &(statd_tensor){ .data = good.data, .size = 4, .dtype = 99 }, 0), -EINVAL);
	ck_assert_int_eq(statd_unwatch("w"), -ENOENT);
	ck_assert_int_eq(statd_unwatch(nullptr), -EINVAL);
	ck_assert(!statd_watching());

	ck_assert_int_eq(statd_watch("empty", &(statd_tensor){ .dtype = STATD_F32 }, STATD_FROZEN), 0);
	ck_assert_int_eq(statd_check(), 0);
}
END_TEST

static void assert_bad_ops_are_refused(void)
{
	ck_assert_int_eq(statd_op_end(nullptr, 0), -EINVAL);
	ck_assert_int_eq(statd_op_begin(nullptr), -EINVAL);
	ck_assert_int_eq(statd_op_begin(""), -EINVAL);
	ck_assert_int_eq(statd_op_begin("\xff"), -EILSEQ);
	ck_assert_int_eq(statd_op_begin(format("%0201d", 0)), -ENAMETOOLONG);
	ck_assert_int_eq(statd_op_begin("op"), 0);
	ck_assert_int_eq(statd_op_end(nullptr, 3), -EINVAL);
	ck_assert_int_eq(statd_op_begin("op"), 0);
	ck_assert_int_eq(statd_op_end(&(statd_tensor){ .size = 4 }, 1), -EFAULT);
	ck_assert_int_eq(statd_op_end(nullptr, 0), -EINVAL);
}

START_TEST(bad_ops_are_refused_alike_with_and_without_a_watch)
{
	assert_bad_ops_are_refused();
	watched("w", BLOCK, STATD_F32, STATD_FROZEN);
	assert_bad_ops_are_refused();
}
END_TEST

START_TEST(unmapped_memory_is_unreadable_until_it_is_back)
{
	daemon_start("");

	statd_tensor tensor = watched("w", 100 * BLOCK, STATD_F32, STATD_FROZEN);

	ck_assert_int_eq(mprotect(BYTES_OF(tensor) + 96 * BLOCK, 4 * BLOCK, PROT_NONE), 0);
	ck_assert_int_eq(op_run("declares", BYTES_OF(tensor), &tensor), 0);
	ck_assert_str_eq(state_of("w"), "unreadable");
	ck_assert_int_eq(mprotect(BYTES_OF(tensor), tensor.size, PROT_READ | PROT_WRITE), 0);
	ck_assert_int_eq(statd_check(), 0);
	ck_assert_str_eq(state_of("w"), "ok");
	ck_assert_int_eq(op_run("guilty", BYTES_OF(tensor), nullptr), 1);

	ck_assert_int_eq(munmap(BYTES_OF(tensor), tensor.size), 0);
	ck_assert_int_eq(statd_check(), 0);
	ck_assert_str_eq(state_of("w"), "unreadable");
}
END_TEST

START_TEST(a_device_address_without_read_is_unreadable_whatever_the_flags)
{
	statd_tensor tensor = { .data = DEVICE_BASE, .size = BLOCK };

	daemon_start("");
	ck_assert_int_eq(statd_watch("plain", &tensor, 0), 0);
	ck_assert_int_eq(statd_watch("promised", &tensor, STATD_STAYS_MAPPED), 0);
	ck_assert_int_eq(op_run("op", nullptr, nullptr), 0);
	ck_assert_str_eq(state_of("plain"), "unreadable");
	ck_assert_str_eq(state_of("promised"), "unreadable");
}
END_TEST

START_TEST(device_memory_is_read_in_pieces_and_may_fail)
{
	struct device device = {};
	statd_tensor tensor = on_device(&device, 4 * MIB);

	daemon_start("");
	ck_assert_int_eq(statd_watch("w", &tensor, STATD_FROZEN), 0);
	errno = EDOM;

	int findings = op_run("guilty", &device.memory[3 * MIB], nullptr), error = errno;

	ck_assert_int_eq(findings, 1);
	ck_assert_int_eq(error, EDOM);
	ck_assert_int_eq(integer_at(only_finding("stomp"), "offset"), 3 * MIB);
	ck_assert_uint_le(device.largest_read, STATD_READ_MAX);

	/* A failed check that is no op's end hides no stomp. */
	device.failing = true;
	device.memory[0] = 1;
	ck_assert_int_eq(statd_check(), 0);
	ck_assert_str_eq(state_of("w"), "unreadable");
	device.failing = false;
	ck_assert_int_eq(statd_check(), 1);
}
END_TEST

static int instrumented_read(void *, void *to, const void *from, size_t size)
{
	REQUIRE(statd_op_begin("memcpy") == 0);
	memcpy(to, from, size);
	count("copies", 1);
	REQUIRE(statd_watching() && statd_check() == -EDEADLK && statd_unwatch("w") == -EDEADLK);
	return statd_op_end(nullptr, 0);
}

START_TEST(read_may_itself_use_the_library)
{
	statd_tensor tensor = tensor_new(BLOCK, STATD_F32);

	daemon_start("");
	tensor.read = instrumented_read;
	ck_assert_int_eq(statd_watch("w", &tensor, STATD_FROZEN), 0);
	ck_assert_int_eq(op_run("guilty", BYTES_OF(tensor), nullptr), 1);
	ck_assert_str_eq(joined(at(only_finding("stomp"), "ops")), "guilty");
	ck_assert_int_eq(total_of("copies"), 3);
}
END_TEST

START_TEST(watches_stop_at_their_limit)
{
	statd_tensor tensor = tensor_new(8, STATD_F32);
	char name[16];

	for (int i = 0; i < WATCHES_MAX; i++) {
		snprintf(name, sizeof(name), "%d", i);
		REQUIRE(statd_watch(name, &tensor, 0) == 0);
	}
	ck_assert_int_eq(statd_watch("more", &tensor, 0), -ENOSPC);
	ck_assert_int_eq(statd_watch("7", &tensor, 0), 0);
	ck_assert_int_eq(statd_unwatch("7"), 0);
	ck_assert_int_eq(statd_watch("more", &tensor, 0), 0);
}
END_TEST

START_TEST(names_stay_text)
{
	const char *name = "w \"%s\\\n\x1b[2J é", *op = "aten::\"mm\"\\\t%n";

	daemon_start("");
	op_run(op, BYTES_OF(watched(name, BLOCK, STATD_U8, STATD_FROZEN)), nullptr);
	ck_assert_str_eq(string_at(only_finding("stomp"), "name"), name);
	ck_assert_str_eq(string_at(only_finding("stomp"), "ops/0"), op);
}
END_TEST

START_TEST(the_daemon_refuses_what_it_does_not_know)
{
	daemon_start("");
	watched("w", BLOCK, STATD_F32, 0);

	struct connection connection = connection_open();

	refusal(connection, RPC_NOT_FOUND, "watch.history", "{'pid':%d,'name':'unknown'}", getpid());
	refusal(connection, RPC_NOT_FOUND, "watch.check", "{'pid':%d}", INT32_MAX);
	refusal(connection, RPC_INVALID_PARAMS, "watch.ops", "{'pid':%d}", getpid());
	refusal(connection, RPC_INVALID_PARAMS, "watch.ops", "{'pid':%d,'to':'b','full_content':'relative'}", getpid());
	refusal(connection, RPC_STATE, "watch.check", "{'pid':%d}", worker_start("json").pid);
}
END_TEST

START_TEST(a_large_tensor_is_checked_alike_with_and_without_descriptors)
{
	statd_tensor pages = tensor_new(2 * MIB, STATD_F32), odd = pages;
	struct rlimit limit;

	daemon_start("");
	odd.data = BYTES_OF(pages) + 12;
	odd.size -= 40;
	ck_assert_int_eq(statd_watch("w", &odd, STATD_FROZEN), 0);
	ck_assert_int_eq(op_run("first", BYTES_OF(odd), nullptr), 1);

	size_t descriptors = descriptors_of(getpid());

	ck_assert_int_eq(getrlimit(RLIMIT_NOFILE, &limit), 0);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 1, limit.rlim_max });

	int unchanged = statd_check(), changed = op_run("second", &BYTES_OF(odd)[odd.size - 4], nullptr);

	setrlimit(RLIMIT_NOFILE, &limit);
	ck_assert(unchanged == 0 && changed == 1);
	ck_assert_int_eq(statd_check(), 0);
	ck_assert_int_eq(munmap(BYTES_OF(pages) + MIB + BLOCK, BLOCK), 0);
	ck_assert_int_eq(statd_check(), 0);
	ck_assert_uint_eq(descriptors_of(getpid()), descriptors);
	ck_assert_str_eq(string_at(watch_of("w"), "state"), "unreadable");
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("watch_input", bad_arguments_are_refused, bad_ops_are_refused_alike_with_and_without_a_watch,
	                unmapped_memory_is_unreadable_until_it_is_back,
	                a_device_address_without_read_is_unreadable_whatever_the_flags,
	                device_memory_is_read_in_pieces_and_may_fail, read_may_itself_use_the_library,
	                watches_stop_at_their_limit, a_large_tensor_is_checked_alike_with_and_without_descriptors,
	                names_stay_text, the_daemon_refuses_what_it_does_not_know);
}
