VPATH = ../build-common

PKG_CONFIG ?= pkg-config
IDEM_GEN ?= $(shell $(PKG_CONFIG) --variable=idem_gen idem)
CPPFLAGS += -I. -I$(VPATH) $(shell $(PKG_CONFIG) --cflags idem)
CFLAGS += -MMD -MP
LDLIBS += $(shell $(PKG_CONFIG) --libs idem)

booking: main.o booking.idem.o
	$(CC) $(LDFLAGS) -o $@ $^ $(LDLIBS)

main.o: booking.idem.h

# A pattern rule makes both files in one run. CI sets IDEM_GEN_FLAGS=--locked.
%.idem.c %.idem.h: %.h
	$(IDEM_GEN) $(IDEM_GEN_FLAGS) -o $* --depfile $*.idem.deps $< -- $(CPPFLAGS) $(CFLAGS)

clean:
	$(RM) booking *.o *.d *.idem.[ch] *.idem.deps

.PHONY: clean
.SECONDARY: booking.idem.c
-include $(wildcard *.d *.idem.deps)
