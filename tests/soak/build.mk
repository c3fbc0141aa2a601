# `make soak SOAK_SECONDS=600 SEED=7` runs clients of every kind against a daemon, and kills and stops both at random.
# `make test-soak` is a short pass.
SOAK_SECONDS := 1800
SEED := 1

$(BUILD)/soak/soak: PACKAGES += check jansson
$(BUILD)/soak/soak: $(call objects,$(wildcard tests/soak/*.c)) \
	$(addprefix $(BUILD)/,system/support.a tests/support.a rpc.a lib/libstatd.a proto.a)
	@mkdir -p $(@D)
	$(LINK) -lm

.PHONY: soak test-soak
test-soak: SOAK_SECONDS := 15
soak test-soak: all $(BUILD)/soak/soak
	SOAK_SECONDS='$(SOAK_SECONDS)' STATD_TEST_SEED='$(SEED)' $(BUILD)/soak/soak
