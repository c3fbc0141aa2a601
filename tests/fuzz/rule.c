/* The input's first line is $STATD_WATCH_OPS, and the rest $STATD_WATCH_FULL_CONTENT. Some ops then run under that
 * rule. The folder is only parsed: nothing is written. */
#include <statd.h>

#include "client/lib/watch_state.h"
#include "tests/fuzz/fuzz.h"

/* setenv() would keep every value for good. */
static char *put_variable(const char *name, const char *value)
{
	char *entry;

	REQUIRE(asprintf(&entry, "%s=%s", name, value) > 0 && putenv(entry) == 0);
	return entry;
}

static struct op_rule parse(char *text)
{
	char *ops = put_variable("STATD_WATCH_OPS", strsep(&text, "\n"));
	char *folder = put_variable("STATD_WATCH_FULL_CONTENT", text ? text : "");
	struct op_rule order = {};

	rule_load_environment(&order);
	unsetenv("STATD_WATCH_OPS");
	unsetenv("STATD_WATCH_FULL_CONTENT");
	free(ops);
	free(folder);
	REQUIRE(memchr(order.from, '\0', sizeof(order.from)) && memchr(order.to, '\0', sizeof(order.to)));
	REQUIRE(memchr(order.full_content, '\0', sizeof(order.full_content)));
	REQUIRE(!order.full_content[0] || order.full_content[0] == '/');
	REQUIRE(order.output >= -1);
	return order;
}

static void run_op(const char *name)
{
	static float values[2][4];
	const statd_tensor outputs[] = {
		{ .data = values[0], .size = sizeof(values[0]), .dtype = STATD_F32 },
		{ .data = values[1], .size = sizeof(values[1]), .dtype = STATD_F32 },
	};

	REQUIRE(statd_op_begin(name) == 0);
	values[0][0] = 1 - values[0][0];
	/* The change is declared, so it is no finding under any rule. */
	REQUIRE(statd_op_end(outputs, LENGTH(outputs)) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const ops[] = { "aten::mm", "layers[0]", "aten::mm", "größe", "loss", "a,b", "layers[0]" };
	AUTO(drop_memory) char *text = fuzz_expand(data, size, nullptr);

	setenv("STATD_SOCKET", "/dev/null", true);
	setenv("STATD_THREAD", "0", true);
	REQUIRE(watching_lock() == 0);

	struct op_rule order = parse(text);

	order.full_content[0] = '\0';
	rule_replace(&order);
	watching_unlock();
	REQUIRE(statd_watching() == (order.to[0] != '\0'));
	for (size_t i = 0; i < LENGTH(ops); i++)
		run_op(ops[i]);
	return 0;
}
