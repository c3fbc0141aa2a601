SETUP_PACKAGES += libevent-dev libjansson-dev libsqlite3-dev libsystemd-dev libxxhash-dev uthash-dev

$(BUILD)/bin/statd: PACKAGES += libevent_core libevent_extra jansson sqlite3 libsystemd
$(BUILD)/bin/statd: $(call objects,$(wildcard daemon/*.c daemon/*/*.c)) $(BUILD)/proto.a
	@mkdir -p $(@D)
	$(LINK)

all: $(BUILD)/bin/statd

.PHONY: install-daemon
install: install-daemon
install-daemon: $(BUILD)/bin/statd
	install -D -m 755 $< $(DESTDIR)$(BINDIR)/statd
	install -D -m 644 -t '$(DESTDIR)$(DATADIR)/statd/prometheus' docs/prometheus/*.yml
THREADED_TESTS += volume
