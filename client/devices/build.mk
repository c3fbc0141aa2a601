DEVICES_OBJECTS := $(call objects,$(wildcard client/devices/*.c))

all: $(BUILD)/bin/statd-devices
$(BUILD)/bin/statd-devices $(DEVICES_OBJECTS): PACKAGES += jansson
$(BUILD)/bin/statd-devices: LIBS += -ldl -lm
$(BUILD)/bin/statd-devices: $(DEVICES_OBJECTS) $(BUILD)/rpc.a $(BUILD)/proto.a
	@mkdir -p $(@D)
	$(LINK)

.PHONY: install-devices
install: install-devices
install-devices: $(BUILD)/bin/statd-devices
	install -D -m 755 -t '$(DESTDIR)$(BINDIR)' $<
