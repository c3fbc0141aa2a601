# statd_scan against NumPy: on this processor, and under qemu-user on those that take another kernel.
PYTEST ?= /usr/bin/python3 -B -m pytest -q -p no:cacheprovider
SETUP_PACKAGES += $(call for_goals,test test-%,python3-numpy python3-pytest)
SETUP_PACKAGES += $(call for_goals,test-aarch64,qemu-user clang-22 binutils-aarch64-linux-gnu \
	libc6-dev-arm64-cross libgcc-12-dev-arm64-cross)
SETUP_PACKAGES += $(call for_goals,test-sse2,qemu-user)

$(BUILD)/oracle/summarize: LIBS += -lm
$(BUILD)/oracle/summarize: $(call objects,tests/oracle/summarize.c) $(TENSOR_OBJECTS)
	@mkdir -p $(@D)
	$(LINK)

$(BUILD)/oracle/count: LIBS += $(LINK_LIBSTATD)
$(BUILD)/oracle/count: $(call objects,tests/oracle/count.c) $(BUILD)/lib/libstatd.so
	@mkdir -p $(@D)
	$(LINK)

.PHONY: test-oracle test-count test-sse2 test-aarch64
test: $(if $(ONLY),,test-oracle)
test-oracle: $(BUILD)/oracle/summarize
	STATD_SUMMARIZE='$(EMULATOR) $<' $(PYTEST) tests/oracle

# With no daemon, and no thread of the library's: qemu 7.2 aborts if the child of a threaded process starts a thread.
test-count: $(BUILD)/oracle/count
	STATD_THREAD=0 STATD_SOCKET=$(BUILD)/oracle/absent.sock $(EMULATOR) $<

test-sse2 test-aarch64: | $(filter setup,$(MAKECMDGOALS))
test-sse2:
	$(MAKE) EMULATOR='qemu-x86_64 -cpu qemu64' test-oracle

# Debian 12's GCC for aarch64 is too old.
test-aarch64:
	$(MAKE) BUILD=$(BUILD)/aarch64 CC='clang-22 --target=aarch64-linux-gnu' AR=aarch64-linux-gnu-ar \
		EMULATOR='qemu-aarch64 -L /usr/aarch64-linux-gnu' test-oracle test-count
