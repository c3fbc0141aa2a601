# `make test-package` installs the packages, and a clone, in a container that has nothing of statd's.
SETUP_PACKAGES += $(call for_goals,test-package,mmdebstrap systemd-container procps)

PACKAGE_NAMES := statd libstatd0 libstatd-dev python3-statd
PACKAGE_TREE := $(abspath $(BUILD))/package/tree
CONTAINER_PACKAGES = nfs-common python3 git make gcc clang-22 pkg-config $(filter lib%-dev uthash-dev,$(SETUP_PACKAGES))

$(BUILD)/package/install: PACKAGES += check jansson
$(BUILD)/package/install: $(call objects,tests/package/install.c) $(BUILD)/system/support.a $(BUILD)/tests/support.a \
		$(BUILD)/rpc.a $(BUILD)/lib/libstatd.a $(BUILD)/proto.a
	@mkdir -p $(@D)
	$(LINK)

.PHONY: test-package
test-package: deb $(BUILD)/package/install
	$(RM) -r $(PACKAGE_TREE)
	install -D -t $(PACKAGE_TREE)/opt/tests $(BUILD)/package/install
	install -D -m 644 -t $(PACKAGE_TREE)/opt/packages $(PACKAGE_NAMES:%=$(DEB_FOLDER)/%_*.deb)
	tar -cf $(PACKAGE_TREE)/opt/source.tar $(DEB_SOURCES)
	EXTRA_PACKAGES='$(CONTAINER_PACKAGES)' tests/system/run $(PACKAGE_TREE) /opt/tests/install
