/* Scrapes of a real daemon, over HTTP on loopback. */
#pragma once

#include <sys/socket.h>

#include "tests/support/daemon.h"

#define ANY_PORT "--metrics 127.0.0.1:0"
#define GET_METRICS "GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n"

/* The port that the latest daemon has named in statd.log. */
unsigned metrics_port(void);

/* Connects, and sends the text as far as the server takes it. Its small buffer soon holds a long reply back. */
int http_open(unsigned port, const char *request);
/* All that comes until the server closes the connection, which is then closed here too. */
char *http_rest(int fd);
/* The body of a reply, which must be a whole one with status 200. */
char *http_body(char *reply);

/* Fails on a duplicate series, a split family, a sample outside its family or a malformed line. Returns the text. */
const char *check_scrape(const char *text);
/* A checked scrape. */
const char *scrape(unsigned port);
/* How many lines start like this, and the sum of their values. */
size_t count_samples(const char *text, const char *start);
double sum_samples(const char *text, const char *start);

/* Pushes a counter, a gauge, a timer and a resource for each of many names and labels that collide, or that Prometheus
 * would not take. Each has the value or count 1. Returns how many there are of each kind. */
size_t push_hostile_series(void);
/* Pushes 1 to this many counters, each named by its number between the two texts. */
void push_counters(const char *before, unsigned count, const char *after);
