# The manual's examples are built against an installed library, as a reader's would be.
SETUP_PACKAGES += groff-base socat

MANUAL_PREFIX := $(abspath $(BUILD))/manual
MANUAL_TESTS := $(call objects,tests/unit/manual_examples.c tests/unit/manual_pages.c)

$(MANUAL_TESTS) tidy/tests/unit/manual_examples.c tidy/tests/unit/manual_pages.c: \
	STATD_CPPFLAGS += -DCHECKOUT='"$(CURDIR)"' -DSANITIZERS='"$(SANITIZERS)"'

$(BUILD)/tests/manual_examples: | $(MANUAL_PREFIX)/lib/pkgconfig/statd.pc
$(MANUAL_PREFIX)/lib/pkgconfig/statd.pc: $(BUILD)/lib/libstatd.so $(BUILD)/lib/libstatd.a client/lib/statd.pc.in
	$(MAKE) install-lib DESTDIR= PREFIX=$(MANUAL_PREFIX) LIBDIR=$(MANUAL_PREFIX)/lib INCLUDEDIR=$(MANUAL_PREFIX)/include
