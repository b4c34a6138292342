#include <dwarf.h>
#include <execinfo.h>
#include <signal.h>
#include <ucontext.h>

#include "base/fs.h"
#include "proc/tracker.h"
#include "unit.h"
#include "unwind/cfi.h"
#include "unwind/dwarf_expr.h"
#include "unwind/site.h"
#include "unwind/step.h"
#include "unwind/unwind.h"

extern void *__libc_stack_end;

/* Where the kernel's signal frame has its ucontext_t. */
#ifdef ARCH_IS_X86_64
#define CONTEXT_AT 0
#else
#define CONTEXT_AT sizeof(siginfo_t)
#endif

static struct unwind_input input_here(const ucontext_t *context, const struct process *process)
{
	struct frame_layout layout = arch.signal_frame();
	struct unwind_input input = { .process = process, .registers.known = ALL_REGISTERS };

	for (int number = 0; number < REG_COUNT; number++)
		memcpy(&input.registers.values[number],
		       (const char *)context + layout.saved_at[number] - CONTEXT_AT, 8);
	return input;
}

/* The sanitizer must not see this read of other frames' locals. */
__attribute__((no_sanitize("address"), noinline)) static uint8_t *copy_stack(uint64_t from,
									     size_t size)
{
	uint8_t *copy = xcalloc(size, 1);

	for (size_t i = 0; i < size; i++)
		copy[i] = ((volatile uint8_t *)from)[i];
	return copy;
}

TEST(own_stack_equals_libgccs_and_a_damaged_one_ends)
{
	struct tracker *tracker =
		tracker_new(&(struct target){ 0 }, (struct tracker_listener){ 0 }, false);
	struct unwinder *unwinder = unwinder_new();
	unwound_vec frames = { 0 };
	void *truth[64];
	int depth = backtrace(truth, ARRAY_SIZE(truth));
	ucontext_t context;

	getcontext(&context);
	struct unwind_input input = input_here(&context, tracker_adopt(tracker, getpid()));
	uint64_t sp = input.registers.values[REG_SP], size = (uint64_t)__libc_stack_end - sp;
	AUTO_FREE uint8_t *bytes = copy_stack(sp, size);

	input.memory.pieces[PIECE_THREAD] = (struct stack_piece){ sp, size, bytes };
	assert_int_equal(unwind(unwinder, &input, &frames), UNWIND_COMPLETE);
	require(frames.count > 4 && frames.count <= (size_t)depth);
	for (size_t i = 1; i < frames.count; i++)
		assert_int_equal(frames.items[frames.count - i].address + 1, truth[depth - i]);

	input.memory.pieces[PIECE_THREAD].size = 64;
	input.is_clipped = true;
	assert_int_equal(unwind(unwinder, &input, &frames), UNWIND_STACK_LIMIT);
	input.memory.pieces[PIECE_THREAD].size = size;
	for (int i = 0; i < 2000; i++) {
		random_damage(bytes, size);
		unwind(unwinder, &input, &frames);
		assert_in_range(frames.count, 1, size / 8);
	}
	vec_free(&frames);
	unwinder_free(unwinder);
	tracker_free(tracker);
}

struct own_stack {
	struct unwind_input input;
	uint8_t *bytes;
	size_t size;
};

/* Copies the stack from some calls further in. Each level has a frame of a random size. */
__attribute__((noinline)) static void copy_from_depth(const struct process *process, int depth,
						      struct own_stack *stack)
{
	volatile char padding[1 + random_below(2) * 64];
	ucontext_t context;

	padding[0] = 0;
	if (depth) {
		copy_from_depth(process, depth - 1, stack);
	} else {
		getcontext(&context);
		stack->input = input_here(&context, process);
		uint64_t sp = stack->input.registers.values[REG_SP];

		stack->size = (uint64_t)__libc_stack_end - sp;
		stack->bytes = copy_stack(sp, stack->size);
		stack->input.memory.pieces[PIECE_THREAD] =
			(struct stack_piece){ sp, stack->size, stack->bytes };
	}
	padding[0]++;
}

TEST(earlier_stacks_never_change_how_a_stack_is_unwound)
{
	struct tracker *tracker =
		tracker_new(&(struct target){ 0 }, (struct tracker_listener){ 0 }, false);
	struct process *process = tracker_adopt(tracker, getpid());
	struct unwinder *unwinder = unwinder_new();
	unwound_vec frames = { 0 }, expected = { 0 };
	int whole = 0, cut = 0;

	for (int i = 0; i < 3000; i++) {
		struct own_stack stack;

		copy_from_depth(process, (int)random_below(12), &stack);
		for (int j = (int)random_below(2) * 40; j > 0; j--)
			stack.bytes[random_below(stack.size)] ^= 8 << random_below(5);
		/* Now and then, other code is mapped over one of the callers for a while. */
		if (i % 500 == 499) {
			uint64_t address = frames.items[random_below(frames.count)].address;
			const struct mapping *found = process_find_mapping(process, address, i);
			struct mapping old = found ? *found : (struct mapping){ 0 };

			object_ref(old.object);
			process_add_mapping(process,
					    (struct mapping){ old.start, old.end, .born_ns = i,
							      .kind = MAPPING_GENERATED });
			old.born_ns = i + 3;
			process_add_mapping(process, old);
		}
		stack.input.time_ns = i;
		enum unwind_end end = unwind(unwinder, &stack.input, &frames);

		/* What another process has left is of no use, so this unwinds every frame. */
		stack.input.tid = 1;
		stack.input.first_sp = 1 + i;
		assert_int_equal(end, unwind(unwinder, &stack.input, &expected));
		assert_int_equal(frames.count, expected.count);
		assert_memory_equal(frames.items, expected.items,
				    frames.count * sizeof(*frames.items));
		++*(end ? &cut : &whole);
		free(stack.bytes);
	}
	assert_true(whole > 1500 && cut > 100);
	vec_free(&frames);
	vec_free(&expected);
	unwinder_free(unwinder);
	tracker_free(tracker);
}

static enum step_result take_innermost(const struct runtime_stack *stack, struct unwinder *unwinder,
				       struct position *callee, struct position *caller)
{
	assert_int_equal(callee->is_first_offer, callee->depth == 0);
	if (callee->depth)
		return STEP_DECLINED;
	require(callee->site && !step_try_rule(unwinder, &callee->site->rule, callee, caller));
	return STEP_TAKEN;
}

static enum step_result take_none(const struct runtime_stack *stack, struct unwinder *unwinder,
				  struct position *callee, struct position *caller)
{
	assert_int_equal(callee->is_first_offer, callee->depth == 1);
	callee->frame.identity[0] = callee->is_first_offer;
	return STEP_DECLINED;
}

TEST(a_runtime_learns_of_each_new_stack_though_another_takes_its_innermost_frame)
{
	struct tracker *tracker =
		tracker_new(&(struct target){ 0 }, (struct tracker_listener){ 0 }, false);
	const struct unwind_helper helpers[] = { { .step = take_innermost },
						 { .step = take_none } };
	struct unwinder *unwinder = unwinder_new();
	unwound_vec frames = { 0 };
	struct own_stack stack;

	copy_from_depth(tracker_adopt(tracker, getpid()), 3, &stack);
	stack.input.helpers = helpers;
	stack.input.helper_count = ARRAY_SIZE(helpers);
	for (int i = 0; i < 2; i++) {
		assert_int_equal(unwind(unwinder, &stack.input, &frames), UNWIND_COMPLETE);
		require(frames.count > 2);
		assert_int_equal(frames.items[1].identity[0], 1);
	}
	free(stack.bytes);
	vec_free(&frames);
	unwinder_free(unwinder);
	tracker_free(tracker);
}

/* Counts the instructions of a function at which the inferred frame is the declared one. */
static void compare_function(struct object *object, struct cfi *cfi, struct vaddr_range range,
			     int *agreeing, int *all)
{
	CLEANUP(blob_free) struct blob blob = { 0 };
	struct frame_layout layout;
	struct rule rule;
	struct insn insn;

	require(!object_read_vaddr(object, range.start, range.end - range.start, &blob));
	struct code code = { blob.bytes, blob.size, range.start };

	/* A .cold piece is no function's start. */
	if (cfi_find_rule(cfi, range.start, &rule) || rule.cfa_offset != ARCH_CALL_PUSH_BYTES ||
	    blob.size > 1500)
		return;
	for (uint64_t at = range.start; insn_decode(&code, at, &insn) == 0; at += insn.length) {
		if (insn.is_padding || random_below(8) || cfi_find_rule(cfi, at, &rule) ||
		    rule.cfa_register != REG_SP)
			continue;
		bool is_found = arch.infer_frame(&code, at, &layout) == 0;

		if (is_found && layout.cfa_register == REG_FP &&
		    rule.registers[REG_FP].kind != LOCATION_AT_OFFSET)
			continue;
		++*all;
		*agreeing +=
			is_found && layout.cfa_offset == (layout.cfa_register == REG_FP ?
								  -rule.registers[REG_FP].value :
								  rule.cfa_offset);
	}
}

static struct object *own_libc(void)
{
	AUTO_FREE char *maps = fs_read_text("/proc/self/maps");
	struct mapping_record record;
	struct object *object = NULL;

	for (char *rest = maps; !object && procfs_next_mapping(&rest, &record);)
		if (has_suffix(record.path, "/libc.so.6"))
			object_open(record.path, &object);
	require(object);
	return object;
}

TEST(inferred_frames_agree_with_the_compilers_rules)
{
	CLEANUP(object_unref_at) struct object *libc = own_libc();
	CLEANUP(cfi_free_at) struct cfi *cfi = NULL;
	const struct section *text = object_section(libc, ".text");
	struct vaddr_range range;
	int agreeing = 0, all = 0;

	require(text && !cfi_open(libc, CFI_EH_FRAME, &cfi));
	for (uint64_t at = text->header.sh_addr; at < text->header.sh_addr + text->header.sh_size;
	     at = range.end)
		if (cfi_find_function(cfi, at, &range) == 0)
			compare_function(libc, cfi, range, &agreeing, &all);
	print_message("%d of %d agree\n", agreeing, all);
	assert_true(all > 5000 && agreeing >= all * 0.99);
}

TEST(damaged_files_give_rules_or_none)
{
	CLEANUP(object_unref_at) struct object *original = NULL;
	CLEANUP(blob_free) struct blob blob = { 0 };
	struct file_cache *cache = file_cache_new(NULL);
	int with_rules = 0;

	original = file_cache_vdso(cache);
	file_cache_free(cache);
	require(original && !object_read(original, 0, original->status.st_size, &blob));
	for (int i = 0; i < 1500; i++) {
		AUTO_FREE uint8_t *bytes = memcpy(xcalloc(blob.size, 1), blob.bytes, blob.size);
		CLEANUP(object_unref_at) struct object *object = NULL;
		struct site site;

		for (int j = 0; j < 20; j++)
			random_damage(bytes, blob.size);
		if (object_from_memory(bytes, blob.size, "damaged", &object))
			continue;
		for (int j = 0; j < 10; j++) {
			site_describe(object, random_below(blob.size), &site);
			with_rules += site.source != RULE_NONE;
		}
	}
	assert_true(with_rules > 100);
}

TEST(overlapping_segments_cause_no_read_past_a_buffer)
{
	const uint64_t vaddr = 0x10000, site_vaddr = vaddr + 0x3f;
	struct {
		Elf64_Ehdr header;
		Elf64_Phdr segments[2];
		uint8_t code[128];
	} file = {
		.header = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
					 ELFDATA2LSB, EV_CURRENT },
			    .e_type = ET_DYN,
			    .e_machine = arch.elf_machine,
			    .e_version = EV_CURRENT,
			    .e_phoff = sizeof(Elf64_Ehdr),
			    .e_ehsize = sizeof(Elf64_Ehdr),
			    .e_phentsize = sizeof(Elf64_Phdr),
			    .e_phnum = 2 },
	};

	/* The first segment ends at each of the bytes before the site in turn. */
	for (uint64_t size = 1; vaddr + size <= site_vaddr; size++) {
		CLEANUP(object_unref_at) struct object *object = NULL;
		struct site site;

		for (int i = 0; i < 2; i++)
			file.segments[i] =
				(Elf64_Phdr){ .p_type = PT_LOAD,
					      .p_flags = PF_R | PF_X,
					      .p_offset = sizeof(file) - sizeof(file.code),
					      .p_vaddr = vaddr,
					      .p_filesz = i ? sizeof(file.code) : size,
					      .p_memsz = i ? sizeof(file.code) : size };
		require(!object_from_memory(&file, sizeof(file), "overlapping", &object));
		site_describe_declared(object, site_vaddr, &site);
		assert_false(site.ends_call);
		assert_int_equal(site.source, RULE_NONE);
	}
}

TEST(dwarf_expressions_compute_and_never_run_away)
{
	/* As in a PLT: sp + 8, plus 8 if another register's low four bits are 11 or more. */
	static const uint8_t plt[] = { DW_OP_breg0 + REG_SP,
				       8,
				       DW_OP_breg0 + REG_FP,
				       0,
				       DW_OP_lit15,
				       DW_OP_and,
				       DW_OP_lit11,
				       DW_OP_ge,
				       DW_OP_lit3,
				       DW_OP_shl,
				       DW_OP_plus };
	static const uint8_t indirect[] = { DW_OP_breg0 + REG_SP, 8, DW_OP_deref, DW_OP_plus_uconst,
					    8 };
	static const uint8_t endless[] = { DW_OP_skip, 0xfd, 0xff };
	struct registers registers = { .values = { [REG_SP] = 1000, [REG_FP] = 0x1b },
				       .known = ALL_REGISTERS };
	struct stack_memory memory = { { { 1000, 16, (const uint8_t *)(uint64_t[]){ 0, 500 } } } };
	struct dwarf_context context = { &registers, &memory, NULL };
	uint64_t result;

	assert_true(!dwarf_evaluate(cursor_over(plt, sizeof(plt)), &context, &result) &&
		    result == 1016);
	assert_true(!dwarf_evaluate(cursor_over(indirect, sizeof(indirect)), &context, &result) &&
		    result == 508);
	assert_int_equal(dwarf_evaluate(cursor_over(endless, sizeof(endless)), &context, &result),
			 -EINVAL);
	for (int i = 0; i < 100000; i++) {
		uint8_t code[sizeof(plt)];

		random_damage(memcpy(code, plt, sizeof(plt)), sizeof(code));
		int error = dwarf_evaluate(cursor_over(code, sizeof(code)), &context, &result);

		assert_true(!error || error == -EINVAL || error == -EFAULT);
	}
}
