/* counting SERIES TURNS [stop]: adds 1 to each series in each turn. With `stop` it then stops, to be looked at. */
#include <signal.h>
#include <statd.h>
#include <stdio.h>

#include "tests/bench/bench.h"

int main(int argc, char **argv)
{
	static statd_counter counters[1000];

	REQUIRE(argc >= 3);

	unsigned long series = strtoul(argv[1], nullptr, 10), turns = strtoul(argv[2], nullptr, 10);

	REQUIRE(series <= LENGTH(counters));
	for (unsigned i = 0; i < series; i++) {
		char name[32];

		snprintf(name, sizeof(name), COUNTER_NAME, i);
		counters[i] = statd_counter_get(name, nullptr);
	}
	while (turns--) {
		for (unsigned i = 0; i < series; i++) {
			statd_counter_add(counters[i], 1);
			BARRIER();
		}
	}
	return argc > 3 ? raise(SIGSTOP) : 0;
}
