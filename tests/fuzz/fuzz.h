/* What every fuzz target shares. */
#pragma once

#include <stdio.h>
#include <string.h>

#include "proto/base.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);
size_t LLVMFuzzerCustomCrossOver(const uint8_t *first, size_t first_size, const uint8_t *second, size_t second_size,
                                 uint8_t *to, size_t capacity, unsigned seed);

/* A number below `count`, which follows from the seed that libFuzzer gave. */
static inline size_t fuzz_pick(unsigned *seed, size_t count)
{
	return (size_t)rand_r(seed) % count;
}

/* Aborts, so that libFuzzer keeps the input. */
#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
[[noreturn]] void fuzz_fail(const char *file, int line, const char *what);

/* The input as a string, with our pid for each $PID and 100 KiB of blanks for each of the first 12 $PAD. The caller
 * frees it. `ret_size` may be NULL. */
char *fuzz_expand(const uint8_t *data, size_t size, size_t *ret_size);

/* Whether an array of this size holds a string of valid UTF-8. */
bool fuzz_is_text(const char *text, size_t capacity);
