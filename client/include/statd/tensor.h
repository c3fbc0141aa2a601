/* Statistics of a tensor, in one pass. Included by statd.h. */
#ifndef STATD_TENSOR_H
#define STATD_TENSOR_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Elements are in the host's byte order. The numbers are part of the ABI. */
typedef enum statd_dtype {
	STATD_BYTES = 0, /* not numbers: they are counted, and have no statistics */
	STATD_F64 = 1,
	STATD_F32 = 2,
	STATD_F16 = 3,
	STATD_BF16 = 4,
	STATD_F8_E4M3 = 5, /* OCP's, PyTorch's float8_e4m3fn: at most 448, with NaN but no infinity */
	STATD_F8_E5M2 = 6,
	STATD_I8 = 7,
	STATD_U8 = 8,
	STATD_I16 = 9,
	STATD_U16 = 10,
	STATD_I32 = 11,
	STATD_U32 = 12,
	STATD_I64 = 13,
	STATD_U64 = 14
} statd_dtype;

/* Dense memory, at any alignment. */
typedef struct statd_tensor {
	const void *data;
	size_t size; /* in bytes */
	statd_dtype dtype;

	/* For device memory; else NULL. Copies `size` bytes from `from`, an address within the tensor, to host memory
	 * at `to`. Returns 0, or anything else on failure. It is called in the caller's thread, in order of address,
	 * for whole elements and at most STATD_READ_MAX bytes at a time. */
	int (*read)(void *context, void *to, const void *from, size_t size);
	void *context;

	uint64_t reserved[3]; /* must be zero */
} statd_tensor;

#define STATD_READ_MAX 262144

typedef struct statd_tensor_summary {
	uint64_t count; /* of elements */
	uint64_t nan, pos_inf, neg_inf;
	int64_t first_bad; /* the index of the first NaN or infinity, or -1 */

	/* Of the finite elements. With none, min, max and mean are NaN, and norm is 0. */
	double min, max, mean;
	double norm; /* L2 */

	uint64_t reserved[3];
} statd_tensor_summary;

/* Needs no daemon, takes no lock, and may run in many threads at once. Without `read`, the memory must be valid.
 * Returns 0, or a negative errno and leaves the summary alone:
 *   -EINVAL  a NULL argument, an unknown dtype, a size that is no multiple of the element's, or `reserved` not zero
 *   -EFAULT  a size above 0 at a NULL address, or a range that wraps round the address space
 *   -ENOMEM  no memory for `read` to copy to
 *   -EIO     `read` failed */
__attribute__((visibility("default"))) int statd_scan(const statd_tensor *tensor, statd_tensor_summary *summary);

#ifdef __cplusplus
}
#endif
#endif
