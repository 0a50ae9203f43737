# Tests, demo and lint. Included by the Makefile.

JOBS ?= $(shell nproc)

SANITIZERS := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all
UNIT_SOURCES := $(wildcard tests/unit/*.c)
WORKLOAD_BPF := $(wildcard tests/workloads/*.bpf.c)
WORKLOAD_SOURCES := $(filter-out $(WORKLOAD_BPF),$(wildcard tests/workloads/*.c))
WORKLOADS := $(WORKLOAD_SOURCES:tests/%.c=$(BUILD)/%) $(BUILD)/workloads/task32
WORKLOADS += $(if $(filter arm64,$(BPF_ARCH)),$(BUILD)/workloads/signed_calls)
WORKLOAD_SKELETONS := $(WORKLOAD_BPF:tests/workloads/%.bpf.c=$(SKEL)/%.skel.h)
SCRIPTS := .ci/run $(wildcard tools/*.sh tools/*/*.sh tests/*.sh tests/*/*.sh tests/vm/*/*.sh)

# Packages come first, and then a new make, which sees them.
with_packages = @tools/deps.sh $(1) && $(MAKE) -j$(JOBS) $(2)

.PHONY: deps demo test test-all durations soak torture debian13 stress bench shell lint format
.PHONY: run-demo test-programs test-all-programs arm64-guest

deps: ## install the packages that the build needs
	@tools/deps.sh build

demo: ## run all three tools on bundled workloads, in a VM; K=KERNEL picks the kernel
ifeq ($(K),arm64)
	+@tools/deps.sh build vm cross fleet && $(call for_arm64,-j$(JOBS) run-demo)
else
	+$(call with_packages,build vm,run-demo)
endif

run-demo: all workloads
	@BUILD=$(BUILD) SYSROOT=$(PKG_CONFIG_SYSROOT_DIR) tools/demo.sh

run_tests = tests/run.sh $(if $(K),--guests '$(K)') $(if $(T),'$(T)')

test: ## unit tests, and VM tests on stock kernels; T=PATTERN and K=GUEST pick some
	+$(call with_packages,build vm test,test-programs)
	@BUILD=$(BUILD) SUITE=$(if $(T)$(K),,quick) $(run_tests)

test-all: ## every guest, the packages and the other viewers; REST=1 leaves out what make test runs
	+$(call with_packages,build vm test kernel peers languages cross fleet,test-all-programs LANGUAGES=1)
	@BUILD=$(BUILD) ALL=1 SUITE=$(if $(REST),rest) $(run_tests)

durations: ## take the seconds of the last run's tests into tests/durations, which orders the queue
	@awk '!seen[$$2, $$3]++ && $$1 > 3' $(BUILD)/test-logs/durations tests/durations | LC_ALL=C sort -k2 -o tests/durations

soak: ## all three tools under load for half an hour, with flat memory
	@STRESS_SECONDS=$(or $(SECONDS),1800) PROBEKIT_BOOT_TIMEOUT=2700 PROBEKIT_MACHINE=smp $(MAKE) test-all K=trace T=soak/

torture: ## probe every function of the loader, libc and libstdc++, and samples of their instructions
	@TORTURE_SAMPLES=$(or $(SAMPLES),16) STRESS_SECONDS=7200 PROBEKIT_BOOT_TIMEOUT=22000 $(MAKE) test-all T=torture/

debian13: ## build in a Debian 13 tree, and run the tools' main jobs with the result; as root
	+$(call with_packages,build vm test debootstrap,test-programs)
	tools/try-debian13.sh $(BUILD)/debian13
	@tools/vm/initramfs.sh $(BUILD)/debian13/initramfs.cpio $(TOOLS:%=$(BUILD)/debian13/%) $(WORKLOADS) gojq tests/ docs/
	@echo 'GUEST=6.12 bash /tests/harness.sh vm/common/support/table | grep ^ok' >$(BUILD)/debian13/job
	@tools/vm/boot.sh --kernel 6.12 --machine counted --initramfs $(BUILD)/debian13/initramfs.cpio $(BUILD)/debian13/job

stress: ## preemptlat under load and CPU hotplug, for ten minutes per engine
	@STRESS_SECONDS=600 PROBEKIT_BOOT_TIMEOUT=3200 PROBEKIT_VM_CPUS=4 $(MAKE) test-all K=trace T=stress/

bench: ## what the tools cost, beside their peers; T=TOOL or T=startup picks one
	+$(call with_packages,build vm test kernel bench,test-programs $(BUILD)/bench/samples)
	@BUILD=$(BUILD) tools/bench/run.sh $(T)

shell: ## a shell in a guest that has the tools; K=KERNEL picks the kernel
	+$(call with_packages,build vm test,test-programs)
	@tools/vm/boot.sh --kernel '$(or $(K),newest)' --initramfs $(BUILD)/initramfs.cpio --shell

lint: ## clang-format, clang-tidy, shellcheck and flake8 on all code, and the rules of the layout
	+$(call with_packages,build test lint,run-lint)

format: ## lay the C code out
	@clang-format -i $(C_FILES)

.PHONY: workloads
workloads: $(WORKLOADS)
FUZZERS := $(patsubst tests/%.c,$(BUILD)/%,$(wildcard tests/fuzz/*.c))
test-programs: $(FUZZERS) $(BUILD)/oracles/against_objdump $(BUILD)/unit $(BUILD)/initramfs.cpio \
	$(if $(filter sanitized,$(or $(K),sanitized)),$(BUILD)/sanitized/initramfs.cpio)

# In two steps: under .SECONDARY, make would not build the languages for a guest that is up to date without them.
test-all-programs: $(BUILD)/languages/server arm64-guest $(BUILD)/unit-sanitized
	+@$(MAKE) test-programs

arm64-guest:
	+@$(call for_arm64,$(BUILD)/arm64/initramfs.cpio)

sanitized = $(patsubst %.c,$(BUILD)/obj/sanitized/%.o,$(1))
$(BUILD)/sanitized/libprobekit.a: $(call sanitized,$(filter-out $(MAINS),$(USER_SOURCES)))
	$(call show,AR) rm -f $@; $(AR) qcsD $@ $^

$(BUILD)/unit-sanitized: $(call sanitized,$(UNIT_SOURCES)) $(BUILD)/sanitized/libprobekit.a
	$(call show,LINK) $(CC) $(SANITIZERS) -pthread $^ \
		$$($(PKG_CONFIG) --libs criterion $(PACKAGES)) -liberty -o $@

# With the runtimes linked in, both sanitizers write their reports where the harness asks.
$(BUILD)/sanitized/bin/%: $(BUILD)/obj/sanitized/user/%/main.o $(BUILD)/sanitized/libprobekit.a
	$(call show,LINK) $(CC) $(SANITIZERS) -static-libasan -static-libubsan -pthread $^ $(LIBBPF_HOOKS) -l:libbpf.a \
		$$($(PKG_CONFIG) --libs $(filter-out libbpf,$(PACKAGES))) -liberty -o $@

$(BUILD)/obj/sanitized/%.o: %.c $(BUILD)/settings | $(SKELETONS)
	$(call show,CC) $(CC) $(USER_FLAGS) -w $(SANITIZERS) -MD -MP -c $< -o $@

$(BUILD)/unit: $(call objects,$(UNIT_SOURCES)) $(LIBRARY)
	$(call show,LINK) $(CC) $(CFLAGS) $(LDFLAGS) -pthread $^ \
		$$($(PKG_CONFIG) --libs criterion $(PACKAGES)) -liberty -o $@

$(SKEL)/%.skel.h: $(BUILD)/obj/tests/workloads/%.bpf.o
	$(call show,SKEL) $(BPFTOOL) gen skeleton $< name $*_bpf >$@

$(BUILD)/oracles/%: $(BUILD)/obj/tests/oracles/%.o $(LIBRARY)
	$(call show,LINK) $(CC) $(CFLAGS) $(LDFLAGS) $^ -o $@

$(BUILD)/bench/samples: $(call objects,tools/bench/samples.c) $(LIBRARY)
	$(call show,LINK) $(CC) $(CFLAGS) $(LDFLAGS) -static -pthread $^ $(STATIC_LIBS) -o $@

# Their answers depend on how they are compiled, so CFLAGS does not apply.
$(BUILD)/workloads/%: tests/workloads/%.c $(wildcard tests/workloads/*.h) $(WORKLOAD_SKELETONS) \
		$(BUILD)/settings
	$(call show,CC) $(CC) $(USER_FLAGS) $(CPPFLAGS) -O2 $(WORKLOAD_FLAGS) $< $(LDFLAGS) -Wl,--as-needed -lbpf -o $@

$(BUILD)/workloads/callees $(BUILD)/workloads/origins: WORKLOAD_FLAGS := -g

$(BUILD)/workloads/signed_calls: tests/workloads/calls.c tests/workloads/workload.h $(BUILD)/settings
	$(call show,CC) $(CC) $(USER_FLAGS) $(CPPFLAGS) -O2 -mbranch-protection=standard $< $(LDFLAGS) -o $@

$(BUILD)/workloads/task32: tests/workloads/task32.S
	$(call show,AS) $(CLANG) -target $(if $(filter arm64,$(BPF_ARCH)),armv7a-linux-gnueabi,i386-linux-gnu) \
		-nostdlib -static -fuse-ld=lld $< -o $@

$(BUILD)/corpus/pie: $(wildcard tests/corpus/* tests/filters/* examples/* include/*/*)
	$(call show,CORPUS) tests/corpus/build.sh $(@D)

# Programs in C++, Rust and Go. Only `make test-all` has their compilers, and sets LANGUAGES.
$(BUILD)/languages/server: $(wildcard tests/languages/*)
	$(call show,CORPUS) tests/languages/build.sh $(@D) $(BPF_ARCH)

# libFuzzer targets, with the code under test built again under the sanitizers.
FUZZED := $(addprefix user/lib/,$(addprefix base/,alloc.c error.c notes.c paths.c table.c text.c) cli/values.c \
		$(addprefix output/,folded.c json.c report.c text.c) symbols/build_id.c symbols/frame.c symbols/sections.c) \
	$(addprefix user/probesample/recording/,contents.c metadata.c reader.c strings.c) \
	$(filter-out %/command.c,$(wildcard user/probesample/expr/*.c user/probesample/replay/*.c))
$(BUILD)/obj/fuzz/%.o: %.c $(BUILD)/settings
	$(call show,CC) $(CLANG) $(USER_FLAGS) -w $(SANITIZERS) -fsanitize=fuzzer-no-link -MD -MP -c $< -o $@

# $(call fuzzer_of,NAME,SOURCES): those are built under the sanitizers, and the rest is as it ships.
define fuzzer_of
$(BUILD)/fuzz/$(1): $(patsubst %.c,$(BUILD)/obj/fuzz/%.o,tests/fuzz/$(1).c $(wildcard $(2))) $(LIBRARY)
	$$(call show,LINK) $(CLANG) $(SANITIZERS) -fsanitize=fuzzer $$^ \
		$$$$($(PKG_CONFIG) --libs $(PACKAGES)) -liberty -o $$@
endef
$(eval $(call fuzzer_of,decoder,user/probesample/code/*.c))
$(eval $(call fuzzer_of,names,user/probesample/sites/*names.c user/lib/symbols/demangle.c))
$(eval $(call fuzzer_of,go_table,user/lib/symbols/go_table.c))
$(eval $(call fuzzer_of,python,$(addprefix user/lib/python/,frames.c layout.c lines.c)))
$(eval $(call fuzzer_of,package_index,user/probesample/dwarf/package_index.c))

$(BUILD)/fuzz/%: $(BUILD)/obj/fuzz/tests/fuzz/%.o $(FUZZED:%.c=$(BUILD)/obj/fuzz/%.o)
	$(call show,LINK) $(CLANG) $(SANITIZERS) -fsanitize=fuzzer $^ -lbpf -ldw -lelf -ljansson -lz -o $@

# The oracles and real programs that the guest has beside ours.
GUEST_PROGRAMS := gojq strace perf redis-server redis-benchmark redis-cli setpriv prlimit chrt hackbench bpftool tmux setarch
ifeq ($(BPF_ARCH),arm64)
GUEST_PROGRAMS := gojq chrt
else
GUEST_CORPUS := $(BUILD)/corpus/
endif
GUEST_LANGUAGES := $(if $(LANGUAGES)$(wildcard $(BUILD)/languages/server),$(BUILD)/languages/)
GUEST_FILES := $(WORKLOADS) $(GUEST_CORPUS:%=%pie) $(GUEST_LANGUAGES:%=%server) $(wildcard tests/*.sh tests/vm/*/* tests/fixtures/*) \
	docs/support.md docs/recipes.md tools/vm/initramfs.sh tools/vm/init.sh
$(BUILD)/initramfs.cpio: $(BINARIES) $(GUEST_FILES)
$(BUILD)/sanitized/initramfs.cpio: $(TOOLS:%=$(BUILD)/sanitized/bin/%) $(GUEST_FILES)
$(BUILD)/initramfs.cpio $(BUILD)/sanitized/initramfs.cpio:
	$(call show,CPIO) SYSROOT=$(PKG_CONFIG_SYSROOT_DIR) tools/vm/initramfs.sh $@ $(TOOLS:%=$(@D)/bin/%) \
		$(WORKLOADS) $(GUEST_PROGRAMS) tests/ docs/ $(GUEST_CORPUS) $(GUEST_LANGUAGES)

C_FILES := $(wildcard bpf/*.[ch] bpf/*/*.h vmlinux/*.h user/*/*.[ch] user/*/*/*.[ch] tests/*/*.[ch] tools/*.h tools/*/*.c include/*/*.h examples/*.c)
TIDY_BPF := $(addprefix tidy/,$(filter %.bpf.c,$(C_FILES)))
TIDY_USER := $(addprefix tidy/,$(filter-out %.bpf.c %.h,$(C_FILES)))

.PHONY: run-lint check-layout check-format check-scripts $(TIDY_BPF) $(TIDY_USER)
run-lint: check-layout check-format check-scripts $(TIDY_BPF) $(TIDY_USER)

check-layout:
	@tools/check-layout.sh

check-format:
	@clang-format --dry-run --Werror $(C_FILES)

check-scripts:
	@shellcheck -x $(SCRIPTS)
	@flake8 --max-line-length 100 $(wildcard tests/*/*.py)

tidy = @out=$$(clang-tidy --quiet $(1) -- $(2) 2>&1) || { echo "$$out"; false; }

$(TIDY_BPF): tidy/%:
	$(call tidy,$*,$(BPF_FLAGS) -I/usr/include/$(shell $(CC) -dumpmachine))

$(TIDY_USER): tidy/%: $(SKELETONS) $(WORKLOAD_SKELETONS)
	$(call tidy,$*,$(USER_FLAGS) -include tools/analyzer.h)
