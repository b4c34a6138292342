/* Where probes go in functions of x86-64 code, and which functions may get the trampoline. */
#include "elf/usdt_notes.h"
#include "unit.h"
#include "uprobe/placement.h"
#include "uprobe/safety.h"
#include "uprobe/tiny_elf.h"

#define ENDBR "\xf3\x0f\x1e\xfa"
#define PUSH_RBX "\x53"
#define POP_RBX "\x5b"
#define CLEAR_EDI "\x31\xff"
#define RET "\xc3"

#define READER(name) CLEANUP(code_reader_free_at) struct code_reader *name

static struct code_reader *read_file(struct tiny_elf *elf)
{
	CLEANUP(object_unref_at) struct object *object = tiny_finish(elf);

	return code_reader_new(object);
}

static struct entry_probe entry_of(struct code_reader *reader, uint64_t vaddr,
				   struct entry_needs needs)
{
	const struct body *body = code_reader_body(reader, vaddr);
	struct entry_probe entry;

	require(body && placement_entry(reader, body, vaddr, &needs, &entry) == 0);
	return entry;
}

TEST(entry_probe_moves_to_a_cheap_instruction_unless_an_argument_would_be_gone)
{
	struct tiny_elf elf = { 0 };
	uint64_t start = TINY_FUNCTION(&elf, "f", ENDBR CLEAR_EDI PUSH_RBX POP_RBX RET);
	READER(reader) = read_file(&elf);
	struct entry_probe moved = entry_of(reader, start, (struct entry_needs){ 0 }),
			   kept = entry_of(
				   reader, start,
				   (struct entry_needs){ .registers = REGISTER_BIT(REG_DI) });

	assert_true(moved.elf_vaddr == start + 6 && moved.is_emulated);
	assert_true(kept.elf_vaddr <= start + 4 && !kept.is_emulated);
}

TEST(entry_probe_stays_before_an_instruction_that_another_function_jumps_to)
{
	struct tiny_elf elf = { 0 };
	uint64_t start = TINY_FUNCTION(&elf, "f", CLEAR_EDI PUSH_RBX POP_RBX RET);

	TINY_FUNCTION(&elf, "shares_its_tail", "\xeb\xfb");
	READER(reader) = read_file(&elf);

	assert_int_equal(entry_of(reader, start, (struct entry_needs){ 0 }).elf_vaddr, start);
}

TEST(only_in_go_does_the_entry_probe_pass_a_stack_check)
{
	for (int is_go = 0; is_go < 2; is_go++) {
		struct tiny_elf elf = { .extra_name = is_go ? ".go.buildinfo" : NULL };
		/* cmp 16(%r14), %rsp; jbe grow; push; pop; ret; grow: call morestack; jmp start */
		uint64_t start = TINY_FUNCTION(&elf, "main.f",
					       "\x49\x3b\x66\x10\x76\x03" PUSH_RBX POP_RBX RET
					       "\xe8\x02\x00\x00\x00\xeb\xf0");
		uint64_t leaf = TINY_FUNCTION(&elf, "runtime.morestack", RET);
		READER(reader) = read_file(&elf);
		struct entry_probe entry = entry_of(reader, start, (struct entry_needs){ 0 });

		assert_int_equal(entry.elf_vaddr, start + (is_go ? 6 : 4));
		assert_int_equal(entry.is_in_loop, !is_go);
		assert_int_equal(safety_hazard(reader, leaf) != NULL, is_go);
	}
}

TEST(exits_include_those_of_a_tail_callee_and_jumps_that_cannot_be_followed)
{
	struct tiny_elf elf = { 0 };
	/* je callee; jmp *%rax */
	uint64_t start = TINY_FUNCTION(&elf, "f", "\x74\x02\xff\xe0"),
		 callee = TINY_FUNCTION(&elf, "callee", CLEAR_EDI RET);
	READER(reader) = read_file(&elf);
	exit_probe_vec exits = { 0 };

	assert_true(placement_exits(reader, code_reader_body(reader, start), &exits));
	require(exits.count == 2);
	assert_true(exits.items[0].elf_vaddr == start + 2 && exits.items[0].is_jump);
	assert_true(exits.items[1].elf_vaddr == callee + 2 && !exits.items[1].is_jump);
	vec_free(&exits);
}

TEST(trampoline_is_refused_for_each_hazard_also_in_a_callee)
{
#define CASE(bytes, hazard)                      \
	{                                        \
		bytes, sizeof(bytes) - 1, hazard \
	}
	static const struct {
		const char *bytes;
		size_t size;
		const char *hazard;
	} cases[] = {
		CASE(CLEAR_EDI RET, NULL),
		CASE("\x0f\x05" RET, "system call"),
		CASE("\xff\xd0" RET, "indirect call"),
		CASE("\x48\x8b\x04\x24" RET, "reads its return address"),
		CASE("\x48\x89\xfc" RET, "switches stacks"),
		CASE("\xe8\xfb\xff\xff\xff" RET, "recursive"),
		CASE(CLEAR_EDI, "past its end"),
		CASE("\x06" RET, "could not be decoded"),
	};
#undef CASE

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct tiny_elf elf = { 0 };
		uint64_t caller = TINY_FUNCTION(&elf, "caller", "\xe8\x01\x00\x00\x00" RET);

		tiny_add_function(&elf, "callee", cases[i].bytes, cases[i].size);
		READER(reader) = read_file(&elf);
		const char *hazard = safety_hazard(reader, caller);

		assert_true(cases[i].hazard ? hazard && strstr(hazard, cases[i].hazard) : !hazard);
	}
}

TEST(a_shared_piece_has_the_hazard_of_the_function_that_it_rejoins)
{
	struct tiny_elf elf = { 0 };
	/* je piece; syscall; ret. The piece jumps to the syscall, and other to the piece. */
	uint64_t first = TINY_FUNCTION(&elf, "first", "\x74\x03\x0f\x05" RET);

	TINY_FUNCTION(&elf, "first.cold", "\xeb\xfb");
	uint64_t other = TINY_FUNCTION(&elf, "other", "\xeb\xfc");
	READER(reader) = read_file(&elf);

	assert_non_null(safety_hazard(reader, first));
	assert_string_equal(safety_hazard(reader, other) ?: "none", safety_hazard(reader, first));
}

TEST(caller_probe_goes_only_after_a_real_call)
{
	struct tiny_elf elf = { 0 };
	/* call *%rax; a mov whose constant ends like one; ret */
	uint64_t start = TINY_FUNCTION(&elf, "f", "\xff\xd0\xb8\x90\x90\xff\xd0" RET);
	READER(reader) = read_file(&elf);

	for (uint64_t offset = 0; offset < 8; offset++)
		assert_int_equal(placement_call_before(reader, start + offset) != NULL,
				 offset == 2);
}

TEST(usdt_note_counts_only_at_a_no_op_in_our_own_kind_of_code)
{
	for (int fault = 0; fault < 3; fault++) {
		struct __attribute__((packed)) {
			uint32_t owner_size, data_size, type;
			char owner[8];
			uint64_t site, base, semaphore;
			char texts[8];
		} note = { 8, 32, 3, "stapsdt", TINY_VADDR + (fault == 1), 0, 0, "app\0go\0" };
		struct tiny_elf elf = { .machine = fault == 2 ? EM_AARCH64 : 0,
					.extra_name = ".note.stapsdt",
					.extra = &note,
					.extra_size = sizeof(note) };

		TINY_FUNCTION(&elf, "f", "\x90" RET);
		CLEANUP(object_unref_at) struct object *object = tiny_finish(&elf);
		CLEANUP(usdt_notes_free) usdt_note_vec notes = { 0 };

		usdt_notes_read(object, &notes);
		assert_int_equal(notes.count, !fault);
	}
}

/* What the generator below knows of an instruction, without the decoder's help. */
struct known {
	const char *bytes;
	int written; /* a register other than the stack pointer, or -1 */
	int pushed_bytes;
	bool is_unprobeable;
};

static const struct known plain[] = {
	{ PUSH_RBX, -1, 8, false },
	{ "\x41\x57", -1, 8, false }, /* push %r15 */
	{ "\x48\x83\xec\x18", -1, 0x18, false }, /* sub $0x18, %rsp */
	{ CLEAR_EDI, REG_DI, 0, false },
	{ "\x48\x89\xd6", REG_SI, 0, false }, /* mov %rdx, %rsi */
	{ "\xba\xc3\xc3\x55\x90", REG_DX, 0, false }, /* a constant that looks like instructions */
	{ "\x48\x85\xff", -1, 0, false }, /* test %rdi, %rdi */
	{ "\xc5\xf9\xef\xc0", -1, 0, true }, /* vpxor */
	{ "\xf0\xff\x07", -1, 0, true }, /* lock incl (%rdi) */
};

#define GENERATED_MAX_INSNS 12

struct generated {
	uint8_t bytes[128];
	size_t size, count;
	struct generated_insn {
		size_t offset;
		const struct known *known; /* NULL for a branch, a jump or a return */
		bool is_return, is_branched_to;
	} insns[2 * GENERATED_MAX_INSNS + 1];
};

static void emit(struct generated *function, const void *bytes, size_t size,
		 const struct known *known)
{
	function->insns[function->count++] =
		(struct generated_insn){ function->size, known,
					 .is_return = size == 1 && *(const char *)bytes == *RET };
	memcpy(function->bytes + function->size, bytes, size);
	function->size += size;
}

/* Plain instructions, loops, early returns, and jumps over data, as assembly has them. */
static void generate(struct generated *function)
{
	for (uint64_t left = random_below(GENERATED_MAX_INSNS); left--;) {
		const struct known *known = &plain[random_below(ARRAY_SIZE(plain))];
		uint64_t kind = random_below(10);

		if (kind == 0 && function->count) {
			struct generated_insn *target =
				&function->insns[random_below(function->count)];

			target->is_branched_to = true;
			emit(function, (uint8_t[]){ 0x75, target->offset - function->size - 2 }, 2,
			     NULL);
		} else if (kind == 1) {
			emit(function, "\x74\x01", 2, NULL);
			emit(function, RET, 1, NULL);
		} else if (kind == 2) {
			emit(function, "\xeb\x03", 2, NULL);
			for (int i = 0; i < 3; i++)
				function->bytes[function->size++] =
					random_below(2) ? 0xc3 : random_bits();
		} else {
			emit(function, known->bytes, strlen(known->bytes), known);
		}
	}
	emit(function, RET, 1, NULL);
}

/* The entry probe must see each call once, and with all that it needs as the caller left it. */
static void check_entry(const struct generated *function, struct entry_needs needs,
			struct entry_probe entry)
{
	const struct generated_insn *at = function->insns;
	uint32_t pushed_bytes = 0;

	for (; TINY_VADDR + at->offset < entry.elf_vaddr; at++) {
		require(at->known && !at[1].is_branched_to);
		assert_false(at->known->written >= 0 &&
			     (needs.registers >> at->known->written & 1));
		pushed_bytes += at->known->pushed_bytes;
	}
	assert_int_equal(TINY_VADDR + at->offset, entry.elf_vaddr);
	assert_false(at->known && at->known->is_unprobeable);
	assert_int_equal(entry.is_in_loop, function->insns[0].is_branched_to);
	assert_int_equal(entry.pushed_bytes, needs.knows_sp ? pushed_bytes : 0);
	assert_false(needs.keeps_sp && pushed_bytes);
}

TEST(probes_in_any_function_lie_on_instructions_and_see_each_call_once)
{
	size_t moved = 0;

	for (int round = 0; round < 2000; round++) {
		struct generated function = { 0 };
		struct tiny_elf elf = { 0 };

		generate(&function);
		tiny_add_function(&elf, "f", function.bytes, function.size);
		READER(reader) = read_file(&elf);
		const struct body *body = code_reader_body(reader, TINY_VADDR);
		struct entry_needs needs = { .registers = random_bits() & ALL_REGISTERS &
							  ~REGISTER_BIT(REG_SP),
					     .knows_sp = random_below(2),
					     .keeps_sp = random_below(2) };
		struct entry_probe entry;
		exit_probe_vec exits = { 0 };
		size_t returns = 0;

		require(body && body->insns.count == function.count);
		assert_true(placement_exits(reader, body, &exits));
		for (size_t i = 0; i < function.count; i++) {
			uint64_t vaddr = TINY_VADDR + function.insns[i].offset;

			assert_int_equal(body->insns.items[i].vaddr, vaddr);
			if (function.insns[i].is_return)
				require(returns < exits.count &&
					exits.items[returns++].elf_vaddr == vaddr);
		}
		assert_int_equal(exits.count, returns);
		vec_free(&exits);
		if (placement_entry(reader, body, TINY_VADDR, &needs, &entry)) {
			assert_true(function.insns[0].known &&
				    function.insns[0].known->is_unprobeable);
			continue;
		}
		check_entry(&function, needs, entry);
		moved += entry.elf_vaddr != TINY_VADDR;
	}
	assert_true(moved > 200);
}

TEST(in_random_bytes_no_two_instructions_that_may_be_probed_overlap)
{
	for (int round = 0; round < 2000; round++) {
		struct tiny_elf elf = { .extra_name = round % 2 ? ".go.buildinfo" : NULL };
		uint8_t bytes[32];

		/* Short branches are made likely, for they lead into the middle of others. */
		for (size_t i = 0; i < sizeof(bytes); i++)
			bytes[i] = random_below(3) ? random_bits() : i % 2 ? random_below(8) : 0x74;
		tiny_add_function(&elf, "f", bytes, sizeof(bytes));
		READER(reader) = read_file(&elf);
		const struct body *body = code_reader_body(reader, TINY_VADDR);
		uint64_t end = TINY_VADDR;

		require(body);
		vec_each(&body->insns, each) {
			assert_true(each->vaddr >= end);
			end = each->vaddr + each->insn.length;
		}
		assert_true(end <= TINY_VADDR + sizeof(bytes));
	}
}
