# The tests of profiling.
PROFILE_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/tests/%,$(wildcard tests/unit/profile*.c))
THREADED_TESTS += profile_threads

$(call objects,tests/trace/events.c) tidy/tests/trace/events.c: PACKAGES += check jansson
$(PROFILE_TESTS): $(call objects,tests/trace/events.c tests/programs/client.c) $(BUILD)/lib/libstatd.so
$(PROFILE_TESTS): private LIBS += $(BUILD)/tests/support.a $(BUILD)/proto.a $(LINK_LIBSTATD)

# The peer of the benchmark's row for spans.
SETUP_PACKAGES += $(call for_goals,bench bench-setup,liblttng-ust-dev lttng-tools) $(call for_goals,lint,liblttng-ust-dev)
$(BUILD)/bench/bench: | $(BUILD)/bench/lttng_span $(BUILD)/bench/lttng_session
$(BUILD)/bench/lttng_span: private PACKAGES = lttng-ust
$(BUILD)/bench/lttng_span: private LIBS = -ldl
$(BUILD)/bench/lttng_span: $(call objects,tests/bench/programs/lttng_span.c)
	@mkdir -p $(@D)
	$(LINK)
$(BUILD)/bench/lttng_session: tests/bench/programs/lttng_session
	install -D $< $@

# `make test-trace-reader` loads a trace in a reader from npm.
$(BUILD)/trace-reader/node_modules: tests/trace/package.json tests/trace/package-lock.json | $(filter setup,$(MAKECMDGOALS))
	install -D -m 644 -t $(@D) $^
	cd $(@D) && npm ci --engine-strict --ignore-scripts --no-audit --no-fund --silent

.PHONY: test-trace-reader
test-trace-reader: all $(BUILD)/trace-reader/node_modules
	install -m 644 tests/trace/reader.mjs $(BUILD)/trace-reader
	node $(BUILD)/trace-reader/reader.mjs $(abspath $(BUILD))
