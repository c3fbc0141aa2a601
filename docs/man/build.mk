# The man pages are the short reference. They point at the manual, which is installed too.
DOCDIR ?= $(DATADIR)/doc/statd
MAN_PAGES := $(notdir $(wildcard docs/man/*.[1-8]))

.PHONY: install-docs
install: install-docs
install-docs:
	install -D -m 644 -t '$(DESTDIR)$(DOCDIR)' $(wildcard docs/*.md docs/*.svg docs/*.png)
	for page in $(MAN_PAGES); do \
		sed 's|@DOCDIR@|$(abspath $(DOCDIR))|' docs/man/$$page | \
			install -D -m 644 /dev/stdin '$(DESTDIR)$(MANDIR)'/man$${page##*.}/$$page || exit; \
	done
