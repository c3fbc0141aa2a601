# `make setup GOAL...` first installs the Debian packages that the goals need. No other target installs any.
SETUP_PACKAGES += gcc g++ libc6-dev pkg-config check libjansson-dev

# $(call for_goals,GOALS,PACKAGES) is PACKAGES if one of GOALS is being made.
for_goals = $(if $(filter $(1),$(MAKECMDGOALS)),$(2))

.PHONY: setup
setup:
	@tests/setup/install-missing $(sort $(SETUP_PACKAGES))
