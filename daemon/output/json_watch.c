#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "daemon/output/json.h"

void write_verdicts(struct writer *writer, const char *key, unsigned verdicts)
{
	write_open(writer, key, '[');
	if (verdicts & VERDICT_STOMP)
		write_text(writer, nullptr, "stomp");
	if (verdicts & VERDICT_SUSPECT)
		write_text(writer, nullptr, "suspect");
	if (verdicts & VERDICT_NONFINITE)
		write_text(writer, nullptr, "nonfinite");
	write_close(writer, ']');
}

static void write_statistic(struct writer *writer, const char *key, double value)
{
	if (isnan(value))
		write_null(writer, key);
	else
		write_real(writer, key, value);
}

void write_sample(struct writer *writer, const char *key, const struct named_sample *named)
{
	const struct tensor_sample *sample = &named->sample;
	char hash[24];

	snprintf(hash, sizeof(hash), "%016" PRIx64, sample->hash);
	write_open(writer, key, '{');
	write_count(writer, "at", sample->at);
	write_text(writer, "op", named->op[0] ? named->op : nullptr);
	write_text(writer, "phase", sample->phase < PHASES ? phase_names[sample->phase] : nullptr);
	write_flag(writer, "output", sample->flags & SAMPLE_OUTPUT);
	write_count_if(writer, "step", sample->flags & SAMPLE_STEPPED, sample->step);
	write_text(writer, "hash", sample->flags & SAMPLE_HASHED ? hash : nullptr);
	write_count(writer, "nan", sample->nan);
	write_count(writer, "pos_inf", sample->pos_inf);
	write_count(writer, "neg_inf", sample->neg_inf);
	write_count_if(writer, "first_bad", sample->first_bad >= 0, (uint64_t)sample->first_bad);
	write_statistic(writer, "min", sample->min);
	write_statistic(writer, "max", sample->max);
	write_statistic(writer, "mean", sample->mean);
	write_statistic(writer, "norm", sample->norm);
	write_verdicts(writer, "verdicts", sample->verdicts);
	write_close(writer, '}');
}

static const char *watch_state(const struct watch_view *watch)
{
	if (watch->unreadable)
		return "unreadable";
	if (watch->suspect)
		return "suspect";
	if (!watch->sampled)
		return "registered";
	return watch->last.sample.flags & SAMPLE_NONFINITE ? "nonfinite" : "ok";
}

void write_watch(struct writer *writer, const struct watch_view *watch)
{
	const struct watch_tensor *tensor = &watch->tensor;
	char address[24];

	snprintf(address, sizeof(address), "0x%" PRIx64, tensor->address);
	write_open(writer, nullptr, '{');
	write_count_if(writer, "pid", watch->process, watch->process ? (uint64_t)watch->process->pid : 0);
	write_count_if(writer, "process", watch->process, watch->process ? watch->process->entry.id : 0);
	write_flag(writer, "ended", watch->process && watch->process->state != PROCESS_RUNNING);
	write_text(writer, "app", watch->app->name);
	write_text(writer, "user", watch->app->user->name);
	write_text(writer, "name", watch->name);
	write_text(writer, "address", tensor->has_address ? address : nullptr);
	write_count(writer, "size", tensor->size);
	write_text(writer, "dtype", tensor->dtype);
	write_flag(writer, "frozen", tensor->frozen);
	write_flag(writer, "allow_inf", tensor->allow_inf);
	write_flag(writer, "ordered", watch->ordered);
	write_text(writer, "state", watch_state(watch));
	write_count(writer, "checks", watch->checks);
	if (watch->sampled)
		write_sample(writer, "last", &watch->last);
	else
		write_null(writer, "last");
	write_close(writer, '}');
}

void write_samples(struct writer *writer, const struct watch_history *history)
{
	write_open(writer, nullptr, '{');
	write_open(writer, "samples", '[');
	for (uint64_t i = history ? count_subtract(history->count, WATCH_SAMPLES_KEPT) : 0;
	     history && i < history->count; i++)
		write_sample(writer, nullptr, &history->samples[i % WATCH_SAMPLES_KEPT]);
	write_close(writer, ']');
	write_close(writer, '}');
}
