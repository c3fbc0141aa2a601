/* An input of the segment target is a list of stores to a zeroed segment. Most of a segment is zeros, so mutations of
 * its plain image would mostly hit nothing. */
#pragma once

#include "proto/base.h"

#define STORE_WORDS (2 * MIB / sizeof(uint64_t))
#define STORE_PAUSE UINT32_MAX /* as `word`: the daemon reads what is there so far */

struct [[gnu::packed]] store_word {
	uint32_t word; /* modulo STORE_WORDS */
	uint64_t value;
};
