/* The ways to reach a tensor, and bad input. tests/oracle checks the figures against NumPy. */
#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>

#include "client/tensor/dtype.h"
#include "client/tensor/pass.h"
#include "tests/support/harness.h"

#define SAMPLE_SIZE (3 * STATD_READ_MAX + 5000)
#define SAMPLE_BLOCKS (SAMPLE_SIZE / TENSOR_BLOCK_SIZE + 1)

static uint8_t sample[SAMPLE_SIZE];

/* The two values of tensor_pass()'s `piece`. */
#define IN_PLACE nullptr
static uint8_t by_copy[STATD_READ_MAX];

struct result {
	statd_tensor_summary summary;
	uint64_t hashes[SAMPLE_BLOCKS + 1];
};

static statd_tensor random_sample(statd_dtype dtype)
{
	for (size_t i = 0; i < SAMPLE_SIZE; i++)
		sample[i] = (uint8_t)random_next();
	return (statd_tensor){ .data = sample, .size = SAMPLE_SIZE, .dtype = dtype };
}

static struct result pass(statd_tensor tensor, void *piece)
{
	struct result result = {};

	ck_assert_int_eq(tensor_pass(&tensor, piece, result.hashes, &result.summary), 0);
	ck_assert_uint_eq(result.hashes[tensor_block_count(tensor.size)], 0);
	return result;
}

static void assert_same(struct result a, struct result b)
{
	ck_assert_mem_eq(&a, &b, sizeof(a));
}

static void assert_fails(statd_tensor tensor, void *piece, int error)
{
	statd_tensor_summary summary = { .count = 77 };

	ck_assert_int_eq(tensor_pass(&tensor, piece, nullptr, &summary), -error);
	ck_assert_uint_eq(summary.count, 77);
}

static uint8_t *map(size_t size, int protection)
{
	void *memory = mmap(nullptr, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	ck_assert_ptr_ne(memory, MAP_FAILED);
	return memory;
}

/* Holds the sample, at addresses that the host cannot read. */
struct device {
	const uint8_t *base;
	size_t done, fails_at;
	int failure;
};

static int device_read(void *context, void *to, const void *from, size_t size)
{
	struct device *device = context;

	ck_assert_ptr_eq(from, device->base + device->done);
	ck_assert(size > 0 && size <= STATD_READ_MAX && size % sizeof(double) == 0 &&
	          device->done + size <= SAMPLE_SIZE);
	memcpy(to, sample + device->done, size);
	device->done += size;
	return device->done > device->fails_at ? device->failure : 0;
}

static statd_tensor on_device(statd_tensor tensor, struct device *device)
{
	tensor.data = device->base = map(tensor.size, PROT_NONE);
	tensor.read = device_read;
	tensor.context = device;
	return tensor;
}

START_TEST(a_small_tensor_is_summarized)
{
	const float values[] = { 3, -INFINITY, -4, NAN, INFINITY, NAN };
	statd_tensor tensor = { .data = values, .size = sizeof(values), .dtype = STATD_F32 };
	statd_tensor_summary summary, expected = { 6, 2, 1, 1, 1, -4, 3, -0.5, 5, {} };

	ck_assert_int_eq(statd_scan(&tensor, &summary), 0);
	ck_assert_mem_eq(&summary, &expected, sizeof(summary));
}
END_TEST

START_TEST(bytes_and_empty_tensors_have_no_statistics)
{
	const statd_tensor tensors[] = { random_sample(STATD_BYTES), { .dtype = STATD_F32 }, { .read = device_read } };

	for (size_t i = 0; i < 2 * LENGTH(tensors); i++) {
		statd_tensor_summary summary = pass(tensors[i / 2], i % 2 ? by_copy : IN_PLACE).summary;

		ck_assert_uint_eq(summary.count, tensors[i / 2].size);
		ck_assert(summary.nan == 0 && summary.first_bad == -1 && summary.norm == 0);
		ck_assert(isnan(summary.min) && isnan(summary.max) && isnan(summary.mean));
	}
}
END_TEST

START_TEST(every_way_of_reading_gives_the_same_bits)
{
	uint8_t *elsewhere = map(SAMPLE_SIZE + CACHE_LINE, PROT_READ | PROT_WRITE);

	for (statd_dtype dtype = STATD_BYTES; dtype_size(dtype) > 0; dtype++) {
		statd_tensor tensor = random_sample(dtype);
		struct result direct = pass(tensor, IN_PLACE);
		struct device device = {};
		statd_tensor remote = on_device(tensor, &device);
		statd_tensor_summary summary;

		assert_same(pass(tensor, by_copy), direct);
		assert_same(pass(remote, by_copy), direct);
		device.done = 0;
		ck_assert_int_eq(statd_scan(&remote, &summary), 0);
		ck_assert_mem_eq(&summary, &direct.summary, sizeof(summary));

		tensor.data = memcpy(elsewhere + 1 + random_below(CACHE_LINE - 1), sample, SAMPLE_SIZE);
		assert_same(pass(tensor, IN_PLACE), direct);
	}
}
END_TEST

START_TEST(a_flipped_bit_changes_the_hash_of_its_block_alone)
{
	statd_tensor tensor = random_sample(STATD_BYTES);
	struct result before = pass(tensor, IN_PLACE);

	for (int i = 0; i < 200; i++) {
		size_t offset = i == 0 ? SAMPLE_SIZE - 1 : random_below(SAMPLE_SIZE), changed = 0;

		sample[offset] ^= 1 << random_below(8);
		struct result after = pass(tensor, IN_PLACE);

		for (size_t block = 0; block < SAMPLE_BLOCKS; block++)
			changed += after.hashes[block] != before.hashes[block];
		ck_assert_uint_eq(changed, 1);
		ck_assert_uint_ne(after.hashes[offset / TENSOR_BLOCK_SIZE], before.hashes[offset / TENSOR_BLOCK_SIZE]);
		before = after;
	}
}
END_TEST

START_TEST(a_bad_description_is_refused)
{
	statd_tensor_summary summary;

	ck_assert_int_eq(statd_scan(nullptr, &summary), -EINVAL);
	ck_assert_int_eq(statd_scan(&(statd_tensor){ .data = sample, .size = 8 }, nullptr), -EINVAL);

	assert_fails((statd_tensor){ .data = sample, .size = 8, .dtype = STATD_U64 + 1 }, IN_PLACE, EINVAL);
	assert_fails((statd_tensor){ .data = sample, .size = 8, .dtype = -1 }, IN_PLACE, EINVAL);
	assert_fails((statd_tensor){ .data = sample, .size = 6, .dtype = STATD_F32 }, IN_PLACE, EINVAL);
	assert_fails((statd_tensor){ .data = sample, .size = 8, .reserved[2] = 1 }, IN_PLACE, EINVAL);
	assert_fails((statd_tensor){ .size = 8 }, IN_PLACE, EFAULT);
	assert_fails((statd_tensor){ .size = 8, .read = device_read }, IN_PLACE, EFAULT);
	assert_fails((statd_tensor){ .data = sample, .size = (size_t)-8 }, IN_PLACE, EFAULT);
}
END_TEST

/* Drivers return positive codes of their own, which must not pass for success or for an errno. */
START_TEST(a_failing_read_ends_the_pass)
{
	const int failures[] = { -1, -EINVAL, 700 };

	for (size_t i = 0; i < LENGTH(failures); i++) {
		struct device device = { .fails_at = i * STATD_READ_MAX, .failure = failures[i] };

		assert_fails(on_device(random_sample(STATD_F16), &device), IN_PLACE, EIO);
		ck_assert_uint_eq(device.done, (i + 1) * STATD_READ_MAX);
	}
}
END_TEST

START_TEST(a_copy_survives_memory_that_cannot_be_read)
{
	size_t size = 2 * MIB, page = (size_t)getpagesize();
	const size_t holes[] = { 0, MIB + page, size - page };

	for (size_t i = 0; i < LENGTH(holes); i++) {
		uint8_t *memory = map(size, PROT_READ);

		ck_assert_int_eq(munmap(memory + holes[i], page), 0);
		assert_fails((statd_tensor){ .data = memory, .size = size }, by_copy, EFAULT);
	}
	assert_fails((statd_tensor){ .data = map(size, PROT_NONE), .size = size }, by_copy, EFAULT);
	assert_fails((statd_tensor){ .data = (void *)0xdead000000000000, .size = 8 }, by_copy, EFAULT);

	/* A mapping past the end of its file would raise SIGBUS. */
	void *truncated = mmap(nullptr, page, PROT_READ, MAP_SHARED, memfd_create("empty", MFD_CLOEXEC), 0);

	ck_assert_ptr_ne(truncated, MAP_FAILED);
	assert_fails((statd_tensor){ .data = truncated, .size = page }, by_copy, EFAULT);
}
END_TEST

static void *copy_once_alone(void *)
{
	statd_tensor tensor = { .data = sample, .size = SAMPLE_SIZE };
	statd_tensor_summary summary;

	WAIT_UNTIL(strstr(file_read("/proc/self/stat"), ") Z "));
	_exit(-tensor_pass(&tensor, by_copy, nullptr, &summary));
}

START_TEST(a_copy_works_after_the_main_thread_has_exited)
{
	pid_t child = fork();
	pthread_t thread;

	if (child == 0) {
		if (pthread_create(&thread, nullptr, copy_once_alone, nullptr) != 0)
			abort();
		pthread_exit(nullptr);
	}
	ck_assert_int_eq(child_wait(child), 0);
}
END_TEST

START_TEST(counts_and_indexes_go_past_32_bits)
{
	size_t size = 4 * GIB + 100;
	uint8_t *memory = map(size, PROT_READ | PROT_WRITE);
	statd_tensor tensor = { .data = memory, .size = size, .dtype = STATD_F8_E5M2 };
	statd_tensor_summary summary;

	madvise(memory, size, MADV_HUGEPAGE);
	memory[size - 2] = 0xfc;
	ck_assert_int_eq(statd_scan(&tensor, &summary), 0);
	ck_assert_uint_eq(summary.count, size);
	ck_assert_uint_eq(summary.neg_inf, 1);
	ck_assert_int_eq(summary.first_bad, size - 2);
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("scan", a_small_tensor_is_summarized, bytes_and_empty_tensors_have_no_statistics,
	                every_way_of_reading_gives_the_same_bits, a_flipped_bit_changes_the_hash_of_its_block_alone,
	                a_bad_description_is_refused, a_failing_read_ends_the_pass,
	                a_copy_survives_memory_that_cannot_be_read, a_copy_works_after_the_main_thread_has_exited,
	                counts_and_indexes_go_past_32_bits);
}
