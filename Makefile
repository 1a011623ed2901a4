VERSION := 0.1.0
PREFIX ?= /usr/local
CFLAGS ?= -O2 -g
ifeq ($(MAKELEVEL),0)
MAKEFLAGS += -j$(shell nproc)
endif

PACKAGES := libmicrohttpd jansson libcurl yaml-0.1 gnutls glib-2.0 cminpack zlib
# pkg-config is asked at each use, since a target may first install it.
HEADERS = $(patsubst -I%,-isystem %,$(shell pkg-config --cflags-only-I $(PACKAGES)))
LANGUAGE = -std=c17 -D_GNU_SOURCE -Iinclude $(HEADERS) -DANDREAS_VERSION='"$(VERSION)"'
WARNINGS := -Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Werror
LIBRARIES = $(shell pkg-config --libs $(PACKAGES)) -lcsv -lm -pthread

FLAGS_release = -flto=auto $(CFLAGS) -fno-math-errno -fno-plt -fPIE -fstack-protector-strong \
	-fstack-clash-protection -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2
LINK_release = $(LDFLAGS) -pie -Wl,-z,relro,-z,now
FLAGS_asan := -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all
FLAGS_tsan := -O1 -g -fsanitize=thread

SOURCES := $(filter-out src/cli/main.c,$(shell find src -name '*.c' | sort))
EMBEDDED := $(sort $(wildcard src/ui/*.html src/ui/*.css src/ui/plan/*))
SUPPORT := $(wildcard tests/support/*.c)
UNIT_TESTS := $(patsubst %.c,build/asan/%,$(wildcard tests/unit/*_test.c))
THREAD_TESTS := $(patsubst %.c,build/tsan/%,$(wildcard tests/threads/*_test.c))

.PHONY: all install clean test-unit
.SECONDARY:
.DELETE_ON_ERROR:

all: build/andreas

build/andreas: build/release/andreas
	@cp --remove-destination $< $@

# src/ui/report.css becomes the string ui_report_css.
build/embedded/%.c: src/%
	@mkdir -p $(@D)
	@{ echo 'const char $(subst .,_,$(subst /,_,$*))[] = {'; \
		od -An -v -tx1 $< | sed "s/[0-9a-f][0-9a-f]/'\\\\x&',/g"; echo '0};'; } >$@

# One tree of objects for each of release, asan (with UBSan) and tsan.
define variant
build/$(1)/src/%.o: src/%.c
	@mkdir -p $$(@D)
	@echo "CC $(1) $$<"
	@$$(CC) $$(LANGUAGE) $$(WARNINGS) $$(CPPFLAGS) $$(FLAGS_$(1)) -MMD -MP -c $$< -o $$@
build/$(1)/tests/%.o: tests/%.c
	@mkdir -p $$(@D)
	@echo "CC $(1) $$<"
	@$$(CC) $$(LANGUAGE) -Itests -Wall $$(FLAGS_$(1)) -MMD -MP -c $$< -o $$@
build/$(1)/embedded/%.o: build/embedded/%.c
	@mkdir -p $$(@D)
	@$$(CC) $$(FLAGS_$(1)) -c $$< -o $$@
build/$(1)/libandreas.a: $$(SOURCES:%.c=build/$(1)/%.o) $$(EMBEDDED:src/%=build/$(1)/embedded/%.o)
	@rm -f $$@ && $$(AR) qcsT $$@ $$^
build/$(1)/libsupport.a: $$(SUPPORT:%.c=build/$(1)/%.o)
	@rm -f $$@ && $$(AR) qcsT $$@ $$^
build/$(1)/andreas: build/$(1)/src/cli/main.o build/$(1)/libandreas.a
	@$$(CC) $$(FLAGS_$(1)) $$(LINK_$(1)) $$^ $$(LIBRARIES) -o $$@
build/$(1)/tests/%_test: build/$(1)/tests/%_test.o build/$(1)/libsupport.a build/$(1)/libandreas.a
	@$$(CC) $$(FLAGS_$(1)) $$(LINK_$(1)) $$^ $$(LIBRARIES) -lcmocka -o $$@
endef
$(foreach name,release asan tsan,$(eval $(call variant,$(name))))

# `make build/asan/tests/unit/NAME_test.run` builds and runs one test program.
%_test.run: %_test
	@$< >$<.log 2>&1; status=$$?; cat $<.log; exit $$status

test-unit: $(UNIT_TESTS:=.run) $(THREAD_TESTS:=.run)

install: build/andreas
	install -D -m 755 $< $(DESTDIR)$(PREFIX)/bin/andreas
	ln -sf andreas $(DESTDIR)$(PREFIX)/bin/kubectl-andreas
	ln -sf andreas $(DESTDIR)$(PREFIX)/bin/kubectl_complete-andreas

clean:
	rm -rf build

-include $(wildcard deploy/*.mk tests/*.mk tests/*/*.mk)
-include $(shell find build -path build/released -prune -o -name '*.d' -type f \( -path '*/src/*' -o -path '*/tests/*' \) -print 2>/dev/null)
