#include "client/tensor/pass.h"

#include <errno.h>
#include <sys/uio.h>

#include "client/tensor/dtype.h"
#include "client/tensor/fpu.h"
#include "proto/base.h"

static_assert(STATD_READ_MAX % TENSOR_BLOCK_SIZE == 0, "a piece is made of whole blocks");
static_assert(sizeof(statd_tensor) == 64 && sizeof(statd_tensor_summary) == 96, "these sizes are part of the ABI");

int tensor_validate(const statd_tensor *tensor)
{
	if (!tensor || tensor->reserved[0] || tensor->reserved[1] || tensor->reserved[2])
		return -EINVAL;

	size_t element = dtype_size(tensor->dtype);

	if (element == 0 || tensor->size % element != 0)
		return -EINVAL;
	if ((!tensor->data && tensor->size > 0) || tensor->size > UINTPTR_MAX - (uintptr_t)tensor->data)
		return -EFAULT;
	return 0;
}

static void add_piece(struct tally *tally, statd_dtype dtype, const void *data, size_t size, uint64_t *hashes)
{
	struct fpu host = fpu_enter();

	kernel_best()(tally, dtype, data, size, hashes);
	fpu_leave(host);
}

int tensor_fetch(const statd_tensor *tensor, size_t offset, void *to, size_t size)
{
	const uint8_t *from = (const uint8_t *)tensor->data + offset;

	if (tensor->read)
		return tensor->read(tensor->context, to, from, size) == 0 ? 0 : -EIO;

	/* By our thread's id: the process's names the main thread, which may have exited. */
	ssize_t copied =
		process_vm_readv(gettid(), &(struct iovec){ to, size }, 1, &(struct iovec){ (void *)from, size }, 1, 0);

	if (copied < 0)
		return -errno;
	return (size_t)copied == size ? 0 : -EFAULT;
}

/* A piece is small enough to be still in the second-level cache when it is scanned. */
static int add_fetched(struct tally *tally, const statd_tensor *tensor, void *piece, uint64_t *hashes)
{
	for (size_t offset = 0, size; offset < tensor->size; offset += size) {
		size = least(tensor->size - offset, STATD_READ_MAX);

		int r = tensor_fetch(tensor, offset, piece, size);

		if (r < 0)
			return r;
		add_piece(tally, tensor->dtype, piece, size, hashes ? hashes + offset / TENSOR_BLOCK_SIZE : nullptr);
	}
	return 0;
}

int tensor_pass(const statd_tensor *tensor, void *piece, uint64_t *hashes, statd_tensor_summary *ret_summary)
{
	struct tally tally = TALLY_EMPTY;
	int r = ret_summary ? tensor_validate(tensor) : -EINVAL;

	if (r < 0)
		return r;

	AUTO(drop_memory) void *own_piece = nullptr;

	if (tensor->read && !piece && posix_memalign(&own_piece, CACHE_LINE, least(tensor->size, STATD_READ_MAX)) != 0)
		return -ENOMEM;
	if (piece || tensor->read)
		r = add_fetched(&tally, tensor, piece ? piece : own_piece, hashes);
	else
		add_piece(&tally, tensor->dtype, tensor->data, tensor->size, hashes);
	if (r < 0)
		return r;

	struct fpu host = fpu_enter();

	tally_summarize(&tally, ret_summary);
	fpu_leave(host);
	return 0;
}

int statd_scan(const statd_tensor *tensor, statd_tensor_summary *summary)
{
	return tensor_pass(tensor, nullptr, nullptr, summary);
}
