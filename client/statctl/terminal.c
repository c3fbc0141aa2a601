#include "client/statctl/terminal.h"

#include <langinfo.h>
#include <locale.h>
#include <string.h>
#include <wchar.h>

#include "client/statctl/ctl.h"
#include "proto/text.h"

static bool draws, colours[STDERR_FILENO + 1];
static thread_local FILE *marked_stream;

void terminal_init(void)
{
	const char *no_colour = getenv("NO_COLOR"), *term = getenv("TERM");
	bool wanted = !(no_colour && *no_colour) && !(term && strcmp(term, "dumb") == 0);

	for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
		colours[fd] = wanted && isatty(fd);

	/* Only the character type: numbers keep their decimal point in every locale. */
	draws = setlocale(LC_CTYPE, "") && strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
	if (!draws)
		setlocale(LC_CTYPE, "C.UTF-8");
}

bool terminal_draws(void)
{
	return draws;
}

bool terminal_colours(FILE *out)
{
	return (out == stdout && colours[STDOUT_FILENO]) || (out == stderr && colours[STDERR_FILENO]);
}

size_t text_step(const char *text, size_t *ret_width)
{
	wchar_t character;
	ssize_t size = *text & 0x80 ? (ssize_t)mbrtowc(&character, text, MB_CUR_MAX, &(mbstate_t){}) : 1;
	int columns = size > 1 ? wcwidth(character) : 1;

	*ret_width = columns < 0 ? 1 : (size_t)columns;
	return size < 1 ? 1 : (size_t)size;
}

size_t text_plain_length(const char *text)
{
	const char *end = text;

	while (*end >= ' ' && *end <= '~')
		end++;
	return (size_t)(end - text);
}

size_t text_width(const char *text)
{
	size_t total = text_plain_length(text);

	text += total;
	for (size_t width; *text; total += width)
		text += text_step(text, &width);
	return total;
}

void print_text(FILE *out, const char *text)
{
	char escaped[TEXT_ESCAPED_SIZE(PRINTED_TEXT_MAX)];
	size_t plain = text ? text_plain_length(text) : 0;

	if (plain)
		fwrite_unlocked(text, 1, plain, out);
	if (text && text[plain])
		fputs(text_escape(escaped, sizeof(escaped), text + plain), out);
}

/* A dump is mostly these, and printf() takes five times as long. */
void print_integer(FILE *out, int64_t integer)
{
	char digits[20], *first = digits + sizeof(digits);
	uint64_t rest = integer < 0 ? -(uint64_t)integer : (uint64_t)integer;

	do
		*--first = (char)('0' + rest % 10);
	while (rest /= 10);
	if (integer < 0)
		*--first = '-';
	fwrite_unlocked(first, 1, (size_t)(digits + sizeof(digits) - first), out);
}

void print_lines(FILE *out, const char *text)
{
	for (size_t left = strlen(text), size; left; text += size, left -= size) {
		char character[8] = "";

		size = greatest(1, text_character(text, left));
		memcpy(character, text, size);
		if (*text == '\n' || *text == '\\')
			fputc(*text, out);
		else
			print_text(out, character);
	}
}

void print_styled(FILE *out, enum style style, const char *text)
{
	static const char *const codes[] = {
		[STYLE_BOLD] = "1", [STYLE_DIM] = "2", [STYLE_GOOD] = "32", [STYLE_WARNING] = "33", [STYLE_BAD] = "31",
	};

	if (style != STYLE_PLAIN && out == marked_stream)
		fprintf(out, "%c%c%s%c%c", STYLE_MARK, STYLE_CODE + style, text, STYLE_MARK, STYLE_CODE + STYLE_PLAIN);
	else if (style != STYLE_PLAIN && terminal_colours(out))
		fprintf(out, "\033[%sm%s\033[0m", codes[style], text);
	else
		fputs_unlocked(text, out);
}

FILE *marked_text_open(struct marked_text *marked)
{
	marked_stream = marked->out = must(open_memstream(&marked->text, &marked->size));
	return marked->out;
}

char *marked_text_close(struct marked_text *marked)
{
	marked_stream = nullptr;
	return must(fclose(marked->out) == 0 ? marked->text : nullptr);
}
