/* Nearly any change of bytes spoils the JSON, so most mutations here swap whole values and whole lines. */
#include "tests/fuzz/fuzz.h"

// clang-format off
static const char *const numbers[] = {
	"0", "1", "2", "-1", "0.5", "1000", "1e10", "1e308", "-1e308", "5e-324", "2147483647", "4294967296",
	"4611686018427387904", "9223372036854775807", "$PID", "[0,9223372036854775807,9223372036854775807]",
};
static const char *const others[] = {
	"\"\"", "\"a\"", "\"s\"", "\"w\"", "\"*\"", "\"[\"", "\"\\n\\\"\\\\\"", "\"\\u001b\xe2\x82\xac\"", "\"le\"", "\"0\"",
	"\"a_total\"", "\"NaN\"", "\"+Inf\"", "\"-Inf\"", "\"0xffffffffffffffff\"", "\"leak\"", "\"stomp\"", "\"after\"",
	"true", "false", "null", "{}", "[]",
};
// clang-format on

static size_t splice(uint8_t *data, size_t size, size_t capacity, size_t start, size_t end, const char *text)
{
	size_t length = strlen(text);

	if (size - (end - start) + length > capacity)
		return size;
	memmove(data + start + length, data + end, size - end);
	memcpy(data + start, text, length); /* NOLINT(bugprone-not-null-terminated-result): the input is no string */
	return size - (end - start) + length;
}

/* Where the first scalar value at or after `at` starts, passing over those that frame a request; or `size`. */
static size_t find_value(const uint8_t *data, size_t size, size_t at)
{
	for (at = greatest(at, 4); at < size; at++) {
		bool framing = !memcmp(data + at - 4, "pc\":", 4) || !memcmp(data + at - 4, "od\":", 4);

		if (data[at - 1] == ':' && data[at] != '{' && data[at] != '[' && !framing)
			return at;
	}
	return size;
}

static size_t swap_value(uint8_t *data, size_t size, size_t capacity, unsigned *seed)
{
	size_t start = find_value(data, size, fuzz_pick(seed, size)), end = start;

	while (end < size && data[end] != ',' && data[end] != '}')
		end++;

	bool number = start < size && (data[start] < 'a' && data[start] != '"') == (fuzz_pick(seed, 8) != 0);

	return splice(data, size, capacity, start, end,
	              number ? numbers[fuzz_pick(seed, LENGTH(numbers))] : others[fuzz_pick(seed, LENGTH(others))]);
}

/* A long line takes as long as dozens of other inputs, so few mutants keep theirs. */
static size_t thin_padding(uint8_t *data, size_t size, unsigned *seed)
{
	if (fuzz_pick(seed, 16))
		for (uint8_t *pad; (pad = memmem(data, size, "$PAD", 4));)
			memset(pad, ' ', 4);
	return size;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
	size = size && fuzz_pick(&seed, 4) ? swap_value(data, size, capacity, &seed)
	                                   : LLVMFuzzerMutate(data, size, capacity);
	return thin_padding(data, size, &seed);
}

static size_t pick_line(const uint8_t *data, size_t size, unsigned *seed)
{
	const uint8_t *newline = memrchr(data, '\n', fuzz_pick(seed, size + 1));

	return newline ? (size_t)(newline + 1 - data) : 0;
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t *first, size_t first_size, const uint8_t *second, size_t second_size,
                                 uint8_t *to, size_t capacity, unsigned seed)
{
	size_t head = least(fuzz_pick(&seed, 2) ? first_size : pick_line(first, first_size, &seed), capacity);
	size_t start = pick_line(second, second_size, &seed), tail = least(second_size - start, capacity - head);

	memcpy(to, first, head);
	memcpy(to + head, second + start, tail);
	return thin_padding(to, head + tail, &seed);
}
