# `make test-python PYTEST_OPTIONS='-k pool'` runs some. TENSOR_PYTHON names a Python with another PyTorch.
SETUP_PACKAGES += $(call for_goals,test-python,python3-pytest python3-venv git)
SETUP_PACKAGES += $(call for_goals,bench bench-setup,python3-prometheus-client)

.PHONY: test-python
test-python: $(BUILD)/python/statd/__init__.py $(BUILD)/bin/statd $(BUILD)/bin/statctl $(BUILD)/lib/libstatd.so
	STATD_BUILD=$(BUILD) STATD_PYTHON='$(TENSOR_PYTHON)' $(PYTEST) tests/python $(PYTEST_OPTIONS)

bench: $(if $(filter python_% torch_% scale_python_% scale_torch_%,$(or $(ROWS),python_all)),$(BUILD)/python/statd/__init__.py)
$(BUILD)/bench/bench: | $(BUILD)/bench/python_costs.py
$(BUILD)/bench/python_costs.py: tests/bench/programs/python_costs.py
	install -D $< $@
