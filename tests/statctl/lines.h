/* What the tests of statctl share. */
#pragma once

#include "tests/support/worker.h"

/* What a line of sh prints. It must succeed, with nothing on stderr. */
PRINTF(1) char *output(const char *template, ...);
/* Makes each run of blanks one, for what does not depend on alignment. */
char *squeezed(char *text);
#define words(...) squeezed(output(__VA_ARGS__))
size_t occurrences(const char *text, const char *part);

/* In a pattern, a blank stands for a run of blanks and "..." for any text. */
#define PATTERNS(...) ((const char *const[]){ __VA_ARGS__, nullptr })
/* NULL if the text has them all. */
const char *first_missing(const char *text, const char *const *patterns);

/* Starts a line of sh that ends with the test, and gives its pid. */
pid_t background(const char *line);

#define TMUX "tmux -u -S tmux.sock -f /dev/null "

/* A tmux of the test's own, with one window that runs the line. */
void pane_start(unsigned columns, unsigned lines, const char *line);
char *pane_text(void);
/* Keys as tmux names them. */
void pane_keys(const char *keys);
/* Wait for one screen with all the patterns, or without the one, and return it as it is. It may be half painted, since
 * curses sends a frame in many writes: all that must hold of a frame belongs in the wait. */
#define pane_await(...) pane_await_all(PATTERNS(__VA_ARGS__))
char *pane_await_all(const char *const *patterns);
char *pane_await_gone(const char *pattern);
