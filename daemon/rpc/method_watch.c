/* watch.add and watch.remove. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "daemon/model/watch.h"
#include "daemon/rpc/methods.h"
#include "daemon/rpc/params.h"
#include "daemon/rpc/peer.h"

static const char *const dtypes[] = { "bytes", "f64", "f32", "f16", "bf16", "f8_e4m3", "f8_e5m2", "i8",
	                              "u8",    "i16", "u16", "i32", "u32",  "i64",     "u64" };
static const uint8_t dtype_sizes[LENGTH(dtypes)] = { 1, 8, 4, 2, 2, 1, 1, 1, 1, 2, 2, 4, 4, 8, 8 };

static int read_address(struct call *call, const json_t *value, uint64_t *ret_address)
{
	const char *text = json_string_value(value);
	char *end;

	if (!text)
		return param_count(call, value, NULL, "address", ret_address);
	errno = 0;
	*ret_address = strtoumax(text, &end, 16);
	if (errno || end == text || *end || strchr(text, '-'))
		return call_fail(call, RPC_INVALID_PARAMS, "address must be hex, like \"0x7f00\"; not '%.40s'", text);
	return 0;
}

static int read_tensor(struct call *call, const char *dtype, const json_t *address, struct watch_tensor *tensor)
{
	int r = param_choice(call, "dtype", dtype, dtypes, LENGTH(dtypes));

	if (r < 0)
		return r;
	if (tensor->size % dtype_sizes[r])
		return call_fail(call, RPC_INVALID_PARAMS, "size must be a multiple of %d, the size of one %s",
		                 dtype_sizes[r], dtypes[r]);
	snprintf(tensor->dtype, sizeof(tensor->dtype), "%s", dtypes[r]);
	tensor->has_address = address;
	return address ? read_address(call, address, &tensor->address) : 0;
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

int method_watch_add(struct call *call, uint64_t deadline)
{
	const char *name = "", *dtype = "bytes", *app = NULL;
	struct watch_tensor tensor = { 0 };
	json_t *address = NULL;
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

	(void)deadline;
	if (r == 0)
		r = read_tensor(call, dtype, address, &tensor);
	if (r == 0)
		r = watch_new(call->peer->user, call->process, call_app(call, app), name, &watch);
	if (r < 0)
		return r;
	watch->tensor = tensor;
	return replace_watch(call, watch_find(call->peer->user, call->process, name), watch);
}

int method_watch_remove(struct call *call, uint64_t deadline)
{
	const char *name = "";
	const struct param params[] = { { "name", PARAM_NAME, REQUIRED, &name } };
	int r = PARAMS(call, params);
	struct watch *watch = r == 0 ? watch_find(call->peer->user, call->process, name) : NULL;

	(void)deadline;
	if (r < 0)
		return r;
	return watch ? replace_watch(call, watch, NULL)
	             : call_fail(call, RPC_NOT_FOUND, "there is no watch '%s'", name);
}
