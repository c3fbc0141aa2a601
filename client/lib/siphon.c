#include "client/lib/siphon.h"

#include <fcntl.h>

#include "client/lib/descriptor.h"

#define TENSOR_SIZE_MIN (512 * KIB)

/* It lasts for one pass, so no descriptor of it stays open in the host. */
struct siphon {
	struct descriptor outlet, inlet;
};

static void drop_siphon(struct siphon *siphon)
{
	descriptor_close(&siphon->inlet);
	descriptor_close(&siphon->outlet);
}

static bool siphon_open(struct siphon *siphon)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
		return false;

	int outlet = descriptor_adopt(&siphon->outlet, ends[0]), inlet = descriptor_adopt(&siphon->inlet, ends[1]);

	/* While the inlet stood in for a closed stdout, another thread may have printed into it.
	 * The pipe's size leaves room for a piece that is not aligned. */
	return outlet == 0 && inlet == 0 && ends[1] > STDERR_FILENO &&
	       fcntl(siphon->inlet.fd, F_SETPIPE_SZ, 2 * STATD_READ_MAX) >= 0;
}

static int siphon_read(void *context, void *to, const void *from, size_t size)
{
	struct siphon *siphon = context;
	bool copied = descriptor_check(&siphon->outlet) && descriptor_check(&siphon->inlet) &&
	              vmsplice(siphon->inlet.fd, &(struct iovec){ (void *)from, size }, 1, SPLICE_F_NONBLOCK) ==
	                      (ssize_t)size &&
	              read(siphon->outlet.fd, to, size) == (ssize_t)size;

	return copied ? 0 : -1;
}

bool siphon_pass(const statd_tensor *tensor, void *piece, uint64_t *hashes, statd_tensor_summary *ret_summary)
{
	AUTO(drop_siphon) struct siphon siphon = { 0 };
	statd_tensor piped = *tensor;

	piped.read = siphon_read;
	piped.context = &siphon;
	return !tensor->read && tensor->size >= TENSOR_SIZE_MIN && siphon_open(&siphon) &&
	       tensor_pass(&piped, piece, hashes, ret_summary) == 0;
}
