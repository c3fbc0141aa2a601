# `make lint` checks all code, or only `FILES='...'`. `make format` lays out the C and C++.
SETUP_PACKAGES += $(call for_goals,lint format,clang-format-22 clang-tidy-22 shellcheck flake8)

FILES := $(shell find .ci client daemon proto systemd tests -type f 2>/dev/null | sort)
C_FILES := $(filter %.c %.cpp %.h,$(FILES))
PYTHON_FILES := $(filter %.py,$(FILES))
SHELL_FILES = $(shell awk 'FNR == 1 && /^.!.*sh$$/ { print FILENAME } { nextfile }' $(FILES))
TIDY_GOALS := $(addprefix tidy/,$(filter %.c %.cpp,$(FILES)))

.PHONY: lint lint-format lint-scripts format $(TIDY_GOALS)
lint: lint-format lint-scripts $(TIDY_GOALS)
lint-format lint-scripts format $(TIDY_GOALS): | $(filter setup,$(MAKECMDGOALS))

lint-format:
	$(if $(C_FILES),@clang-format-22 --dry-run --Werror $(C_FILES))

lint-scripts:
	$(if $(SHELL_FILES),shellcheck $(SHELL_FILES))
	$(if $(PYTHON_FILES),flake8 --max-line-length 120 $(PYTHON_FILES))

$(TIDY_GOALS): tidy/%:
	@clang-tidy-22 --quiet $* -- $(STATD_CPPFLAGS) $(call flags_of,$(PACKAGES)) $(CPPFLAGS) -fno-caret-diagnostics \
		$(if $(filter %.cpp,$*),$(STATD_CXXFLAGS),$(STATD_CFLAGS))

format:
	$(if $(C_FILES),@clang-format-22 -i $(C_FILES))

# The tests again, each time in a build of its own.
.PHONY: test-asan test-tsan
test-asan test-tsan: | $(filter setup,$(MAKECMDGOALS))

test-asan:
	$(MAKE) BUILD=$(BUILD)/asan SANITIZE=address,undefined test

test-tsan:
	$(MAKE) BUILD=$(BUILD)/tsan SANITIZE=thread ONLY='$(THREADED_TESTS)' test
