#include "daemon/output/prometheus_text.h"

#include <math.h>

#include "daemon/output/writer.h"

/* JSON's numbers are Prometheus's too. */
#define NUMBER_IN(buffer) (&(struct writer){ .out = (buffer) })

void page_begin(struct page *page, struct metric metric)
{
	page->metric = metric;
	page->name_size = strlen(metric.name);
	page->announced = false;
}

void page_free(struct page *page)
{
	buffer_free(&page->text);
	buffer_free(&page->labels);
}

void page_label_owner(struct page *page, const char *app, const struct user *user)
{
	page->labels.size = 0;
	put_label(&page->labels, "app", app);
	put_label(&page->labels, "user", user ? user->name : nullptr);
}

static inline void put_comment(struct page *page, const char *start, const char *text)
{
	buffer_put_text(&page->text, start);
	buffer_put(&page->text, page->metric.name, page->name_size);
	buffer_put_byte(&page->text, ' ');
	buffer_put_text(&page->text, text);
	buffer_put_byte(&page->text, '\n');
}

static void put_series(struct page *page, const char *suffix)
{
	struct buffer *out = &page->text;

	if (!page->announced) {
		put_comment(page, "# HELP ", page->metric.help);
		put_comment(page, "# TYPE ", page->metric.type);
		page->announced = true;
	}
	buffer_put(out, page->metric.name, page->name_size);
	if (*suffix)
		buffer_put_text(out, suffix);
	if (page->labels.size) {
		buffer_put_byte(out, '{');
		buffer_put(out, page->labels.bytes, page->labels.size - 1);
		buffer_put_byte(out, '}');
	}
	buffer_put_byte(out, ' ');
}

/* Exact, which a double would not be. */
static void put_seconds(struct buffer *out, uint64_t ns)
{
	char fraction[] = ".000000000";
	size_t size = sizeof(fraction) - 1;

	write_count(NUMBER_IN(out), nullptr, ns / SECOND);
	for (uint64_t rest = ns % SECOND, place = size; rest; rest /= 10)
		fraction[--place] = (char)('0' + rest % 10);
	while (fraction[size - 1] == '0')
		size--;
	buffer_put(out, fraction, size > 1 ? size : 0);
}

void sample_count(struct page *page, const char *suffix, uint64_t count)
{
	put_series(page, suffix);
	write_count(NUMBER_IN(&page->text), nullptr, count);
	buffer_put_byte(&page->text, '\n');
}

void sample_seconds(struct page *page, const char *suffix, uint64_t ns)
{
	put_series(page, suffix);
	put_seconds(&page->text, ns);
	buffer_put_byte(&page->text, '\n');
}

void sample_integer(struct page *page, int64_t integer)
{
	put_series(page, "");
	write_integer(NUMBER_IN(&page->text), nullptr, integer);
	buffer_put_byte(&page->text, '\n');
}

void sample_real(struct page *page, double real)
{
	put_series(page, "");
	if (isfinite(real))
		write_real(NUMBER_IN(&page->text), nullptr, real);
	else
		buffer_put_text(&page->text, isnan(real) ? "NaN" : real > 0 ? "+Inf" : "-Inf");
	buffer_put_byte(&page->text, '\n');
}

void sample_bucket(struct page *page, uint64_t ns, uint64_t count)
{
	size_t before = page->labels.size;

	buffer_put_text(&page->labels, "le=\"");
	if (ns == UINT64_MAX)
		buffer_put_text(&page->labels, "+Inf");
	else
		put_seconds(&page->labels, ns);
	buffer_put_text(&page->labels, "\",");
	sample_count(page, "_bucket", count);
	page->labels.size = before;
}
