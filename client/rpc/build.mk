# Link it before proto.a, with jansson.
RPC_OBJECTS := $(call objects,$(wildcard client/rpc/*.c))

$(RPC_OBJECTS): PACKAGES += jansson
$(BUILD)/rpc.a: $(RPC_OBJECTS)
	$(RM) $@
	$(AR) rcs $@ $^

SETUP_PACKAGES += libjansson-dev
