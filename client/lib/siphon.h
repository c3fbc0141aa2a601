/* A safe copy of host memory through a pipe. For a large tensor it takes half the time of process_vm_readv(), which
 * pins each page the slow way. */
#pragma once

#include "client/tensor/pass.h"

/* As tensor_pass() by a copy. False if the tensor is too small to pay for a pipe, has a `read` of its own or cannot be
 * read, or if there is no pipe to be had. */
bool siphon_pass(const statd_tensor *tensor, void *piece, uint64_t *hashes, statd_tensor_summary *ret_summary);
