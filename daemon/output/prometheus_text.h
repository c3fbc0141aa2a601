/* Writes the lines of Prometheus's text format. A family's header comes with its first sample, so none is empty. */
#pragma once

#include "daemon/model/user.h"
#include "daemon/output/prometheus_name.h"

struct metric {
	const char *name, *type, *help;
};

struct page {
	struct buffer text;
	struct metric metric;
	size_t name_size;
	bool announced;
	struct buffer labels; /* of the next sample, each with a comma after it */
};

/* The metric's texts must last until the next one begins. */
void page_begin(struct page *page, struct metric metric);
void page_free(struct page *page);

/* Starts the labels anew. `app` and `user` may be NULL. */
void page_label_owner(struct page *page, const char *app, const struct user *user);

/* Each writes one sample, and leaves the labels as they are. `suffix` follows the family's name. */
void sample_count(struct page *page, const char *suffix, uint64_t count);
void sample_seconds(struct page *page, const char *suffix, uint64_t ns);
void sample_integer(struct page *page, int64_t integer);
void sample_real(struct page *page, double real);
/* The count of a histogram's observations up to `ns`, or of all if that is UINT64_MAX. */
void sample_bucket(struct page *page, uint64_t ns, uint64_t count);
