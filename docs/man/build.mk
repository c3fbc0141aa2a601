# The man pages are the short reference. They point at the manual, which is installed too.
DOCDIR ?= $(DATADIR)/doc/statd
MAN_PAGES := $(notdir $(wildcard docs/man/*.[1-8]))
# The index lies beside the pages, and the examples below them. A link to any other source becomes its text.
INSTALLED_LINKS := s,\]\((docs/|\.\./client/(examples/)),](\2,g; s,\]\(\.\./README,](README,g; \
	s,\[([^]]*)\]\(\.\./[^)]*\),\1,g

.PHONY: install-docs
install: install-docs
install-docs:
	install -D -m 644 -t '$(DESTDIR)$(DOCDIR)' $(wildcard docs/*.svg docs/*.png)
	install -D -m 644 -t '$(DESTDIR)$(DOCDIR)/prometheus' $(wildcard docs/prometheus/*.yml)
	install -D -m 644 -t '$(DESTDIR)$(DOCDIR)/examples' $(wildcard client/examples/*.c) client/python/examples/train.py
	for page in README.md $(wildcard docs/*.md); do \
		sed -E '$(INSTALLED_LINKS)' $$page | install -m 644 /dev/stdin '$(DESTDIR)$(DOCDIR)'/$${page#docs/} || exit; \
	done
	for page in $(MAN_PAGES); do \
		sed 's|@DOCDIR@|$(abspath $(DOCDIR))|' docs/man/$$page | \
			install -D -m 644 /dev/stdin '$(DESTDIR)$(MANDIR)'/man$${page##*.}/$$page || exit; \
	done
