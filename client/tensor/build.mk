# These go into libstatd. xxHash is compiled in from its header.
TENSOR_OBJECTS := $(call objects,$(wildcard client/tensor/*.c))
SETUP_PACKAGES += libxxhash-dev

$(BUILD)/tests/scan: $(TENSOR_OBJECTS)

# The benchmark's tensor rows. TENSOR_PYTHON names a Python with a newer PyTorch and NumPy than Debian's.
SETUP_PACKAGES += $(call for_goals,bench bench-setup,python3-numpy python3-torch)
$(BUILD)/bench/bench: | $(BUILD)/bench/scan_peers.py
$(BUILD)/bench/scan_peers.py: tests/bench/programs/scan_peers.py
	install -D $< $@
