#include "client/lib/npy.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#include "client/tensor/dtype.h"
#include "client/tensor/pass.h"
#include "proto/base.h"

#define HEADER_SIZE 128
#define PREAMBLE "\x93NUMPY\1\0\x76\0" /* the version, and the size of the rest of the header */
#define PREAMBLE_SIZE (sizeof(PREAMBLE) - 1)

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the header says so");

static char numpy_kind(statd_dtype dtype)
{
	if (dtype == STATD_F64 || dtype == STATD_F32 || dtype == STATD_F16)
		return 'f';
	return dtype == STATD_I8 || dtype == STATD_I16 || dtype == STATD_I32 || dtype == STATD_I64 ? 'i' : 'u';
}

static int write_all(int fd, const char *bytes, size_t size)
{
	while (size) {
		ssize_t written = TEMP_FAILURE_RETRY(write(fd, bytes, size));

		if (written < 0)
			return -errno;
		bytes += written;
		size -= (size_t)written;
	}
	return 0;
}

static int write_header(int fd, const statd_tensor *tensor)
{
	char header[HEADER_SIZE] = PREAMBLE;
	size_t element = dtype_size(tensor->dtype), size = PREAMBLE_SIZE;

	size += (size_t)snprintf(header + size, sizeof(header) - size,
	                         "{'descr': '<%c%zu', 'fortran_order': False, 'shape': (%zu,), }",
	                         numpy_kind(tensor->dtype), element, element ? tensor->size / element : 0);
	memset(header + size, ' ', sizeof(header) - size);
	header[HEADER_SIZE - 1] = '\n';
	return write_all(fd, header, sizeof(header));
}

static int write_elements(int fd, const statd_tensor *tensor, void *piece)
{
	int r = 0;

	for (size_t offset = 0, size; r == 0 && offset < tensor->size; offset += size) {
		size = least(tensor->size - offset, STATD_READ_MAX);
		r = tensor_fetch(tensor, offset, piece, size) < 0 ? -ENODATA : write_all(fd, piece, size);
	}
	return r;
}

int npy_write(int folder, const char *name, const statd_tensor *tensor, void *piece)
{
	struct rlimit limit;

	/* Past this limit, the kernel would send SIGXFSZ. */
	if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && HEADER_SIZE + tensor->size > limit.rlim_cur)
		return -EFBIG;

	AUTO(drop_fd) int fd = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0)
		return -errno;

	int r = write_header(fd, tensor);

	if (r == 0)
		r = write_elements(fd, tensor, piece);
	if (r < 0)
		unlinkat(folder, name, 0);
	return r;
}
