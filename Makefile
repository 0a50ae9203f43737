# The one entry point: `make help` lists the targets.

TOOLS := $(patsubst user/%/main.c,%,$(wildcard user/*/main.c))

PREFIX ?= /usr/local
BUILD ?= build
SKEL ?= skel
CFLAGS ?= -O2 -g
CLANG ?= clang
BPFTOOL ?= $(or $(shell PATH="$$PATH:/usr/sbin:/sbin" command -v bpftool),bpftool)
PKG_CONFIG ?= pkg-config

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
MAKEFLAGS += --no-builtin-rules --no-print-directory

PACKAGES := libbpf libdw libelf jansson liblzma libzstd zlib
WARNINGS := -Wall -Wextra -Wstrict-prototypes -Wmissing-prototypes -Wshadow -Wformat=2 \
	-Wno-missing-field-initializers $(if $(WERROR),-Werror)
USER_FLAGS := -std=gnu11 -D_GNU_SOURCE -pthread $(WARNINGS) -Wconversion -ffile-prefix-map=$(CURDIR)=. -Iuser -Ibpf -Iinclude \
	-isystem $(SKEL) $(shell $(PKG_CONFIG) --cflags $(PACKAGES) 2>/dev/null)
# For -u, see user/lib/symbols/search_trees.c, and for --wrap, user/lib/run/libbpf_hooks.c.
LIBBPF_HOOKS := $(foreach name,bpf_prog_load btf__load_vmlinux_btf,-Wl,--wrap=$(name),-u,__wrap_$(name))
STATIC_LIBS = -u eu_tsearch $(LIBBPF_HOOKS) $(shell $(PKG_CONFIG) --static --libs $(PACKAGES)) -liberty

MACHINE := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine 2>/dev/null)))
BPF_ARCH := $(if $(filter aarch64,$(MACHINE)),arm64,x86)
# v2 is the newest instruction set that Linux 5.10 runs in full.
BPF_FLAGS := -target bpf -mcpu=v2 -std=gnu11 -O2 -g -fdebug-prefix-map=$(CURDIR)=. $(if $(PKG_CONFIG_SYSROOT_DIR),-fdebug-prefix-map=$(PKG_CONFIG_SYSROOT_DIR)=) \
	-D__TARGET_ARCH_$(BPF_ARCH) -Wall -Wextra -Wno-unused-parameter $(if $(WERROR),-Werror) \
	-Ivmlinux -Ibpf -Iinclude $(shell $(PKG_CONFIG) --cflags libbpf 2>/dev/null)

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))
USER_SOURCES := $(sort $(wildcard user/*/*.c user/*/*/*.c))
MAINS := $(TOOLS:%=user/%/main.c)
LIBRARY := $(BUILD)/libprobekit.a
BINARIES := $(TOOLS:%=$(BUILD)/bin/%)
SKELETONS := $(TOOLS:%=$(SKEL)/%.skel.h) $(SKEL)/syscall_names.h

show = $(if $(V),,@printf '  %-6s %s\n' $(1) $@;) mkdir -p $(@D);

.PHONY: all install uninstall arm64 dist clean help FORCE

all: $(BINARIES) ## build the tools into build/bin

# Rewritten only when it changes, so that another compiler or flag rebuilds everything.
# No output depends on where the tree is, so a copy of a built tree is up to date.
SETTINGS := $(CC) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) $(CLANG) $(BPFTOOL) $(subst $(CURDIR),.,$(USER_FLAGS) $(BPF_FLAGS))
$(BUILD)/settings: export NEW_SETTINGS := $(SETTINGS)
$(BUILD)/settings: FORCE
	@mkdir -p $(@D)
	@[ "$$(cat $@ 2>/dev/null)" = "$$NEW_SETTINGS" ] || { \
		tools/check-toolchain.sh '$(CC)' '$(CLANG)' '$(BPFTOOL)' '$(PKG_CONFIG)' $(PACKAGES) && \
		printf '%s\n' "$$NEW_SETTINGS" >$@; }

# bpftool's linker drops the DWARF, which would only bloat the binaries.
$(BUILD)/obj/%.bpf.o: %.bpf.c $(BUILD)/settings
	$(call show,BPF) $(CLANG) $(BPF_FLAGS) -MMD -MP -MF $(@:.o=.d) -MT $@ -c $< -o $@.full && \
		$(BPFTOOL) gen object $@ $@.full

$(SKEL)/%.skel.h: $(BUILD)/obj/bpf/%.bpf.o
	$(call show,SKEL) $(BPFTOOL) gen skeleton $< name $*_bpf >$@

$(SKEL)/syscall_names.h: $(BUILD)/settings
	$(call show,GEN) echo '#include <asm/unistd.h>' | $(CC) $(CPPFLAGS) -dM -E - | LC_ALL=C sort | \
		sed -n '/__NR_syscalls\|arch_specific/d; s/^#define __NR_\([a-z0-9_]*\) .*/[__NR_\1] = "\1",/p' >$@

# -MD, since the skeletons count as system headers: generated code is not held to our warnings.
$(BUILD)/obj/%.o: %.c $(BUILD)/settings | $(SKELETONS)
	$(call show,CC) $(CC) $(USER_FLAGS) $(CPPFLAGS) $(CFLAGS) -MD -MP -c $< -o $@

# The compiler's dependency lists leave out what the assembler embeds.
$(call objects,$(wildcard user/*/*/page.c) user/probesample/report.c $(MAINS)): $(wildcard user/*/*/*.js user/*/*/*.css)

$(LIBRARY): $(call objects,$(filter-out $(MAINS),$(USER_SOURCES)))
	$(call show,AR) rm -f $@; $(AR) qcsD $@ $^

$(BUILD)/bin/%: $(BUILD)/obj/user/%/main.o $(LIBRARY)
	$(call show,LINK) $(CC) $(CFLAGS) $(LDFLAGS) -static -pthread $^ $(STATIC_LIBS) -o $@

# A cross build cannot run its tools, and takes SHARE from a native one.
SHARE ?= $(BUILD)/share
$(BUILD)/share: $(BINARIES) tools/manual.sh $(wildcard tools/manual/* docs/*.md docs/reference/*.md)
	$(call show,MANUAL) tools/manual.sh $(BUILD)/bin $@ $(TOOLS)

install: all $(SHARE) ## copy the tools, their manual and their units to DESTDIR/PREFIX
	@SHARE='$(abspath $(SHARE))' tools/install.sh install '$(abspath $(BUILD))' '$(abspath $(DESTDIR))' '$(PREFIX)'

uninstall: ## remove them again
	@tools/install.sh uninstall '$(abspath $(BUILD))' '$(abspath $(DESTDIR))' '$(PREFIX)'

# $(call for_arm64,TARGETS)
for_arm64 = sysroot=$$(tools/sysroot.sh) && libs=$$sysroot/usr/lib/aarch64-linux-gnu && \
	PKG_CONFIG_SYSROOT_DIR=$$sysroot PKG_CONFIG_LIBDIR=$$libs/pkgconfig $(MAKE) \
	CC=aarch64-linux-gnu-gcc BUILD=$(BUILD)/arm64 SKEL=$(BUILD)/arm64/skel \
	CPPFLAGS="-idirafter $$sysroot/usr/include -ffile-prefix-map=$$sysroot=" \
	LDFLAGS="-L$$libs -Wl,-rpath-link,$$libs:$$sysroot/lib/aarch64-linux-gnu" $(1)

arm64: ## cross-build the tools into build/arm64/bin
	+@$(call for_arm64,all)

dist: ## tarballs and .deb packages for x86-64 and arm64, in build/dist
	+$(call with_packages,build cross,all arm64 $(BUILD)/share)
	@tools/dist.sh $(BUILD)/dist $(abspath $(addprefix $(BUILD)/,share . arm64))

clean: ## remove what was built, but not the cached kernels
	rm -rf $(BUILD) $(SKEL)/*.h

help: ## list the targets
	@sed -n 's/^\([a-z0-9-]*\):.*## \(.*\)/\1\t\2/p' Makefile tests/tests.mk | expand -t 14

include tests/tests.mk
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
