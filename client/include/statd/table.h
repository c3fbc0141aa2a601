/* What the tables of ready-made names share. */
#ifndef STATD_TABLE_H
#define STATD_TABLE_H

#include <errno.h>

#include "../statd.h"

/* Ends a function that gives the handle of row `number`. A row is got when first used, so the rest cost nothing. */
#define STATD_RETURN_CACHED(type, number, count, get)                                \
	do {                                                                         \
		static uint32_t ids[count];                                          \
		type handle = { 0 };                                                 \
                                                                                     \
		if ((number) >= (count)) {                                           \
			errno = EINVAL;                                              \
			return handle;                                               \
		}                                                                    \
		handle.id = __atomic_load_n(&ids[number], __ATOMIC_RELAXED);         \
		if (__builtin_expect(!handle.id, 0)) {                               \
			handle = (get);                                              \
			__atomic_store_n(&ids[number], handle.id, __ATOMIC_RELAXED); \
		}                                                                    \
		return handle;                                                       \
	} while (0)

#endif
