# The peer of the benchmark's Prometheus row is C++.
$(BUILD)/bench/bench: $(BUILD)/obj/tests/bench/rows/prometheus_text.o
