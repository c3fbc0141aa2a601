$(BUILD)/tests/growth: $(call objects,daemon/model/growth.c)
$(BUILD)/tests/xsmem: $(call objects,daemon/input/xsmem.c daemon/input/procfs_file.c)
$(BUILD)/tests/procfs: $(call objects,$(wildcard daemon/input/procfs*.c))
$(BUILD)/tests/devices: $(BUILD)/tests/nvml/libnvidia-ml.so.1

$(BUILD)/tests/nvml/libnvidia-ml.so.1: $(call objects,tests/kernel/nvml.c)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(SANITIZERS) $(LDFLAGS) -shared -o $@ $^
