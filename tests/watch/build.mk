# The tests of watches, and the example that they run.
WATCH_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/tests/%,$(wildcard tests/unit/watch*.c))
THREADED_TESTS += watch_threads

$(call objects,tests/watch/tensors.c): PACKAGES += check jansson
$(WATCH_TESTS): $(call objects,tests/watch/tensors.c tests/programs/client.c) $(BUILD)/lib/libstatd.so
$(WATCH_TESTS): private LIBS += $(BUILD)/tests/support.a $(BUILD)/proto.a $(LINK_LIBSTATD)
$(BUILD)/tests/watch_rule: $(BUILD)/examples/stomp

all: $(BUILD)/examples/stomp
$(BUILD)/examples/stomp: $(call objects,client/examples/stomp.c) $(BUILD)/lib/libstatd.so
	@mkdir -p $(@D)
	$(LINK) $(LINK_LIBSTATD)
