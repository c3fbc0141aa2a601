# Each tests/unit/NAME.c is one Check program. `make test ONLY='cell push'` runs some of them.
TEST_NAMES := $(or $(ONLY),$(basename $(notdir $(wildcard tests/unit/*.c))))
TEST_PROGRAMS := $(addprefix $(BUILD)/tests/,$(TEST_NAMES))

$(BUILD)/tests/support.a: $(call objects,$(wildcard tests/support/*.c))
	@mkdir -p $(@D)
	$(RM) $@
	$(AR) rcs $@ $^

# A test that needs more names it in its own part's build.mk: $(BUILD)/tests/NAME: OBJECTS
$(TEST_PROGRAMS) $(BUILD)/tests/support.a: PACKAGES += check jansson
$(TEST_PROGRAMS): LIBS += $(BUILD)/proto.a -lm
$(TEST_PROGRAMS): $(BUILD)/tests/%: $(BUILD)/obj/tests/unit/%.o $(BUILD)/tests/support.a $(BUILD)/proto.a
	$(LINK)

# The failures are repeated at the end, where a reader of a long log looks.
.PHONY: test
test: all $(TEST_PROGRAMS)
	@failed=; for program in $(TEST_PROGRAMS); do \
		CK_LOG_FILE_NAME=$$program.log $$program || failed="$$failed $$program"; \
	done; \
	for program in $$failed; do echo "Failed: $$program"; grep -a ':[FE]:' $$program.log; done >&2; \
	test -z "$$failed"
