# `make deb` leaves the packages in $(BUILD)/deb. dpkg-buildpackage writes above its sources, so it gets a copy of them.
DEB_FOLDER := $(BUILD)/deb
DEB_SOURCES := $(wildcard .gitignore Makefile *.md) client daemon debian docs proto systemd tests
SETUP_PACKAGES += $(call for_goals,deb test-package,build-essential debhelper dh-python python3-dev python3-pip systemd)

# The copy keeps its own build folder from run to run. Like debuild, we keep the caller's variables out of it,
# but for the compiler, which need not be Debian's.
.PHONY: deb
deb: | $(filter setup,$(MAKECMDGOALS))
	@dpkg-parsechangelog --show-field Version | grep -q '^$(VERSION)' || \
		{ echo 'deb: debian/changelog needs an entry for $(VERSION)' >&2; exit 1; }
	mkdir -p $(DEB_FOLDER)/source
	$(RM) -r $(DEB_FOLDER)/*statd*_* $(addprefix $(DEB_FOLDER)/source/,$(DEB_SOURCES))
	cp -R --preserve=timestamps $(DEB_SOURCES) $(DEB_FOLDER)/source
	cd $(DEB_FOLDER)/source && env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin DEB_BUILD_OPTIONS='$(DEB_BUILD_OPTIONS)' \
		CC="$$(command -v $(firstword $(CC))) $(wordlist 2,$(words $(CC)),$(CC))" \
		dpkg-buildpackage --build=binary --no-sign --no-pre-clean
