#include "daemon/output/json.h"

static void write_counter(struct writer *writer, const struct row *row, uint64_t period)
{
	double rate = (double)row->last.counter / ((double)period / SECOND);

	write_count(writer, "total", row->shown.counter);
	write_count(writer, "increase", row->last.counter);
	/* Six decimals are more than the clock can vouch for, and digits are much faster than printf(). */
	if (rate >= 1e12) {
		write_real(writer, "rate", rate);
		return;
	}

	uint64_t millionths = (uint64_t)(rate * 1e6 + 0.5), rest = millionths % 1000000, unit = 100000;

	write_count(writer, "rate", millionths / 1000000);
	buffer_put_byte(writer->out, '.');
	do {
		buffer_put_byte(writer->out, (char)('0' + rest / unit));
		rest %= unit;
		unit /= 10;
	} while (rest);
}

/* Most gauges have one part, and the digits of a double are slow to find. */
static void write_gauge(struct writer *writer, const struct row *row)
{
	struct buffer *out = writer->out;
	char text[REAL_TEXT_SIZE];
	size_t start;

	write_key(writer, "value");
	start = out->size;
	write_real(&(struct writer){ .out = out }, nullptr, row->shown.gauge);
	if (row->parts > 1 || out->failed) {
		write_real(writer, "min", row->min);
		write_real(writer, "max", row->max);
		return;
	}

	size_t size = out->size - start;

	memcpy(text, out->bytes + start, size);
	write_raw(writer, "min", text, size);
	write_raw(writer, "max", text, size);
}

static void write_timer(struct writer *writer, const struct timer_cell *timer)
{
	struct timer_summary summary = timer_summarize(timer);

	write_count(writer, "count", summary.count);
	write_count(writer, "sum_ns", summary.sum);
	write_count_if(writer, "min_ns", summary.count, summary.min);
	write_count_if(writer, "max_ns", summary.count, summary.max);
	write_count_if(writer, "second_max_ns", summary.count > 1, summary.second_max);
	write_count_if(writer, "p50_ns", summary.count, summary.p50);
	write_count_if(writer, "p90_ns", summary.count, summary.p90);
	write_count_if(writer, "p99_ns", summary.count, summary.p99);
}

static void write_resource(struct writer *writer, const struct row *row)
{
	struct resource_counts counts = row->shown.resource ? row->shown.resource->counts : (struct resource_counts){};

	write_count(writer, "acquire_attempts", counts.acquire_attempts);
	write_count(writer, "acquired", counts.acquired[PAIR_COUNT]);
	write_count(writer, "acquired_bytes", counts.acquired[PAIR_SUM]);
	write_count(writer, "release_attempts", counts.release_attempts);
	write_count(writer, "released", counts.released[PAIR_COUNT]);
	write_count(writer, "released_bytes", counts.released[PAIR_SUM]);
	write_integer(writer, "live", row->live.count);
	write_integer(writer, "live_bytes", row->live.bytes);
	write_flag(writer, "unpaired", row->unpaired);
}

void write_row(struct writer *writer, const struct row *row, enum grouping by, uint64_t period)
{
	const char *brackets = writer->keyless ? "[]" : "{}";

	write_open(writer, nullptr, brackets[0]);
	write_text(writer, "kind", kind_name(row->kind));
	write_text(writer, "name", row->key.bytes);
	write_labels(writer, row->key);
	write_text(writer, "app", row->app);
	write_text(writer, "user", row->user ? row->user->name : nullptr);
	if (by == BY_PROCESS) {
		write_count_if(writer, "pid", row->process, (uint64_t)row->pid);
		write_count_if(writer, "process", row->process, row->process);
	}
	if (row->kind == KIND_COUNTER) {
		write_counter(writer, row, period);
	} else if (row->kind == KIND_GAUGE) {
		write_gauge(writer, row);
	} else if (row->kind == KIND_TIMER) {
		write_timer(writer, row->shown.timer);
		write_open(writer, "period", brackets[0]);
		write_timer(writer, row->last.timer);
		write_close(writer, brackets[1]);
	} else {
		write_resource(writer, row);
	}
	write_close(writer, brackets[1]);
}

void write_finding(struct writer *writer, const struct finding *finding)
{
	const char *details = finding->texts[FINDING_DETAILS];

	write_open(writer, nullptr, '{');
	write_count(writer, "id", finding->entry.id);
	write_count(writer, "revision", finding->revision);
	write_text(writer, "kind", finding->texts[FINDING_KIND]);
	write_count(writer, "at", finding->at);
	write_count_if(writer, "resolved_at", finding->resolved_at, finding->resolved_at);
	write_count_if(writer, "pid", finding->process, (uint64_t)finding->pid);
	write_count_if(writer, "process", finding->process, finding->process);
	write_text(writer, "app", finding->texts[FINDING_APP]);
	write_text(writer, "user", finding->entry.user->name);
	write_text(writer, "name", finding->texts[FINDING_NAME]);
	write_text(writer, "op", finding->texts[FINDING_OP]);
	write_text(writer, "message", finding->texts[FINDING_MESSAGE]);
	if (details && strlen(details) > 2)
		write_raw(writer, nullptr, details + 1, strlen(details) - 2);
	write_close(writer, '}');
}
