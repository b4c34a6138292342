# Only the parsers, and what they call, are built again for libFuzzer.
FUZZ_SECONDS ?= 600
FUZZ_SOURCES := $(wildcard tests/fuzz/*.c)
FUZZED := $(filter $(addprefix user/,base/% arch/% elf/% dwarf/% unwind/% expr/% encode/% format/% report/% legacy/% \
	$(addprefix jit/,image.c index.c jitdump.c perf_map.c) uprobe/arguments.c uprobe/pattern.c \
	$(addprefix agent/,address.c config.c document.c endpoint.c job_config.c job_options.c labels.c) \
	$(addprefix source/syscalls/,constants.c decoder.c line.c structures.c table.c types.c) \
	runtime/% proc/procfs.c wait/file_lock.c),$(USER_SOURCES))
FUZZ_OBJECTS := $(patsubst %.c,$(BUILD)/fuzz/%.o,$(FUZZED) $(FUZZ_SOURCES))
FUZZ_FLAGS := -O1 -gline-tables-only -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all
RUN_FUZZ = TRACER=$(abspath $(BUILD)/tracer) PYTHONPATH=tests $(PYTHON) -m fuzz $< $(T)

.PHONY: fuzz test-fuzz

$(BUILD)/fuzz/%.o: %.c | $(GENERATED)
	@echo "  FUZZ  $<"
	$(Q)mkdir -p $(@D)
	$(Q)$(CLANG) $(USER_FLAGS) $(FUZZ_FLAGS) -MD -MP -c $< -o $@

# Its embedded page needs the assembler's search path, which clang spells otherwise.
$(BUILD)/fuzz/user/format/html/write.o: $(BUILD)/page.js
$(BUILD)/fuzz/user/format/html/write.o: USER_FLAGS += -I$(BUILD) -Iuser/format/html/page

$(BUILD)/fuzz/fuzz: $(FUZZ_OBJECTS) $(PROTO_STEMS:=.pb-c.o) $(patsubst %.c,$(BUILD)/%.o, \
		$(filter-out $(FUZZED) user/cmd/%,$(USER_SOURCES)))
	@echo "  LINK  $@"
	$(Q)$(CLANG) $(FUZZ_FLAGS) -Wl,--wrap=process_vm_readv -o $@ $^ $(LIBS)

fuzz: $(BUILD)/fuzz/fuzz $(BUILD)/tracer ## fuzz each parser (FUZZ_SECONDS=600 of CPU time; T=names picks some)
	$(Q)$(RUN_FUZZ) --seconds $(FUZZ_SECONDS)

test-fuzz: $(BUILD)/fuzz/fuzz $(BUILD)/tracer ## the same briefly, from the seeds alone
	$(Q)$(RUN_FUZZ) --runs 2000

-include $(FUZZ_OBJECTS:.o=.d)
