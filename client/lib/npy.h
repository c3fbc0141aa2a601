/* NumPy's file format, version 1.0. */
#pragma once

#include <statd.h>

/* Writes a valid tensor as a flat array, to a new file that only its owner may read. Types that NumPy lacks keep their
 * bits, as unsigned integers. `piece` is as for tensor_pass(), but not NULL. Returns 0, or a negative errno and leaves
 * no file: -ENODATA if the tensor cannot be read.
 */
int npy_write(int folder, const char *name, const statd_tensor *tensor, void *piece);
