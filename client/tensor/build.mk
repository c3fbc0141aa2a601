# These go into libstatd. xxHash is compiled in from its header.
TENSOR_OBJECTS := $(call objects,$(wildcard client/tensor/*.c))
SETUP_PACKAGES += libxxhash-dev

$(BUILD)/tests/scan: $(TENSOR_OBJECTS)
