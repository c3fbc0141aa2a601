#include "client/statctl/top/screen.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <limits.h>
#include <poll.h>
#include <wctype.h>

#include "client/statctl/field.h"
#include "client/statctl/terminal.h"

#define ESCAPE 27
#define ESCAPE_DELAY_MS 25
#define TICK_MS 500
#define SLOW_REPLY (3 * SECOND)
#define SIDE_STEP 20
#define CONTROL(letter) ((letter) & 0x1f)
#define SPECIAL(key) (-(key)) /* keeps curses' codes apart from characters */

struct screen {
	struct feed *feed;
	struct outlook outlook;
	struct snapshot snapshot;
	json_t *processes; /* as listed */
	struct frame frame;
	size_t report_line, report_column;
	attr_t styles[STYLES];
	bool done;
};

bool screen_possible(void)
{
	const char *term = getenv("TERM");

	return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) && term && *term && strcmp(term, "dumb") != 0;
}

static void choose_styles(attr_t styles[STYLES])
{
	static const short colours[STYLES] = { [STYLE_GOOD] = COLOR_GREEN,
		                               [STYLE_WARNING] = COLOR_YELLOW,
		                               [STYLE_BAD] = COLOR_RED };

	styles[STYLE_BOLD] = styles[STYLE_BAD] = A_BOLD;
	styles[STYLE_DIM] = A_DIM;
	if (!terminal_colours(stdout) || !has_colors() || start_color() == ERR || use_default_colors() == ERR)
		return;
	for (int style = STYLE_GOOD; style <= STYLE_BAD; style++) {
		init_pair((short)style, colours[style], -1);
		styles[style] |= COLOR_PAIR(style);
	}
}

/* Paints what shows of one line of marked text, after `skipped` columns. Returns the next line. */
static const char *paint_line(const struct screen *screen, int y, const char *text, size_t skipped, attr_t base)
{
	const char *end = strchrnul(text, '\n');

	attrset(base);
	mvhline(y, 0, ' ' | base, COLS);
	for (size_t column = 0, width, size; text < end; text += size, column += width) {
		if (*text == STYLE_MARK) {
			attrset(base | screen->styles[text[1] - STYLE_CODE]);
			size = 2;
			width = 0;
			continue;
		}
		size = text_step(text, &width);
		if (column >= skipped && column + greatest(width, 1) <= skipped + (size_t)COLS)
			mvaddnstr(y, (int)(column - skipped), text, (int)size);
	}
	return *end ? end + 1 : end;
}

static void paint_overview(struct screen *screen)
{
	struct outlook *outlook = &screen->outlook;
	struct marked_text marked;

	frame_print(marked_text_open(&marked), &screen->frame, outlook, &screen->snapshot, screen->processes);

	AUTO(drop_memory) char *frame = marked_text_close(&marked);
	int cursor_y =
		json_array_size(screen->processes) ? FRAME_FIRST_ROW + (int)(outlook->cursor - outlook->first) : -1;
	const char *text = frame;

	for (int y = 0; y < LINES - 1 && *text; y++)
		text = paint_line(screen, y, text, 0, y == cursor_y ? A_REVERSE : A_NORMAL);
}

static void paint_report(struct screen *screen)
{
	if (screen->snapshot.reported != screen->outlook.wishes.process)
		return;

	const char *text = json_string_value(screen->snapshot.report);
	size_t lines = 0;

	for (const char *at = text; (at = strchr(at, '\n')); at++)
		lines++;
	screen->report_line = least(screen->report_line, lines - least(lines, screen->frame.lines));
	for (size_t line = 0; line < screen->report_line; line++)
		text = strchr(text, '\n') + 1;
	for (int y = 0; y < LINES - 1 && *text; y++)
		text = paint_line(screen, y, text, screen->report_column, A_NORMAL);
}

static void print_footer(FILE *out, const struct screen *screen)
{
	const struct snapshot *snapshot = &screen->snapshot;
	bool slow = snapshot->waiting_since && clock_ns(CLOCK_MONOTONIC) - snapshot->waiting_since > SLOW_REPLY;

	if (screen->outlook.typing) {
		fputs("Filter: ", out);
		print_text(out, screen->outlook.wishes.filter);
		fputc('_', out);
	} else if (*snapshot->trouble || slow) {
		print_styled(out, STYLE_BAD, "Waiting for the daemon");
		fprintf(out, ": %s", *snapshot->trouble ? snapshot->trouble : "it is slow to answer");
	} else {
		print_styled(out, STYLE_DIM,
		             screen->outlook.wishes.process
		                     ? "arrows scroll   Esc back"
		                     : "arrows select   Enter report   s sort   r reverse   / filter   q quit");
	}
}

static void paint(struct screen *screen)
{
	struct marked_text marked;

	screen->frame.columns = (size_t)COLS;
	screen->frame.lines = greatest((size_t)LINES, 2) - 1;
	erase();
	if (screen->outlook.wishes.process)
		paint_report(screen);
	else if (screen->snapshot.processes)
		paint_overview(screen);
	print_footer(marked_text_open(&marked), screen);

	AUTO(drop_memory) char *footer = marked_text_close(&marked);

	paint_line(screen, LINES - 1, footer, 0, A_NORMAL);
	refresh();
}

/* The cursor stays with its process while that is listed, and else in its place. */
static void list_processes(struct screen *screen)
{
	struct outlook *outlook = &screen->outlook;
	json_t *process;
	size_t i;

	json_decref(screen->processes);
	screen->processes = outlook_processes(outlook, &screen->snapshot);
	screen->frame.measured = nullptr;
	outlook->cursor = least(outlook->cursor, greatest(json_array_size(screen->processes), 1) - 1);
	json_array_foreach(screen->processes, i, process)
		if (field_integer(process, "id") == outlook->selected)
			outlook->cursor = i;
}

static void list_from_the_top(struct screen *screen)
{
	screen->outlook.selected = 0;
	screen->outlook.cursor = 0;
	list_processes(screen);
}

static json_int_t process_at_cursor(const struct screen *screen)
{
	return field_integer(json_array_get(screen->processes, screen->outlook.cursor), "id");
}

/* Returns false for a key that does not scroll. */
static bool scroll_by(int key, size_t page, size_t last, size_t *position)
{
	if (key == SPECIAL(KEY_UP) || key == 'k')
		*position -= least(*position, 1);
	else if (key == SPECIAL(KEY_DOWN) || key == 'j')
		*position += 1;
	else if (key == SPECIAL(KEY_PPAGE))
		*position -= least(*position, page);
	else if (key == SPECIAL(KEY_NPAGE) || key == ' ')
		*position += page;
	else if (key == SPECIAL(KEY_HOME) || key == 'g')
		*position = 0;
	else if (key == SPECIAL(KEY_END) || key == 'G')
		*position = last;
	else
		return false;
	*position = least(*position, last);
	return true;
}

static bool is_enter(int key)
{
	return key == '\n' || key == '\r' || key == SPECIAL(KEY_ENTER);
}

static bool is_backspace(int key)
{
	return key == SPECIAL(KEY_BACKSPACE) || key == CONTROL('H') || key == '\177';
}

static void type_key(struct screen *screen, int key)
{
	char *filter = screen->outlook.wishes.filter;
	size_t length = strlen(filter);

	if (key == ESCAPE || key == CONTROL('U')) {
		length = 0;
	} else if (is_backspace(key)) {
		while (length && (filter[--length] & 0xc0) == 0x80)
			continue;
	} else if (key > 0 && iswprint((wint_t)key) && length + MB_LEN_MAX < FILTER_SIZE) {
		length += wcrtomb(filter + length, key, &(mbstate_t){});
	}
	filter[length] = '\0';
	screen->outlook.typing = key != ESCAPE && !is_enter(key);
	list_from_the_top(screen);
}

static void report_key(struct screen *screen, int key)
{
	if (key == ESCAPE || key == 'q' || is_enter(key) || is_backspace(key))
		screen->outlook.wishes.process = 0;
	else if (key == SPECIAL(KEY_LEFT) || key == 'h')
		screen->report_column -= least(screen->report_column, SIDE_STEP);
	else if (key == SPECIAL(KEY_RIGHT) || key == 'l')
		screen->report_column += SIDE_STEP;
	else
		scroll_by(key, screen->frame.lines, INT_MAX, &screen->report_line);
}

static void overview_key(struct screen *screen, int key)
{
	struct outlook *outlook = &screen->outlook;

	if (scroll_by(key, screen->frame.page, greatest(json_array_size(screen->processes), 1) - 1, &outlook->cursor)) {
		outlook->selected = process_at_cursor(screen);
	} else if (is_enter(key)) {
		outlook->selected = outlook->wishes.process = process_at_cursor(screen);
		screen->report_line = screen->report_column = 0;
	} else if (key == 's') {
		outlook->sort = (outlook->sort + 1) % SORTS;
		list_from_the_top(screen);
	} else if (key == 'r') {
		outlook->reversed = !outlook->reversed;
		list_from_the_top(screen);
	} else if (key == '/' || key == ESCAPE) {
		type_key(screen, ESCAPE);
		outlook->typing = key == '/';
	} else {
		screen->done = key == 'q';
	}
}

static void take_keys(struct screen *screen)
{
	wint_t code;

	for (int kind; !screen->done && (kind = get_wch(&code)) != ERR;) {
		int key = kind == KEY_CODE_YES ? SPECIAL((int)code) : (int)code;

		if (key == CONTROL('L') || key == SPECIAL(KEY_RESIZE))
			clearok(curscr, true);
		else if (screen->outlook.typing)
			type_key(screen, key);
		else if (screen->outlook.wishes.process)
			report_key(screen, key);
		else
			overview_key(screen, key);
	}
	feed_wish(screen->feed, &screen->outlook.wishes);
}

static void follow(struct screen *screen, int news_fd)
{
	struct pollfd sources[] = { { .fd = STDIN_FILENO, .events = POLLIN }, { .fd = news_fd, .events = POLLIN } };

	while (!screen->done && !(sources[0].revents & (POLLHUP | POLLERR | POLLNVAL))) {
		if (feed_take(screen->feed, &screen->snapshot))
			list_processes(screen);
		paint(screen);
		poll(sources, LENGTH(sources), TICK_MS);
		take_keys(screen);
	}
}

int screen_run(struct feed *feed, const struct outlook *outlook)
{
	struct screen screen = { .feed = feed, .outlook = *outlook };
	int news_fd;

	if (feed_start(feed, &news_fd) != EXIT_SUCCESS)
		return EXIT_FAILURE;

	SCREEN *terminal = newterm(nullptr, stdout, stdin);

	if (!terminal)
		return ctl_fail("unknown terminal '%s'; set TERM, or try 'statctl top | cat'", getenv("TERM"));
	cbreak();
	noecho();
	curs_set(0);
	keypad(stdscr, true);
	nodelay(stdscr, true);
	set_escdelay(ESCAPE_DELAY_MS);
	choose_styles(screen.styles);
	follow(&screen, news_fd);
	endwin();
	delscreen(terminal);
	snapshot_clear(&screen.snapshot);
	json_decref(screen.processes);
	return EXIT_SUCCESS;
}
