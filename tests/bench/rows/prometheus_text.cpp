#include "tests/bench/rows/prometheus_text.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <prometheus/counter.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

/* It gets only the program's two labels. statd adds three of its own. */
double prometheus_serialize(void)
{
	prometheus::Registry registry;

	for (unsigned i = 0; i < SCRAPED_FAMILIES; i++) {
		const std::string name = "queue_event" + std::to_string(i) + "_total";
		auto &family = prometheus::BuildCounter().Name(name).Help("A counter.").Register(registry);

		for (unsigned queue = 0; queue < SCRAPED_QUEUES; queue++)
			family.Add({ { "device", "0" }, { "queue", "q" + std::to_string(queue) } })
				.Increment(SCRAPED_VALUE);
	}

	const auto began = std::chrono::steady_clock::now();
	const std::string text = prometheus::TextSerializer().Serialize(registry.Collect());
	const std::chrono::duration<double, std::nano> cost = std::chrono::steady_clock::now() - began;

	return std::count(text.begin(), text.end(), '\n') == SCRAPED_FAMILIES * (SCRAPED_QUEUES + 2) ? cost.count()
	                                                                                             : NAN;
}
