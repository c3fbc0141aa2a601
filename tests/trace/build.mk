# The tests of profiling.
PROFILE_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/tests/%,$(wildcard tests/unit/profile*.c))
THREADED_TESTS += profile_threads

$(call objects,tests/trace/events.c) tidy/tests/trace/events.c: PACKAGES += check jansson
$(PROFILE_TESTS): $(call objects,tests/trace/events.c tests/programs/client.c) $(BUILD)/lib/libstatd.so
$(PROFILE_TESTS): private LIBS += $(BUILD)/tests/support.a $(BUILD)/proto.a $(LINK_LIBSTATD)
