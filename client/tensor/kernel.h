/* The loop over host memory. It is written once, in kernel_body.h, and compiled for each instruction set. */
#pragma once

#include "client/tensor/tally.h"

#define TENSOR_BLOCK_SIZE 4096
#define CACHE_LINE 64

/* Adds the next `size` bytes of a tensor to the tally, and stores a hash for each block unless `hashes` is NULL. Only
 * a tensor's last piece may end within a block. */
typedef void kernel_fn(struct tally *tally, statd_dtype dtype, const uint8_t *data, size_t size, uint64_t *hashes);

#ifdef __x86_64__
kernel_fn kernel_avx2, kernel_sse2;
#else
kernel_fn kernel_neon;
#endif

/* The fastest that this processor runs. */
kernel_fn *kernel_best(void);
