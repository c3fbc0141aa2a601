#include "client/statctl/terminal.h"

#include <langinfo.h>
#include <locale.h>
#include <string.h>
#include <wchar.h>

#include "proto/text.h"

static bool draws, colours[STDERR_FILENO + 1];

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

static bool has_colours(FILE *out)
{
	return (out == stdout && colours[STDOUT_FILENO]) || (out == stderr && colours[STDERR_FILENO]);
}

size_t text_width(const char *text)
{
	size_t width = 0;

	while (*text) {
		wchar_t character;
		int length = *text & 0x80 ? mbtowc(&character, text, MB_CUR_MAX) : 1;
		int columns = length > 1 ? wcwidth(character) : 1;

		width += columns < 0 ? 1 : (size_t)columns;
		text += length < 1 ? 1 : length;
	}
	return width;
}

void print_text(FILE *out, const char *text)
{
	char escaped[TEXT_ESCAPED_SIZE(PRINTED_TEXT_MAX)];

	if (text)
		fputs(text_escape(escaped, sizeof(escaped), text), out);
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

	if (style != STYLE_PLAIN && has_colours(out))
		fprintf(out, "\033[%sm%s\033[0m", codes[style], text);
	else
		fputs(text, out);
}
