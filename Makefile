PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man
BUILD ?= build
PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g
CXXFLAGS ?= -O2 -g

VERSION := $(shell sed -n 's/.*STATD_RELEASE "\(.*\)"/\1/p' proto/limits.h)

# What the code needs. CFLAGS and LDFLAGS stay the packager's.
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wvla $(if $(WERROR),-Werror)
WARNINGS += $(if $(filter thread,$(SANITIZE)),-Wno-tsan)
SANITIZERS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)
STATD_CPPFLAGS := -D_GNU_SOURCE -I. -Iclient/include
STATD_CFLAGS := -std=gnu23 -fPIC -fvisibility=hidden -pthread $(WARNINGS) -Wstrict-prototypes -Wmissing-prototypes
STATD_CXXFLAGS := -std=gnu++23 -pthread $(WARNINGS)

objects = $(patsubst %,$(BUILD)/obj/%.o,$(basename $(1)))
# Asked only when a recipe runs, so that `make setup test` works before the packages are there.
flags_of = $(if $(1),$$($(PKG_CONFIG) --cflags $(1)))
libs_of = $(if $(1),$$($(PKG_CONFIG) --libs $(1)))
LINK = $(CC) $(CFLAGS) $(SANITIZERS) -pthread $(LDFLAGS) -o $@ $(filter %.o %.a,$^) $(call libs_of,$(PACKAGES)) $(LIBS)

.PHONY: all install clean
.SECONDARY:
.DELETE_ON_ERROR:
all:

$(BUILD)/obj/compiler.i: proto/compiler.h | $(filter setup,$(MAKECMDGOALS))
	@mkdir -p $(@D)
	$(CC) -E -o $@ $<

$(BUILD)/obj/%.o: %.c | $(BUILD)/obj/compiler.i
	@mkdir -p $(@D)
	$(CC) $(STATD_CPPFLAGS) $(call flags_of,$(PACKAGES)) $(CPPFLAGS) $(STATD_CFLAGS) $(SANITIZERS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/obj/%.o: %.cpp | $(filter setup,$(MAKECMDGOALS))
	@mkdir -p $(@D)
	$(CXX) $(STATD_CPPFLAGS) $(call flags_of,$(PACKAGES)) $(CPPFLAGS) $(STATD_CXXFLAGS) $(SANITIZERS) $(CXXFLAGS) -MMD -MP -c -o $@ $<

PROTO_OBJECTS := $(call objects,$(wildcard proto/*.c))

$(BUILD)/proto.a: $(PROTO_OBJECTS)
	$(RM) $@
	$(AR) rcs $@ $^

clean:
	$(RM) -r $(BUILD)

# Each part adds its own programs to `all` and its own files to `install`.
include $(sort $(wildcard */build.mk */*/build.mk))
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
