# `make bench` runs every row, and `make bench ROWS='counter timer'` some. `make bench-setup` installs the peers.
BENCH_PEERS := g++ prometheus-cpp-dev redis-server python3-psutil
BENCH_OBJECTS := $(call objects,$(addprefix tests/bench/,main.c tools.c daemon.c redis.c prometheus.cpp) \
	$(wildcard tests/bench/rows/*.c))
BENCH_PROGRAMS := $(addprefix $(BUILD)/bench/,bench bare counting)

SETUP_PACKAGES += $(call for_goals,bench,$(BENCH_PEERS)) $(call for_goals,lint,prometheus-cpp-dev)

$(BUILD)/bench/bench: $(BENCH_OBJECTS) $(BUILD)/rpc.a $(BUILD)/proto.a $(BUILD)/lib/libstatd.so
$(BUILD)/bench/bench: PACKAGES += jansson
$(BUILD)/bench/bench: LIBS += $(LINK_LIBSTATD) -lprometheus-cpp-core -lstdc++ -lm
$(BUILD)/bench/counting: $(BUILD)/obj/tests/bench/programs/counting.o $(BUILD)/lib/libstatd.so
$(BUILD)/bench/counting: LIBS += $(LINK_LIBSTATD)
$(BUILD)/bench/bare: $(BUILD)/obj/tests/bench/programs/bare.o

$(BENCH_PROGRAMS):
	@mkdir -p $(@D)
	$(LINK)

.PHONY: bench bench-setup
bench: all $(BENCH_PROGRAMS)
	@$(BUILD)/bench/bench $(ROWS)

bench-setup:
	@tests/setup/install-missing $(sort $(SETUP_PACKAGES) $(BENCH_PEERS))
