/* A tensor's statistics, and a watch's check. Both sides get uniform values in [0, 1], or only NaNs. */
#include <inttypes.h>
#include <math.h>
#include <statd.h>
#include <string.h>
#include <sys/mman.h>

#include "client/tensor/dtype.h"
#include "tests/bench/bench.h"

#define BYTES_A_RUN (8 * MIB)
#define LARGE (256 * MIB)

struct work {
	statd_dtype dtype;
	uint64_t size;
	bool nan;
	bool check;      /* statd_check() of one frozen watch, against NumPy */
	bool huge_pages; /* on both sides. NumPy's arrays have them by default, and PyTorch's tensors do not */
	bool copy;       /* without STATD_STAYS_MAPPED */
};

static void fill(uint8_t *to, struct work work)
{
	size_t element = dtype_size(work.dtype);
	uint32_t state = 1;

	for (size_t offset = 0; offset < work.size; offset += element) {
		state = state * 1664525 + 1013904223;

		float value = (float)(state >> 18 | 1) * 0x1p-14F; /* never subnormal as an f16 */
		uint32_t bits;

		memcpy(&bits, &value, sizeof(bits));
		if (work.dtype == STATD_F16)
			bits = (bits >> 13) - ((127 - 15) << 10);
		if (work.dtype == STATD_BF16)
			bits >>= 16;
		if (work.nan)
			bits = UINT32_MAX;
		memcpy(to + offset, &bits, element);
	}
}

static double cost_ours(struct work work)
{
	uint8_t *data = mmap(nullptr, work.size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	statd_tensor tensor = { .data = data, .size = work.size, .dtype = work.dtype };
	uint64_t repeats = greatest(BYTES_A_RUN / work.size, 1);
	statd_tensor_summary summary = {};
	double costs[3];

	REQUIRE(data != MAP_FAILED);
	if (work.huge_pages)
		madvise(data, work.size, MADV_HUGEPAGE);
	fill(data, work);
	if (work.check)
		REQUIRE(statd_watch("w", &tensor, STATD_FROZEN | (work.copy ? 0 : STATD_STAYS_MAPPED)) == 0);
	for (size_t run = 0; run < LENGTH(costs); run++) {
		double began = now();

		for (uint64_t i = 0; i < repeats; i++)
			REQUIRE((work.check ? statd_check() : statd_scan(&tensor, &summary)) == 0);
		costs[run] = (now() - began) / (double)repeats;
	}
	if (work.check) {
		data[work.size - 4] ^= 1;
		REQUIRE(statd_check() == 1 && statd_scan(&tensor, &summary) == 0);
	}
	REQUIRE(work.nan ? summary.nan == summary.count : summary.nan == 0 && fabs(summary.mean - 0.5) < 0.05);
	return quantile(costs, LENGTH(costs), 0.5);
}

static double cost_peer(struct work work)
{
	const char *const names[] = { [STATD_F32] = "float32", [STATD_F16] = "float16", [STATD_BF16] = "bfloat16" };

	return number_from("OMP_NUM_THREADS=1 NUMPY_MADVISE_HUGEPAGE=%d "
	                   "\"${TENSOR_PYTHON:-/usr/bin/python3}\" \"$(command -v scan_peers.py)\" %s %s %" PRIu64
	                   " %s",
	                   work.huge_pages, work.check ? "numpy" : "torch", names[work.dtype], work.size,
	                   work.nan ? "nan" : "finite");
}

#define TENSOR_ROW(place, name, text, peer_text, target, ...)   \
	static double name##_ours(void)                         \
	{                                                       \
		return cost_ours((struct work){ __VA_ARGS__ }); \
	}                                                       \
	static double name##_peer(void)                         \
	{                                                       \
		return cost_peer((struct work){ __VA_ARGS__ }); \
	}                                                       \
	ROW(place, name, text, NANOSECONDS, name##_ours, peer_text, name##_peer, .times = (target))

TENSOR_ROW(199, scan_f32, "Scan 256 MiB of f32", "PyTorch", 2, STATD_F32, .size = LARGE)
TENSOR_ROW(201, scan_f16, "Scan 256 MiB of f16", "PyTorch", 2, STATD_F16, .size = LARGE)
TENSOR_ROW(202, scan_bf16, "Scan 256 MiB of bf16", "PyTorch", 2, STATD_BF16, .size = LARGE)
TENSOR_ROW(203, scan_nan, "Scan 256 MiB of f32 NaNs", "PyTorch", 2, STATD_F32, .size = LARGE, .nan = true)
TENSOR_ROW(204, scan_1m, "Scan 1 MiB of f32", "PyTorch", 2, STATD_F32, .size = MIB)
TENSOR_ROW(205, scan_4k, "Scan 4 KiB of f32", "PyTorch", 2, STATD_F32, .size = 4 * KIB)

static double read_bare(void)
{
	AUTO(drop_memory) uint8_t *data = malloc(LARGE);
	double costs[3];

	REQUIRE(data);
	fill(data, (struct work){ STATD_F32, LARGE, .nan = true });
	for (size_t run = 0; run < LENGTH(costs); run++) {
		double began = now();

		REQUIRE(!memchr(data, (int)run, LARGE));
		costs[run] = now() - began;
	}
	return quantile(costs, LENGTH(costs), 0.5);
}

ROW(200, scan_floor, "The same scan", NANOSECONDS, scan_f32_ours, "memchr over as many bytes", read_bare, .times = 0.8)

#define CHECK_ROW(place, name, text, target, ...) \
	TENSOR_ROW(place, name, text, "NumPy", target, STATD_F32, .check = true, __VA_ARGS__)

CHECK_ROW(206, check, "Check 256 MiB of f32 in place", 5, .size = LARGE)
CHECK_ROW(207, check_nan, "Check 256 MiB of f32 NaNs in place", 5, .size = LARGE, .nan = true)
CHECK_ROW(208, check_1m, "Check 1 MiB of f32 in place", 5, .size = MIB)
CHECK_ROW(209, check_4k, "Check 4 KiB of f32 in place", 5, .size = 4 * KIB)
CHECK_ROW(210, check_copy, "Check 256 MiB of f32 by a safe copy", 3, .size = LARGE, .copy = true)
CHECK_ROW(211, check_huge, "The same copy, from huge pages", 3, .size = LARGE, .copy = true, .huge_pages = true)
CHECK_ROW(212, check_copy_1m, "Check 1 MiB of f32 by a safe copy", 3, .size = MIB, .copy = true)
CHECK_ROW(213, check_copy_4k, "Check 4 KiB of f32 by a safe copy", 3, .size = 4 * KIB, .copy = true)
