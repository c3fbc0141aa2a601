/* Scans the tensors on its input and writes their summaries, for test_scan.py. It needs libc alone, so that it runs
 * under an emulator too.
 *
 * It is an awkward host: each tensor ends next to a page that cannot be read, and the floating-point unit is set to
 * trap, to flush subnormals and to round down. */
#include <err.h>
#include <fenv.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "client/tensor/pass.h"
#include "proto/base.h"

#define ARENA_SIZE (5 * GIB)
#define GUARD_SIZE (64 * KIB)

/* The tensor is `zeros` zero bytes, then the `size` bytes that follow this. It ends `slack` bytes before the guard. */
struct request {
	uint64_t dtype, zeros, size, slack, wants_hashes;
};

static void unsettle_fpu(void)
{
	fesetround(FE_DOWNWARD);
	feclearexcept(FE_ALL_EXCEPT);
	feenableexcept(FE_ALL_EXCEPT);
#ifdef __x86_64__
	__builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040);
#else
	uint64_t control;

	__asm__ volatile("mrs %0, fpcr; orr %0, %0, 1 << 24; msr fpcr, %0" : "=r"(control));
#endif
}

static void answer(const statd_tensor *tensor, bool wants_hashes)
{
	size_t count = wants_hashes ? tensor_block_count(tensor->size) : 0;
	/* NOLINTNEXTLINE(clang-analyzer-optin.taint.TaintedAlloc): the size comes from our own test */
	AUTO(drop_memory) uint64_t *hashes = calloc(count + 1, sizeof(*hashes));
	fenv_t before = {}, after = {};
	statd_tensor_summary summary;

	if (!hashes)
		err(EXIT_FAILURE, "cannot hold the hashes");

	fegetenv(&before);
	int r = wants_hashes ? tensor_pass(tensor, nullptr, hashes, &summary) : statd_scan(tensor, &summary);
	fegetenv(&after);

	if (r < 0)
		errx(EXIT_FAILURE, "cannot scan: %s", strerror(-r));
	if (memcmp(&before, &after, sizeof(before)) != 0)
		errx(EXIT_FAILURE, "the scan changed the floating-point environment");
	if (fwrite(&summary, sizeof(summary), 1, stdout) != 1 ||
	    fwrite(hashes, sizeof(*hashes), count, stdout) != count)
		err(EXIT_FAILURE, "cannot write");
}

int main(void)
{
	uint8_t *arena = mmap(nullptr, ARENA_SIZE + GUARD_SIZE, PROT_READ | PROT_WRITE,
	                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	struct request request;

	if (arena == MAP_FAILED || mprotect(arena + ARENA_SIZE, GUARD_SIZE, PROT_NONE) < 0)
		err(EXIT_FAILURE, "cannot map the arena");
	madvise(arena, ARENA_SIZE, MADV_HUGEPAGE);
	unsettle_fpu();

	while (fread(&request, sizeof(request), 1, stdin) == 1) {
		uint8_t *data = arena + ARENA_SIZE - request.slack - request.size;
		statd_tensor tensor = {
			.data = data - request.zeros,
			.size = request.zeros + request.size,
			.dtype = (statd_dtype)request.dtype,
		};

		if (fread(data, 1, request.size, stdin) != request.size)
			errx(EXIT_FAILURE, "the input is cut short");
		answer(&tensor, request.wants_hashes);
		memset(data, 0, request.size);
	}
	return EXIT_SUCCESS;
}
