OBJCOPY ?= objcopy
SONAME := libstatd.so.0
LIBSTATD_OBJECTS := $(call objects,$(wildcard client/lib/*.c client/tensor/*.c))

# For programs one folder down in $(BUILD), which depend on $(BUILD)/lib/libstatd.so.
LINK_LIBSTATD = -L$(BUILD)/lib -lstatd -Wl,-rpath,'$$ORIGIN/../lib'

all: $(BUILD)/lib/libstatd.so $(BUILD)/lib/libstatd.a

# nodelete: threads end, and the keeper runs, in this code after any dlclose().
$(BUILD)/lib/$(SONAME): $(LIBSTATD_OBJECTS) $(BUILD)/proto.a client/lib/libstatd.sym
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(SANITIZERS) -pthread $(LDFLAGS) -shared -o $@ $(filter %.o %.a,$^) \
		-Wl,-soname,$(SONAME),-z,nodelete,-z,now,-Bsymbolic-functions,--version-script=client/lib/libstatd.sym

$(BUILD)/lib/libstatd.so: $(BUILD)/lib/$(SONAME)
	ln -sf $(SONAME) $@

# One object, whose inner names are made local so that they cannot clash with the program's.
$(BUILD)/lib/libstatd.a: $(LIBSTATD_OBJECTS) $(BUILD)/proto.a
	@mkdir -p $(@D)
	$(CC) -r -nostdlib -o $(BUILD)/obj/libstatd.o $^
	$(OBJCOPY) --localize-hidden $(BUILD)/obj/libstatd.o
	$(RM) $@
	$(AR) rcs $@ $(BUILD)/obj/libstatd.o

.PHONY: install-lib
install: install-lib
install-lib: $(BUILD)/lib/libstatd.so $(BUILD)/lib/libstatd.a
	install -D -m 644 -t '$(DESTDIR)$(INCLUDEDIR)' client/include/statd.h
	install -D -m 644 -t '$(DESTDIR)$(INCLUDEDIR)/statd' client/include/statd/*.h
	install -D -m 644 -t '$(DESTDIR)$(LIBDIR)' $(BUILD)/lib/$(SONAME) $(BUILD)/lib/libstatd.a
	ln -sf $(SONAME) '$(DESTDIR)$(LIBDIR)/libstatd.so'
	sed -e 's|@PREFIX@|$(abspath $(PREFIX))|; s|@LIBDIR@|$(abspath $(LIBDIR))|' \
		-e 's|@INCLUDEDIR@|$(abspath $(INCLUDEDIR))|; s|@VERSION@|$(VERSION)|' client/lib/statd.pc.in | \
		install -D -m 644 /dev/stdin '$(DESTDIR)$(LIBDIR)/pkgconfig/statd.pc'

SETUP_PACKAGES += libxxhash-dev
