/* Numbers at 7 bits a byte, lowest first, with the top bit set on all bytes but the last. */
#pragma once

#include "proto/base.h"

#define VARINT_BYTES_MAX 10

/* Returns the end of what it wrote. */
static inline char *varint_put(char *to, uint64_t number)
{
	for (; number >= 0x80; number >>= 7)
		*to++ = (char)(number | 0x80);
	*to++ = (char)number;
	return to;
}

/* Moves `*at` past the number. False if it is cut short. */
static inline bool varint_get(const char **at, const char *end, uint64_t *ret_number)
{
	*ret_number = 0;
	for (unsigned shift = 0; *at < end && shift < 64; shift += 7) {
		unsigned char byte = (unsigned char)*(*at)++;

		*ret_number |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return true;
	}
	return false;
}
