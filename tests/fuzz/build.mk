# libFuzzer targets for what statd parses itself, built with clang under ASan and UBSan.
#
#   make fuzz FUZZ_SECONDS=600    runs each that long, and keeps what it learns in $(BUILD)/fuzz/corpus
#   make test-fuzz                a short pass from the seeds, with a fixed random seed
#   make fuzz FUZZERS=segment     only some of them
#
# An input that fails is saved as $(BUILD)/fuzz/NAME-crash-HASH; `$(BUILD)/fuzz/bin/NAME FILE` runs it again.
# Once the fault is mended, put that input in tests/fuzz/seeds/NAME, or for a segment write a test.
SETUP_PACKAGES += $(call for_goals,fuzz test-fuzz lint,clang-22 libclang-rt-22-dev)

FUZZERS := requests segment files rule from
FUZZ_SECONDS := 60
FUZZ_MAKE = $(MAKE) BUILD=$(BUILD)/fuzz FUZZING=1 CC=clang-22 SANITIZE=address,undefined \
	CFLAGS='-O1 -gline-tables-only -fsanitize=fuzzer-no-link'

.PHONY: fuzz test-fuzz
fuzz test-fuzz: | $(filter setup,$(MAKECMDGOALS))

fuzz:
	+$(FUZZ_MAKE) $(addprefix fuzz-long/,$(FUZZERS))

test-fuzz:
	+$(FUZZ_MAKE) $(addprefix fuzz-short/,$(FUZZERS))

ifdef FUZZING
FUZZ_RUNS := 4000
fuzz-short/requests fuzz-short/segment: FUZZ_RUNS := 1000

# Where a whole daemon runs, tracing each comparison and weighing each rare feature cost more than they find.
FUZZ_UNTRACED := $(filter-out daemon/input/%,$(wildcard daemon/*.c daemon/*/*.c tests/fuzz/*.c))
$(call objects,$(FUZZ_UNTRACED)): override CFLAGS += -fno-sanitize-coverage=trace-cmp
%/requests: FUZZ_FLAGS := -entropic=0 -max_len=1500
%/segment: FUZZ_FLAGS := -entropic=0
fuzz-short/from fuzz-long/from: FUZZ_FLAGS := -close_fd_mask=2

# $(call fuzz_run,FOLDER,FLAGS): new inputs go to FOLDER.
fuzz_run = mkdir -p $(1) && $< $(2) -timeout=30 -print_funcs=0 -max_len=8192 $(FUZZ_FLAGS) -dict=$(BUILD)/$*.dict \
	-artifact_prefix=$(BUILD)/$*- $(1) $(wildcard tests/fuzz/seeds/$*) $(filter $(BUILD)/seeds/%,$^)

fuzz-long/%: $(BUILD)/bin/% $(BUILD)/%.dict
	$(call fuzz_run,$(BUILD)/corpus/$*,-max_total_time=$(FUZZ_SECONDS))

fuzz-short/%: $(BUILD)/bin/% $(BUILD)/%.dict
	$(RM) -r $(BUILD)/short/$*
	$(call fuzz_run,$(BUILD)/short/$*,-seed=1 -runs=$(FUZZ_RUNS) -verbosity=0)

$(BUILD)/%.dict: tests/fuzz/words.dict
	install -D -m 644 $< $@

# Every word that the protocol's manual sets as code.
$(BUILD)/requests.dict: tests/fuzz/words.dict docs/protocol.md
	@mkdir -p $(@D)
	{ cat $<; grep -oE '`[a-z_.]+\??`' docs/protocol.md | tr -d '`?' | sort -u | sed 's/.*/"\\"&\\""/'; } >$@

fuzz-short/segment fuzz-long/segment: $(BUILD)/seeds/segment
$(BUILD)/seeds/segment: $(BUILD)/bin/segment_seed
	mkdir -p $@
	for parts in series spans watches overlap 'spans spans' 'series watches series' 'series overlap series'; do \
		$< $$parts >"$@/$$(echo $$parts | tr ' ' -)" || exit; done
	touch $@

FUZZ_PROGRAMS := $(addprefix $(BUILD)/bin/,requests segment files rule from)
FUZZ_DAEMONS := $(BUILD)/bin/requests $(BUILD)/bin/segment

$(FUZZ_PROGRAMS): LIBS += -fsanitize=fuzzer $(BUILD)/proto.a -lm
$(FUZZ_PROGRAMS): $(call objects,tests/fuzz/fuzz.c)
$(FUZZ_PROGRAMS) $(BUILD)/bin/segment_seed: $(BUILD)/bin/%: $(BUILD)/obj/tests/fuzz/%.o $(BUILD)/proto.a
	@mkdir -p $(@D)
	$(LINK)

$(FUZZ_DAEMONS): PACKAGES += libevent_core jansson sqlite3 libsystemd
$(FUZZ_DAEMONS): LIBS += -Wl,--wrap=candidate_identify,--wrap=procfs_list,--wrap=procfs_scan
$(FUZZ_DAEMONS): LIBS += -Wl,--wrap=segment_obeyed,--wrap=sqlite3_open_v2,--wrap=sqlite3_close
$(FUZZ_DAEMONS): $(call objects,tests/fuzz/rig.c \
	$(filter-out daemon/main.c daemon/http/%,$(wildcard daemon/*.c daemon/*/*.c)))

$(BUILD)/bin/requests: $(call objects,tests/fuzz/requests_mutator.c)

$(BUILD)/bin/files $(BUILD)/bin/from: PACKAGES += jansson
$(BUILD)/bin/files: LIBS += -Wl,--wrap=open,--wrap=fopen
$(BUILD)/bin/files: $(call objects,$(wildcard daemon/input/procfs*.c) daemon/input/xsmem.c client/devices/svm.c \
	client/devices/tally.c)

$(BUILD)/bin/segment_seed: LIBS += $(BUILD)/proto.a -lm
$(BUILD)/bin/rule $(BUILD)/bin/segment_seed: $(LIBSTATD_OBJECTS)

$(BUILD)/bin/from: LIBS += -Wl,--wrap=ctl_request
$(BUILD)/bin/from: $(call objects,$(addprefix client/statctl/,commands/watch_ops arguments csv ctl suggest terminal) \
	client/rpc/rpc.c)
endif
