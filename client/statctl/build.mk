BASHCOMPDIR ?= $(DATADIR)/bash-completion/completions
ZSHDIR ?= $(DATADIR)/zsh/site-functions
STATCTL_OBJECTS := $(call objects,$(wildcard client/statctl/*.c client/statctl/*/*.c))

$(STATCTL_OBJECTS) $(BUILD)/bin/statctl: PACKAGES += jansson
$(call objects,client/statctl/top/screen.c) $(BUILD)/bin/statctl: PACKAGES += ncursesw
$(BUILD)/bin/statctl: $(STATCTL_OBJECTS) $(BUILD)/rpc.a $(BUILD)/proto.a
	@mkdir -p $(@D)
	$(LINK)

.PHONY: install-statctl
install-statctl: $(BUILD)/bin/statctl
	install -D -m 755 $< "$(DESTDIR)$(BINDIR)/statctl"
	install -D -m 644 client/statctl/completion/statctl.bash "$(DESTDIR)$(BASHCOMPDIR)/statctl"
	install -D -m 644 client/statctl/completion/_statctl "$(DESTDIR)$(ZSHDIR)/_statctl"

all: $(BUILD)/bin/statctl
install: install-statctl

SETUP_PACKAGES += libncurses-dev

# For the tests: time is the oracle of peak RSS, socat a tracked client, and script and tmux give terminals.
SETUP_PACKAGES += time socat bsdutils tmux zsh
THREADED_TESTS += top
$(BUILD)/tests/statctl_run: LIBS += -lutil
$(BUILD)/tests/statctl_run: $(BUILD)/tests/nvml/libnvidia-ml.so.1
$(addprefix $(BUILD)/tests/,top statctl_output statctl_run statctl_watch statctl_profile statctl_completion): \
	$(call objects,tests/statctl/lines.c)
$(call objects,tests/unit/statctl_completion.c) tidy/tests/unit/statctl_completion.c: \
	STATD_CPPFLAGS += -DCOMPLETION_FOLDER='"$(CURDIR)/client/statctl/completion"'
