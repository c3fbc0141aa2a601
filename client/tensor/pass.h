/* One pass over a tensor: its summary and, for a watch's check, a hash of each block. Keeps no state. */
#pragma once

#include <statd/tensor.h>

#include "client/tensor/kernel.h"

static inline size_t tensor_block_count(size_t size)
{
	return size / TENSOR_BLOCK_SIZE + (size % TENSOR_BLOCK_SIZE != 0);
}

/* Checks the description without touching the memory. Gives 0, or -EINVAL or -EFAULT as statd_scan() does. */
int tensor_validate(const statd_tensor *tensor);

/* Copies part of a valid tensor by its `read`, or else through the kernel, which gives an error where we would get a
 * signal: -EFAULT on memory that cannot be read, and -EPERM or -ENOSYS where a sandbox forbids process_vm_readv(). */
int tensor_fetch(const statd_tensor *tensor, size_t offset, void *to, size_t size);

/* As statd_scan(). Unless `hashes` is NULL, it gets tensor_block_count() values: the XXH3_64bits of each
 * TENSOR_BLOCK_SIZE bytes from the tensor's start, and of what is left. On failure only some are written.
 *
 * `piece` has room for STATD_READ_MAX bytes, or the whole tensor, and tensor_fetch() copies to it. If it is NULL, a
 * tensor without `read` is read in place. The results do not depend on that, or on the alignment. */
int tensor_pass(const statd_tensor *tensor, void *piece, uint64_t *hashes, statd_tensor_summary *ret_summary);
