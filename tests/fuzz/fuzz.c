#include "tests/fuzz/fuzz.h"

#include <sanitizer/asan_interface.h>

#include "proto/text.h"

#define PAD_SIZE (100 * KIB)
#define PADS_MAX 12 /* enough to pass the limit on a line */

/* Few inputs free more than this. With the usual 256 MiB, most allocations would touch fresh pages. */
[[gnu::visibility("default")]] const char *__asan_default_options(void)
{
	return "quarantine_size_mb=4:allocator_release_to_os_interval_ms=-1:malloc_context_size=8";
}

void fuzz_fail(const char *file, int line, const char *what)
{
	char message[1000];

	/* Not stderr, which a target may have had closed. */
	snprintf(message, sizeof(message), "%s:%d: does not hold: %s", file, line, what);
	__sanitizer_report_error_summary(message);
	abort();
}

char *fuzz_expand(const uint8_t *data, size_t size, size_t *ret_size)
{
	char *text = nullptr;
	size_t length = 0, pads = 0;
	FILE *stream = open_memstream(&text, &length);

	REQUIRE(stream);
	for (size_t at = 0; at < size;) {
		bool marked = data[at] == '$' && size - at >= 4;

		if (marked && memcmp(data + at, "$PID", 4) == 0) {
			fprintf(stream, "%d", getpid());
			at += 4;
		} else if (marked && memcmp(data + at, "$PAD", 4) == 0 && pads++ < PADS_MAX) {
			fprintf(stream, "%*s", (int)PAD_SIZE, "");
			at += 4;
		} else {
			fputc(data[at++], stream);
		}
	}
	REQUIRE(fclose(stream) == 0);
	if (ret_size)
		*ret_size = length;
	return text;
}

bool fuzz_is_text(const char *text, size_t capacity)
{
	size_t size = strnlen(text, capacity);

	return size < capacity && text_valid(text, size);
}
