all: $(BUILD)/examples/worker

$(BUILD)/examples/worker: $(call objects,client/examples/worker.c) $(BUILD)/lib/libstatd.so
	@mkdir -p $(@D)
	$(LINK) $(LINK_LIBSTATD)

# `make demo DEMO_OPTIONS=--leak` shows a finding.
.PHONY: demo
demo: all
	$(BUILD)/bin/statctl run -- $(BUILD)/examples/worker --seconds 2 $(DEMO_OPTIONS)
