# Each tests/system/NAME.c is one Check program, run in a container with its own systemd and an installed statd.
# `make test-system ONLY=crashes` runs some of them.
SETUP_PACKAGES += $(call for_goals,test-system,mmdebstrap systemd-container procps)

SYSTEM_NAMES := $(basename $(notdir $(wildcard tests/system/*.c)))
SYSTEM_PROGRAMS := $(addprefix $(BUILD)/system/,$(SYSTEM_NAMES))
SYSTEM_TREE := $(abspath $(BUILD))/system/tree
SYSTEM_SUPPORT := $(BUILD)/system/support.a $(BUILD)/tests/support.a $(BUILD)/rpc.a $(BUILD)/lib/libstatd.a $(BUILD)/proto.a

$(BUILD)/system/support.a: $(call objects,$(wildcard tests/system/support/*.c))
	@mkdir -p $(@D)
	$(RM) $@
	$(AR) rcs $@ $^

$(SYSTEM_PROGRAMS) $(BUILD)/system/support.a: PACKAGES += check jansson
$(SYSTEM_PROGRAMS): $(BUILD)/system/%: $(BUILD)/obj/tests/system/%.o $(SYSTEM_SUPPORT)
	$(LINK)

# These run some of the same scenarios with no systemd.
SYSTEM_SUPPORTED := $(addprefix $(BUILD)/tests/,clock durable limits users)
$(SYSTEM_SUPPORTED): $(SYSTEM_SUPPORT)
$(SYSTEM_SUPPORTED): LIBS += $(SYSTEM_SUPPORT)
$(BUILD)/tests/durable: PACKAGES += sqlite3
$(BUILD)/tests/clock: | $(BUILD)/preload/stepped_clock.so
$(BUILD)/tests/limits: | $(BUILD)/preload/many_descriptors.so

# With no sanitizer, since the shell loads them too.
$(BUILD)/preload/%.so: tests/system/preload/%.c
	@mkdir -p $(@D)
	$(CC) $(STATD_CPPFLAGS) $(CPPFLAGS) $(STATD_CFLAGS) -fvisibility=default $(CFLAGS) $(LDFLAGS) -shared -o $@ $< -ldl

.PHONY: test-system
test-system: all $(SYSTEM_PROGRAMS)
	$(RM) -r $(SYSTEM_TREE)
	$(MAKE) --silent install DESTDIR=$(SYSTEM_TREE) PREFIX=/usr/local
	install -D -t $(SYSTEM_TREE)/opt/tests $(SYSTEM_PROGRAMS)
	EXTRA_PACKAGES=prometheus \
		tests/system/run $(SYSTEM_TREE) $(addprefix /opt/tests/,$(or $(ONLY),$(SYSTEM_NAMES)))
