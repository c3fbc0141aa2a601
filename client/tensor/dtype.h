/* What an element type is made of. */
#pragma once

#include <statd/tensor.h>

/* In bytes, or 0 if there is no such type. */
static inline size_t dtype_size(statd_dtype dtype)
{
	switch (dtype) {
	case STATD_BYTES:
	case STATD_F8_E4M3:
	case STATD_F8_E5M2:
	case STATD_I8:
	case STATD_U8:
		return 1;
	case STATD_F16:
	case STATD_BF16:
	case STATD_I16:
	case STATD_U16:
		return 2;
	case STATD_F32:
	case STATD_I32:
	case STATD_U32:
		return 4;
	case STATD_F64:
	case STATD_I64:
	case STATD_U64:
		return 8;
	}
	return 0;
}
