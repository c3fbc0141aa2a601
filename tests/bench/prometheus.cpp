#include "tests/bench/prometheus.h"

#include <chrono>
#include <cmath>
#include <prometheus/counter.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

template <typename Turn> static double cost_of(unsigned turns, Turn turn)
{
	const auto began = std::chrono::steady_clock::now();

	for (unsigned i = 0; i < turns; i++)
		turn(i);
	return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - began).count() / turns;
}

double prometheus_observe(const uint64_t *durations, unsigned turns)
{
	prometheus::Histogram histogram({ 1e3, 2.5e3, 5e3, 1e4, 2.5e4, 5e4, 1e5, 2.5e5, 5e5, 1e6 });
	const double cost = cost_of(turns, [&](unsigned i) { histogram.Observe(double(durations[i % DURATIONS])); });

	return histogram.Collect().histogram.sample_count == turns ? cost : NAN;
}

/* The family is at hand, so only the labels are looked up. */
double prometheus_look_up(char *const *queues, unsigned turns)
{
	prometheus::Registry registry;
	auto &family = prometheus::BuildCounter().Name("queue_enqueue").Register(registry);
	const double cost = cost_of(turns, [&](unsigned i) {
		family.Add({ { "device", "0" }, { "queue", queues[i % QUEUES] } }).Increment();
	});
	const auto collected = family.Collect();
	double total = 0;

	for (const auto &metric : collected.front().metric)
		total += metric.counter.value;
	return total == turns ? cost : NAN;
}
