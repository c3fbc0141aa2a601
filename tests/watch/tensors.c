#include "tests/watch/tensors.h"

#include <sys/mman.h>

statd_tensor tensor_new(size_t size, statd_dtype dtype)
{
	void *data = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	REQUIRE(data != MAP_FAILED);
	return (statd_tensor){ .data = data, .size = size, .dtype = dtype };
}

statd_tensor watched(const char *name, size_t size, statd_dtype dtype, unsigned flags)
{
	statd_tensor tensor = tensor_new(size, dtype);

	REQUIRE(statd_watch(name, &tensor, flags) == 0);
	return tensor;
}

int op_run(const char *name, uint8_t *byte, const statd_tensor *output)
{
	int before = statd_op_begin(name);

	if (byte)
		*byte ^= 1;

	int after = statd_op_end(output, output != nullptr);

	REQUIRE(before >= 0 && after >= 0);
	return before + after;
}

json_t *watch_of(const char *name)
{
	return at(ask("dump", "{'pid':%d,'parts':['watches']}", getpid()), format("watches/name=%s", name));
}

json_t *history_of(const char *name)
{
	return at(ask("watch.history", "{'pid':%d,'name':'%s'}", getpid(), name), "samples");
}

char *text_of(json_t *value)
{
	AUTO(drop_memory) char *text = json_dumps(value, 0);

	return format("%s", text);
}

json_t *only_finding(const char *kind)
{
	json_t *findings = findings_of(kind);

	ck_assert_msg(json_array_size(findings) == 1, "not one %s: %s", kind, text_of(findings));
	return json_array_get(findings, 0);
}

char *joined(json_t *strings)
{
	char *text = format("%s", "");
	json_t *string;
	size_t i;

	json_array_foreach(strings, i, string)
		text = format("%s%s%s", text, i ? " " : "", json_string_value(string));
	return text;
}
