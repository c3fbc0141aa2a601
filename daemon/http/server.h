/* /metrics, on libevent's HTTP server. That has no cap on connections and no deadline of its own, so each connection
 * has a visit here. A connection carries one request. */
#pragma once

#include <event2/http.h>

#include "daemon/input/sampler.h"
#include "daemon/output/prometheus.h"

#define HTTP_HEADERS_MAX (16 * KIB)

/* Starts zeroed, and does nothing until it listens. */
struct server {
	struct manager *manager;
	struct evhttp *http;
	struct visit *asking, *answered; /* each with the one that has longest made no progress first */
};

struct visit {
	struct server *server;
	struct visit **list, *next, *prev;
	uint64_t since; /* its last progress */
	bool accepted;
	struct bufferevent *stream;
	struct evhttp_connection *connection; /* NULL until evhttp has made it, and once that has freed it */
	struct event *timer;                  /* runs while it is the client's turn */
	struct task task;

	struct evhttp_request *request; /* until its reply is complete */
	struct catch_up catch_up;
	struct scrape *scrape;
	bool replying;
};

/* Both log why they fail. The first takes a socket that listens already. */
int server_adopt(struct server *server, struct manager *manager, int fd);
int server_listen(struct server *server, struct manager *manager, const char *host, const char *port);
void server_close(struct server *server);

/* visit.c */

/* For a connection that is being accepted. NULL without memory. */
struct visit *visit_new(struct server *server);
void visit_free(struct visit *visit);
/* Answers the request with a scrape. */
void visit_answer(struct server *server, struct evhttp_request *request);
