# systemd looks in these under both /usr and /usr/local, and an install stays inside its PREFIX.
UNITDIR ?= $(PREFIX)/lib/systemd/system
SYSUSERSDIR ?= $(PREFIX)/lib/sysusers.d
UNITS := $(notdir $(wildcard systemd/*.service systemd/*.socket))

.PHONY: install-systemd
install: install-systemd
install-systemd:
	install -D -m 644 systemd/statd.sysusers '$(DESTDIR)$(SYSUSERSDIR)/statd.conf'
	install -D -m 644 -t '$(DESTDIR)$(UNITDIR)' $(addprefix systemd/,$(UNITS))
	cd '$(DESTDIR)$(UNITDIR)' && sed -i 's|=/usr/bin/|=$(BINDIR)/|' $(UNITS)
