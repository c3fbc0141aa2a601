/* What the tests of statctl share. */
#pragma once

#include "tests/support/worker.h"

/* What a line of sh prints. It must succeed, with nothing on stderr. */
PRINTF(1) char *output(const char *template, ...);
/* Makes each run of blanks one, for what does not depend on alignment. */
char *squeezed(char *text);
#define words(...) squeezed(output(__VA_ARGS__))
size_t occurrences(const char *text, const char *part);

/* Starts a line of sh that ends with the test, and gives its pid. */
pid_t background(const char *line);

#define TMUX "tmux -u -S tmux.sock -f /dev/null "

/* A tmux of the test's own, with one window that runs the line. */
void pane_start(unsigned columns, unsigned lines, const char *line);
char *pane_text(void);
/* Keys as tmux names them. */
void pane_keys(const char *keys);
/* Wait for the text to show, or to go, with runs of blanks taken as one. They return the screen as it is. */
char *pane_await(const char *text);
char *pane_await_gone(const char *text);
