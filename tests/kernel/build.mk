KERNEL_FIXTURES := $(call objects,tests/kernel/fixtures.c)

$(BUILD)/tests/growth: $(call objects,daemon/model/growth.c)
$(BUILD)/tests/xsmem: $(KERNEL_FIXTURES) $(call objects,daemon/input/xsmem.c daemon/input/procfs_file.c)
$(BUILD)/tests/procfs: $(KERNEL_FIXTURES) $(call objects,$(wildcard daemon/input/procfs*.c))
