/* The watches of JSON clients: watch.add, watch.sample and watch.remove. */
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "daemon/model/watch.h"
#include "daemon/output/json.h"
#include "daemon/rpc/methods.h"
#include "daemon/rpc/params.h"
#include "daemon/rpc/peer.h"

static const uint8_t dtype_sizes[DTYPES] = { 1, 8, 4, 2, 2, 1, 1, 1, 1, 2, 2, 4, 4, 8, 8 };

static int read_hex(struct call *call, const char *name, const json_t *value, uint64_t *ret_number)
{
	const char *text = json_string_value(value);
	char *end;

	if (!text)
		return param_count(call, value, nullptr, name, ret_number);
	errno = 0;
	*ret_number = strtoumax(text, &end, 16);
	if (errno || end == text || *end || strchr(text, '-'))
		return call_fail(call, RPC_INVALID_PARAMS,
		                 "%s must be up to 16 hex digits, like \"0x7f00\"; not '%.40s'", name, text);
	return 0;
}

static int read_tensor(struct call *call, const char *dtype, const json_t *address, struct watch_tensor *tensor)
{
	int r = param_choice(call, "dtype", dtype, dtype_names, DTYPES);

	if (r < 0)
		return r;
	if (tensor->size % dtype_sizes[r])
		return call_fail(call, RPC_INVALID_PARAMS, "size must be a multiple of %d, the size of one %s",
		                 dtype_sizes[r], dtype_names[r]);
	snprintf(tensor->dtype, sizeof(tensor->dtype), "%s", dtype_names[r]);
	tensor->has_address = address;
	return address ? read_hex(call, "address", address, &tensor->address) : 0;
}

/* Either may be NULL. Takes `new`. */
static int replace_watch(struct call *call, struct watch *old, struct watch *new)
{
	if (old)
		watch_leave(old);

	int r = new ? watch_enter(new) : 0;

	if (r < 0)
		watch_free(new);
	else if ((r = call_commit(call)) < 0 && new)
		watch_leave(new);
	if (r < 0 && old)
		(void)watch_enter(old);
	return r;
}

int method_watch_add(struct call *call, uint64_t)
{
	const char *name = "", *dtype = "bytes", *app = nullptr;
	struct watch_tensor tensor = {};
	json_t *address = nullptr;
	const struct param params[] = {
		{ "name", PARAM_NAME, REQUIRED, &name },
		{ "size", PARAM_COUNT, REQUIRED, &tensor.size },
		{ "address", PARAM_ANY, OPTIONAL, &address },
		{ "dtype", PARAM_NAME, OPTIONAL, &dtype },
		{ "frozen", PARAM_FLAG, OPTIONAL, &tensor.frozen },
		{ "allow_inf", PARAM_FLAG, OPTIONAL, &tensor.allow_inf },
		{ "app", PARAM_NAME, OPTIONAL, &app },
	};
	struct watch *watch;
	int r = PARAMS(call, params);

	if (r == 0)
		r = read_tensor(call, dtype, address, &tensor);
	if (r == 0)
		r = watch_new(call->peer->user, call->process, call_app(call, app), name, &watch);
	if (r != 0)
		return r;
	watch->tensor = tensor;
	return replace_watch(call, watch_find(call->peer->user, call->process, name), watch);
}

int method_watch_remove(struct call *call, uint64_t)
{
	const char *name = "";
	const struct param params[] = { { "name", PARAM_NAME, REQUIRED, &name } };
	int r = PARAMS(call, params);
	struct watch *watch = r == 0 ? watch_find(call->peer->user, call->process, name) : nullptr;

	if (r < 0)
		return r;
	return watch ? replace_watch(call, watch, nullptr) : fail_no_watch(call, name);
}

static int read_statistics(struct call *call, json_t *const values[4], const json_t *first_bad,
                           struct tensor_sample *sample)
{
	static const char *const names[] = { "min", "max", "mean", "norm" };
	double *figures[] = { &sample->min, &sample->max, &sample->mean, &sample->norm };
	int r = 0;

	sample->first_bad = -1;
	if (first_bad && json_number_value(first_bad) != -1)
		r = param_count(call, first_bad, nullptr, "first_bad", (uint64_t *)&sample->first_bad);
	for (size_t i = 0; i < LENGTH(figures) && r == 0; i++) {
		*figures[i] = NAN;
		r = values[i] ? param_real(call, values[i], nullptr, names[i], figures[i]) : 0;
	}
	return r;
}

static int read_sample(struct call *call, const char **ret_name, struct named_sample *named)
{
	struct tensor_sample *sample = &named->sample;
	const char *op = "", *phase = nullptr;
	json_t *hash = nullptr, *first_bad = nullptr, *statistics[4] = {};
	uint64_t step = call->process && call->process->stepped ? call->process->step : UINT64_MAX;
	bool output = false;
	const struct param params[] = {
		{ "name", PARAM_NAME, REQUIRED, ret_name },
		{ "hash", PARAM_ANY, OPTIONAL, &hash },
		{ "op", PARAM_NAME, OPTIONAL, &op },
		{ "phase", PARAM_NAME, OPTIONAL, &phase },
		{ "output", PARAM_FLAG, OPTIONAL, &output },
		{ "step", PARAM_COUNT, OPTIONAL, &step },
		{ "nan", PARAM_COUNT, OPTIONAL, &sample->nan },
		{ "pos_inf", PARAM_COUNT, OPTIONAL, &sample->pos_inf },
		{ "neg_inf", PARAM_COUNT, OPTIONAL, &sample->neg_inf },
		{ "first_bad", PARAM_ANY, OPTIONAL, &first_bad },
		{ "min", PARAM_ANY, OPTIONAL, &statistics[0] },
		{ "max", PARAM_ANY, OPTIONAL, &statistics[1] },
		{ "mean", PARAM_ANY, OPTIONAL, &statistics[2] },
		{ "norm", PARAM_ANY, OPTIONAL, &statistics[3] },
	};
	int r = PARAMS(call, params);

	if (r == 0 && hash)
		r = read_hex(call, "hash", hash, &sample->hash);
	if (r == 0)
		r = read_statistics(call, statistics, first_bad, sample);
	if (r == 0)
		r = phase ? param_choice(call, "phase", phase, phase_names, PHASES) : *op ? PHASE_AFTER : PHASE_CHECK;
	if (r < 0)
		return r;
	sample->at = clock_ns(CLOCK_REALTIME);
	sample->phase = (uint32_t)r;
	sample->step = step;
	sample->flags =
		(hash ? SAMPLE_HASHED : 0) | (output ? SAMPLE_OUTPUT : 0) | (step != UINT64_MAX ? SAMPLE_STEPPED : 0);
	memcpy(named->op, op, strlen(op));
	return 0;
}

int method_watch_sample(struct call *call, uint64_t)
{
	struct named_sample sample = {};
	const char *name = "";
	int r = read_sample(call, &name, &sample);
	struct watch *watch = watch_find(call->peer->user, call->process, name);

	if (r < 0 || !watch)
		return r < 0 ? r : fail_no_watch(call, name);
	r = watch_sample(watch, &sample);
	if (r < 0)
		return r;

	struct writer *writer = call_result(call);

	write_open(writer, nullptr, '{');
	write_verdicts(writer, "findings", sample.sample.verdicts);
	write_close(writer, '}');
	return 0;
}
