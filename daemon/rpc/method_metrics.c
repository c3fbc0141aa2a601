/* metrics: a scrape, as a list of strings. */
#include "daemon/input/sampler.h"
#include "daemon/output/prometheus.h"
#include "daemon/rpc/methods.h"
#include "daemon/rpc/params.h"
#include "daemon/rpc/peer.h"

struct metrics {
	struct scrape scrape;
	struct catch_up catch_up;
	struct writer *writer;
};

static void metrics_drop(void *job)
{
	scrape_free(&((struct metrics *)job)->scrape);
}

static int metrics_start(struct call *call)
{
	const char *match = nullptr, *app = nullptr;
	json_t *user = nullptr;
	const struct param params[] = {
		{ "match", PARAM_TEXT, OPTIONAL, &match },
		{ "app", PARAM_NAME, OPTIONAL, &app },
		{ "user", PARAM_ANY, OPTIONAL, &user },
	};
	int r = PARAMS(call, params);

	if (r == 0)
		r = call_start_job(call, sizeof(struct metrics));
	if (r < 0)
		return r;

	struct metrics *metrics = call->job;

	call->drop_job = metrics_drop;
	metrics->scrape.manager = call->manager;
	return param_filter(call, match, app, user, &metrics->scrape.filter);
}

static void write_piece(struct metrics *metrics)
{
	struct buffer *text = &metrics->scrape.page.text;

	if (!text->size)
		return;
	buffer_put_byte(text, '\0');
	metrics->writer->out->failed |= text->failed;
	write_text(metrics->writer, nullptr, text->failed ? "" : text->bytes);
	text->size = 0;
}

int method_metrics(struct call *call, uint64_t deadline)
{
	int r = call->job ? 0 : metrics_start(call);
	struct metrics *metrics = call->job;

	if (r < 0 || !call->id || call->peer->deaf)
		return r;
	if (!metrics->writer) {
		if (!sampler_caught_up(call->manager->sampler, &metrics->catch_up, &metrics->scrape.filter, true))
			return PROGRESS_WAIT;
		metrics->writer = call_result(call);
		write_open(metrics->writer, nullptr, '{');
		write_open(metrics->writer, "text", '[');
	}
	r = scrape_advance(&metrics->scrape, deadline);
	call->peer->exchange.job_size = sizeof(*metrics) + scrape_weight(&metrics->scrape);
	if (r < 0)
		return r;
	write_piece(metrics);
	if (r > 0)
		return PROGRESS_MORE;
	write_close(metrics->writer, ']');
	write_close(metrics->writer, '}');
	return 0;
}
