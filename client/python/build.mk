# The package is pip's to install. Tests and benchmarks use a copy in $(BUILD)/python, which pip builds the same way.
PYTHON ?= /usr/bin/python3
PYTHON_SOURCES := $(shell find client/python -type f ! -name '*.pyc' ! -name build.mk) \
	$(wildcard proto/*.[ch] client/lib/*.[ch] client/lib/*.sym client/tensor/*.[ch] client/include/*.h client/include/*/*.h)
SETUP_PACKAGES += $(call for_goals,test-python bench bench-setup,python3-dev python3-pip python3-numpy python3-torch)
SETUP_PACKAGES += $(call for_goals,lint,python3-dev mypy)

$(BUILD)/python/statd/__init__.py: $(PYTHON_SOURCES) | $(filter setup,$(MAKECMDGOALS))
	$(RM) -r $(BUILD)/python
	CFLAGS='$(CFLAGS) $(WARNINGS)' PYTHONDONTWRITEBYTECODE=1 PIP_ROOT_USER_ACTION=ignore \
		$(PYTHON) -m pip install --quiet --no-index --no-cache-dir --target $(BUILD)/python ./client/python
	touch $@

tidy/client/python/native/%: CPPFLAGS += -isystem $(shell $(PYTHON) -c 'import sysconfig; print(sysconfig.get_path("include"))')

.PHONY: lint-types
lint: lint-types
lint-types: | $(filter setup,$(MAKECMDGOALS))
	cd client/python && mypy --no-error-summary --cache-dir $(abspath $(BUILD))/mypy
