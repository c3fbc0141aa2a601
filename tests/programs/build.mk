# The tests of libstatd, and the programs that they run.
LIB_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/tests/%,$(wildcard tests/unit/lib_*.c))
THREADED_TESTS += lib_threads

$(call objects,tests/programs/client.c): PACKAGES += check jansson
$(LIB_TESTS): $(call objects,tests/programs/client.c) $(BUILD)/lib/libstatd.so
$(LIB_TESTS): private LIBS += $(BUILD)/tests/support.a $(BUILD)/proto.a $(LINK_LIBSTATD)

$(BUILD)/tests/lib_fork: $(BUILD)/programs/lifetime
$(BUILD)/tests/lib_guest: $(addprefix $(BUILD)/programs/,lifetime main_exits plugin_host plugin.so)
$(BUILD)/tests/lib_ascend: $(BUILD)/programs/runtime $(BUILD)/examples/worker

# The headers must suit a strict host.
$(call objects,tests/programs/runtime.cpp): STATD_CXXFLAGS += -Wpedantic -Wconversion -Wold-style-cast -Wcast-qual \
	-Warray-bounds=2 -Wno-unknown-warning-option

# The public headers are compiled into programs that keep to older standards.
.PHONY: test-headers
test: $(if $(ONLY),,test-headers)
test-headers: | $(BUILD)/obj/compiler.i
	for standard in c99 c11 c23 c++11 c++17 c++23; do \
		$(CC) -fsyntax-only -Werror -Wpedantic $(WARNINGS) -std=$$standard -x $${standard%??} \
			$(addprefix -include ,$(wildcard client/include/statd.h client/include/statd/*.h)) /dev/null || exit; \
	done

$(BUILD)/programs/lifetime: $(call objects,tests/programs/lifetime.cpp) $(BUILD)/lib/libstatd.a
$(BUILD)/programs/runtime: $(call objects,tests/programs/runtime.cpp) $(BUILD)/lib/libstatd.a
$(BUILD)/programs/main_exits: $(call objects,tests/programs/main_exits.c) $(BUILD)/lib/libstatd.a
$(BUILD)/programs/plugin_host: $(call objects,tests/programs/plugin_host.c)
$(addprefix $(BUILD)/programs/,lifetime runtime main_exits plugin_host):
	@mkdir -p $(@D)
	$(CXX) $(CXXFLAGS) $(SANITIZERS) -pthread $(LDFLAGS) -o $@ $^ -ldl

# A plugin that has libstatd.a inside, and was linked with no special flag.
$(BUILD)/programs/plugin.so: $(BUILD)/lib/libstatd.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(SANITIZERS) -pthread $(LDFLAGS) -shared -o $@ -Wl,--undefined=statd_counter_get $<
