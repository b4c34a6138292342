# `make` builds build/tracer and installs nothing. `make help` lists the rest.

VERSION := 0.2.0
# ARCH=arm64 on another machine builds against Debian's packages, unpacked under build/arm64.
IS_CROSS := $(and $(filter arm64,$(ARCH)),$(filter-out aarch64,$(shell uname -m)))
BUILD ?= build$(if $(IS_CROSS),/arm64)$(if $(SANITIZE),/sanitize)
ifdef IS_CROSS
export TARGET_ROOT := $(abspath build/arm64/root)
export TOOL_PREFIX := aarch64-linux-gnu-
CROSS_FLAGS := --sysroot=$(TARGET_ROOT)
override CC := $(TOOL_PREFIX)gcc $(CROSS_FLAGS)
CROSS_TIDY_FLAGS := --target=aarch64-linux-gnu $(CROSS_FLAGS)
endif
CLANG ?= clang
BPFTOOL ?= $(firstword $(shell command -v bpftool) /usr/sbin/bpftool)
PYTHON ?= /usr/bin/python3
CFLAGS ?= -O2 -g
PREFIX ?= /usr/local
export PYTHONDONTWRITEBYTECODE := 1

# Each architecture is a folder in user/arch. Any folder with the name of another is left out.
ARCH_NAME := $(if $(IS_CROSS),aarch64,$(firstword $(subst -, ,$(shell $(CC) -dumpmachine 2> /dev/null || uname -m))))
OTHER_ARCHES := $(filter-out $(ARCH_NAME),$(notdir $(patsubst %/,%,$(wildcard user/arch/*/))))
export ARCH_NAME
ifeq ($(wildcard user/arch/$(ARCH_NAME)),)
$(error tracer has not been ported to $(ARCH_NAME); user/arch/architecture.h says what that takes)
endif
include user/arch/$(ARCH_NAME)/arch.mk
ARCH_FLAGS := -DARCH_REGISTERS_HEADER='"arch/$(ARCH_NAME)/registers.h"' \
	-DARCH_BPF_HEADER='"arch/$(ARCH_NAME).h"'
sources_in = $(sort $(shell find $1 -name '*.c' $(OTHER_ARCHES:%=! -path '*/%/*')))

WARNINGS := -Wall -Wextra -Wno-unused-parameter -Wshadow -Wundef $(if $(WERROR),-Werror)
SANITIZERS := $(if $(SANITIZE),-fsanitize=address -fsanitize=undefined -fno-sanitize-recover=all)
# With -fno-math-errno, square roots need no libm, which every start would have to load.
USER_FLAGS := -std=gnu11 -fno-math-errno -D_GNU_SOURCE -DTRACER_VERSION='"$(VERSION)"' -pthread \
	-Iuser -Iinclude -isystem $(BUILD)/bpf -isystem $(BUILD)/proto $(ARCH_FLAGS) $(WARNINGS) \
	-Wmissing-prototypes -Wstrict-prototypes
HARDENING := -fstack-protector-strong $(if $(SANITIZE),,-D_FORTIFY_SOURCE=2)
BPF_FLAGS := -target bpf -mcpu=v3 -std=gnu11 -O2 -g -Ibpf -Iinclude -Iuser -Ivmlinux $(ARCH_FLAGS) $(WARNINGS)
LIBS := -lbpf -lelf -lz -ldeflate -llzma -lzstd -lcjson -lprotobuf-c -lncursesw -ltinfo -liberty \
	$(ARCH_LIBS) -lm -pthread
# As shared libraries, gcc's two runtimes do not share a log.
RUNTIMES := $(if $(SANITIZE),$(if $(findstring clang,$(CC)),,-static-libasan -static-libubsan))
LINK = $(CC) $(CFLAGS) $(SANITIZERS) $(RUNTIMES) -Wl,-z,relro,-z,now $(LDFLAGS) -o $@ $^ $(LIBS)

BPF_SOURCES := $(wildcard bpf/*.bpf.c)
SKELETONS := $(BPF_SOURCES:bpf/%.bpf.c=$(BUILD)/bpf/%.skel.h)
USER_SOURCES := $(call sources_in,user)
PROTOS := $(wildcard user/format/*/*.proto)
PROTO_STEMS := $(addprefix $(BUILD)/proto/,$(basename $(notdir $(PROTOS))))
GENERATED := $(SKELETONS) $(PROTO_STEMS:=.pb-c.h)
USER_OBJECTS := $(USER_SOURCES:%.c=$(BUILD)/%.o) $(PROTO_STEMS:=.pb-c.o)
UNIT_SOURCES := $(call sources_in,tests/unit)
UNIT_OBJECTS := $(UNIT_SOURCES:%.c=$(BUILD)/%.o)
FORMATTED := $(shell find bpf include vmlinux user tests -name '*.[ch]' -o -name '*.cpp')
PAGE_SCRIPTS := $(addprefix user/format/html/page/,$(addsuffix .js,text packed data time view selection \
	search filters live colours tree flame strip table functions sources chosen histogram rows \
	backtrace threads waits holdings changes figures health main))
SCRIPTS := .ci/run $(wildcard tools/*.sh)
Q := $(if $(V),,@)

.PHONY: all help install uninstall deb dist test-builds image demo test test-unit test-e2e test-combinations bench format tidy-architecture lint clean
.DELETE_ON_ERROR:
.SECONDARY:

all: $(BUILD)/tracer ## build build/tracer (ARCH=arm64: build/arm64/tracer; SANITIZE=1; WERROR=1; V=1)

help: ## list the targets
	@sed -n 's/^\([a-z_.0-9-]*\):.*## /\1|/p' Makefile tests/*/*.mk | awk -F'|' '{ printf "%-24s%s\n", $$1, $$2 }'

$(BUILD)/toolchain-checked:
	$(Q)$(if $(IS_CROSS),tools/arm64-root.sh build)
	$(Q)tools/check-toolchain.sh '$(CC)' '$(CLANG)' '$(BPFTOOL)' $(ARCH_LIBS_HEADER)
	$(Q)mkdir -p $(@D) && touch $@

$(BUILD)/bpf/%.bpf.o: bpf/%.bpf.c | $(BUILD)/toolchain-checked
	@echo "  BPF   $<"
	$(Q)mkdir -p $(@D)
	$(Q)$(CLANG) $(BPF_FLAGS) -MMD -MP -c $< -o $@

# Linking drops the DWARF, which would otherwise be embedded too.
$(BUILD)/bpf/%.skel.h: $(BUILD)/bpf/%.bpf.o tools/check_bpf_stack.py
	$(Q)$(PYTHON) tools/check_bpf_stack.py $<
	$(Q)$(BPFTOOL) gen object $(@D)/$*.linked.o $<
	$(Q)$(BPFTOOL) gen skeleton $(@D)/$*.linked.o name $*_bpf > $@

vpath %.proto $(dir $(PROTOS))

$(BUILD)/proto/%.pb-c.c $(BUILD)/proto/%.pb-c.h: %.proto | $(BUILD)/toolchain-checked
	@echo "  PROTO $<"
	$(Q)mkdir -p $(@D) && protoc-c --proto_path=$(<D) --c_out=$(@D) $<

$(BUILD)/proto/%.o: $(BUILD)/proto/%.c
	$(Q)$(CC) $(HARDENING) $(CPPFLAGS) $(CFLAGS) $(SANITIZERS) -c $< -o $@

# Skeletons count as system headers, so -MMD would not list them.
$(BUILD)/%.o: %.c | $(GENERATED)
	@echo "  CC    $<"
	$(Q)mkdir -p $(@D)
	$(Q)$(CC) $(USER_FLAGS) $(HARDENING) $(CPPFLAGS) $(CFLAGS) $(SANITIZERS) -MD -MP -c $< -o $@

# The version is set in this file.
$(patsubst %.c,$(BUILD)/%.o,$(shell grep -rl TRACER_VERSION user)): Makefile

# The HTML report's own code, which format/html/write.c embeds.
$(BUILD)/page.js: $(PAGE_SCRIPTS)
	$(Q)mkdir -p $(@D) && cat $^ > $@

$(BUILD)/user/format/html/write.o: $(BUILD)/page.js user/format/html/page/style.css user/format/html/page/body.html
$(BUILD)/user/format/html/write.o: USER_FLAGS += -Wa,-I$(BUILD),-Iuser/format/html/page

$(BUILD)/tracer: $(USER_OBJECTS)
	@echo "  LINK  $@"
	$(Q)$(LINK)

$(UNIT_OBJECTS): USER_FLAGS += -Itests/unit -Ibpf
$(BUILD)/unit-tests: $(UNIT_OBJECTS) $(filter-out $(BUILD)/user/cmd/%,$(USER_OBJECTS))
	@echo "  LINK  $@"
	$(Q)$(LINK) -lcmocka

MANUALS := $(addprefix $(BUILD)/manuals/,tracer.1 tracer.bash tracer.zsh)

# They are made from tracer's own help, so that must be a tracer which runs here.
RUNNABLE := $(if $(IS_CROSS),build,$(BUILD))/tracer
ifdef IS_CROSS
.PHONY: $(RUNNABLE)
$(RUNNABLE):
	$(Q)env -u TARGET_ROOT -u TOOL_PREFIX $(MAKE) --no-print-directory ARCH= BUILD=build all
endif

$(BUILD)/manuals/%: tools/templates/%.in tools/from_help.py $(RUNNABLE)
	$(Q)mkdir -p $(@D) && $(PYTHON) tools/from_help.py $(RUNNABLE) $< > $@

install: $(BUILD)/tracer $(MANUALS) ## install with the manuals (PREFIX=/usr/local, DESTDIR=)
	$(Q)tools/install.sh $(BUILD) '$(DESTDIR)$(PREFIX)'

uninstall: ## remove what install put there
	$(Q)tools/install.sh --remove '$(DESTDIR)$(PREFIX)'

deb: $(BUILD)/tracer $(MANUALS) ## build build/tracer_VERSION_ARCH.deb
	$(Q)tools/make-deb.sh $(BUILD) $(VERSION)

# Unlike a RUNPATH, an RPATH also serves our libraries' own needs.
$(BUILD)/tracer-relocatable: $(USER_OBJECTS)
	@echo "  LINK  $@"
	$(Q)$(LINK) -Wl,--disable-new-dtags,-rpath,'$$ORIGIN/../lib/tracer'

dist: $(BUILD)/tracer-relocatable $(MANUALS) ## build a tarball that brings its own libraries
	$(Q)tools/make-dist.sh $(BUILD) $(VERSION)

image: $(BUILD)/tracer ## build build/tracer-image.tar, an OCI image
	$(Q)tools/make-image.sh $(BUILD)/tracer $(BUILD)/tracer-image.tar $(VERSION)

demo: ## as root: install what is missing, build, and profile a real program
	$(Q)tools/install-packages.sh build
	$(Q)$(MAKE) --no-print-directory -j$$(nproc) all
	$(Q)tools/demo.sh $(BUILD)/tracer

test: ## as root: install what is missing, and run all tests
	$(Q)tools/install-packages.sh build test
	$(Q)$(MAKE) --no-print-directory -j$$(nproc) all $(BUILD)/unit-tests
	$(Q)$(MAKE) --no-print-directory test-unit test-e2e test-kernels-short

test-unit: $(BUILD)/unit-tests ## the tests that need no privilege
	$(Q)$<

test-e2e: $(BUILD)/tracer ## as root: the tests on real programs (T=pattern picks some)
	$(Q)TRACER=$(abspath $<) $(PYTHON) -m pytest tests/e2e $(if $(T),-k '$(T)')

test-combinations: $(BUILD)/tracer ## as root: every command, target, language and history; slow (T=pattern)
	$(Q)TRACER=$(abspath $<) TRACER_COMBINATIONS=all $(PYTHON) -m pytest \
		tests/e2e/test_combinations.py $(if $(T),-k '$(T)')

test-builds: ## as root: other compilers, a fresh clone and Debian 13; slow (T=name picks some)
	$(Q)tools/install-packages.sh build test toolchains
	$(Q)PYTHON=$(PYTHON) tools/test-builds.sh $(T)

bench: ## as root: measure tracer beside its peers (T=name picks some)
	$(Q)tools/install-packages.sh build test bench
	$(Q)$(MAKE) --no-print-directory -j$$(nproc) all
	$(Q)TRACER=$(abspath $(BUILD)/tracer) PYTHONPATH=tests $(PYTHON) -m bench $(T)

include tests/fuzz/fuzz.mk tests/vm/kernels.mk tests/vm/engines.mk

format: ## lay out all C code
	$(Q)clang-format -i $(FORMATTED)

TIDY_STAMPS := $(patsubst %,$(BUILD)/tidy/%.ok,$(USER_SOURCES) $(UNIT_SOURCES) $(FUZZ_SOURCES) \
	$(BPF_SOURCES) $(wildcard tests/targets/*.c tests/targets/*.cpp))

# The analyzer follows fewer paths in a function than by default, which would take minutes.
TIDY_DEPTH := -Xclang -analyzer-config -Xclang max-nodes=50000

$(BUILD)/tidy/%.ok: % .clang-tidy $(filter %.h,$(FORMATTED)) | $(GENERATED)
	$(Q)clang-tidy --quiet $< -- $(TIDY_FLAGS) $(TIDY_DEPTH) 2> >(grep -v 'warnings\? generated' >&2)
	$(Q)mkdir -p $(@D) && touch $@

$(BUILD)/tidy/%: SHELL := /bin/bash
$(BUILD)/tidy/%: TIDY_FLAGS = $(CROSS_TIDY_FLAGS) $(USER_FLAGS) -Itests/unit -Ibpf
$(BUILD)/tidy/bpf/%: TIDY_FLAGS = $(BPF_FLAGS)
$(BUILD)/tidy/tests/targets/%: TIDY_FLAGS = -D_GNU_SOURCE $(WARNINGS)
$(BUILD)/tidy/tests/targets/%.cpp.ok: TIDY_FLAGS = -std=gnu++17 $(WARNINGS)

# One BPF program is enough to reach the architecture's header, and every runtime's reader.
tidy-architecture: $(BUILD)/tidy/bpf/profile.bpf.c.ok \
	$(foreach stamp,$(TIDY_STAMPS),$(if $(findstring /$(ARCH_NAME)/,$(stamp)),$(stamp)))

lint: $(TIDY_STAMPS) ## check the layout and the layers, and run clang-tidy, flake8, mypy, shellcheck and eslint
	$(Q)clang-format --dry-run --Werror $(FORMATTED)
	$(Q)$(PYTHON) tools/check_layers.py
	$(Q)$(PYTHON) tools/check_architecture.py
	$(Q)$(PYTHON) tools/check_languages.py
	$(Q)$(PYTHON) -m flake8 tests tools
	$(Q)$(PYTHON) -m mypy --strict $(wildcard tools/*.py)
	$(Q)shellcheck -x $(SCRIPTS) tools/templates/tracer.bash.in
	$(Q)NODE_PATH=/usr/share/nodejs eslint -f unix $(PAGE_SCRIPTS)

compile_commands.json: $(GENERATED) $(USER_SOURCES) $(UNIT_SOURCES) ## for clangd
	$(Q)$(PYTHON) tools/compile_commands.py $(USER_SOURCES) $(UNIT_SOURCES) -- \
		$(CC) $(USER_FLAGS) -Itests/unit -Ibpf > $@

clean: ## remove all that was built
	rm -rf build compile_commands.json

-include $(USER_OBJECTS:.o=.d) $(UNIT_OBJECTS:.o=.d) $(BPF_SOURCES:%.c=$(BUILD)/%.d)
