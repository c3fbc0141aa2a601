/* An op while nothing is watched. It takes a name, so its peer is a span that is got by name each time. */
#include <statd.h>

#include "tests/bench/bench.h"

#define TURNS 10000000

static double op_ours(void)
{
	static float values[4];
	const statd_tensor output = { .data = values, .size = sizeof(values), .dtype = STATD_F32 };
	int findings = 0;

	daemon_start("");
	REQUIRE(statd_init(nullptr) == 0 && !statd_watching());

	double began = now();

	for (unsigned i = 0; i < TURNS; i++) {
		findings |= statd_op_begin("matmul");
		findings |= statd_op_end(&output, 1);
	}
	REQUIRE(findings == 0);
	return (now() - began) / TURNS;
}

static double span_by_name(void)
{
	daemon_start("");
	REQUIRE(statd_span_get("matmul").id);

	double began = now();

	for (unsigned i = 0; i < TURNS; i++) {
		statd_span span = statd_span_get("matmul");

		statd_span_begin(span, 0);
		BARRIER();
		statd_span_end(span);
	}
	return (now() - began) / TURNS;
}

ROW(220, op, "Begin and end an op, with nothing watched", .ours = op_ours, .peer_name = "a span by name",
    .peer = span_by_name, .times = 1)
