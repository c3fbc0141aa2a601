/* A scrape: all that a filter selects as Prometheus text, written a slice at a time. */
#pragma once

#include "daemon/manager.h"
#include "daemon/output/prometheus_plan.h"
#include "daemon/output/prometheus_text.h"

#define SCRAPE_PIECE (64 * KIB)

struct scrape {
	struct manager *manager;
	struct filter filter;
	struct page page; /* the caller takes the text away as it comes */

	unsigned stage, table_row; /* which stage, and which of its fixed families */
	bool begun;                /* that family */
	struct cursor cursor;
	uint64_t process;        /* the id that the family has come to, */
	const struct user *user; /* or the user that it takes next */

	struct plan plan;
	struct buffer resources; /* their names, */
	size_t resource;         /* and where the one in hand starts */
	bool failed;             /* for lack of memory, where that cannot be returned */

	/* The name in hand. */
	char name[NAME_BYTES_MAX + 1];
	enum kind kind;
	struct family family;
	bool admitted;
	size_t repeats;
	const char *app; /* of the row before, whose labels start as the next row's if that has the same, */
	size_t common;   /* for so many bytes */
};

/* A scrape starts zeroed, but for its manager and its filter. The caller has caught up with the input, and commits
 * before it sends any text. This goes on until the deadline, or until the text holds a piece. It returns 1, 0 when the
 * text is complete, or -ENOMEM. */
int scrape_advance(struct scrape *scrape, uint64_t deadline);
/* The memory that it holds. */
size_t scrape_weight(const struct scrape *scrape);
void scrape_free(struct scrape *scrape);

/* The stages, in their order. Each takes a short step, and returns as scrape_advance() does. */

/* prometheus_series.c */
int scrape_plan(struct scrape *scrape);
int scrape_series(struct scrape *scrape);
int scrape_shared(struct scrape *scrape);
int scrape_resources(struct scrape *scrape);

/* prometheus_process.c */
int scrape_processes(struct scrape *scrape);

/* prometheus_health.c */
int scrape_users(struct scrape *scrape);
int scrape_daemon(struct scrape *scrape);

/* For stages: moves on to the next row of the table, from its beginning. */
void scrape_next_row(struct scrape *scrape);
/* Begins one of statd's own families, unless it has begun. False if the filter leaves it out. */
bool scrape_begin(struct scrape *scrape, struct metric metric);
