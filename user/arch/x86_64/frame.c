/*
 * Frame layouts for code that ships with neither unwind rules nor frame pointers: musl, start-up
 * files, the PLTs of lld and mold. We follow every path from the function's start and track what
 * each instruction does to the stack, until one path arrives at the address in question.
 */
#include "arch/x86_64/decode.h"

#define UNKNOWN INT32_MIN
#define FUNCTION_ALIGNMENT 16
/* Each check may read the whole function again. */
#define CHECKS_MAX_COUNT 64
#define FRAME_MAX_BYTES (1 << 28)

struct path {
	uint64_t function_vaddr, vaddr;
	int32_t sp_depth, fp_depth; /* how far each lies below the CFA, or UNKNOWN */
	int32_t saved_at[REG_COUNT];
	bool is_outermost;
};

struct walk {
	const struct code *code;
	uint64_t goal_vaddr;
	uint8_t *visited;
	unsigned int checks;
	VEC(struct path) pending;
	struct path resume; /* the state for code that no direct branch reaches */
};

static const struct path at_entry = { .sp_depth = 8, .fp_depth = UNKNOWN };

static int32_t deeper(int32_t depth, int64_t bytes)
{
	if (depth == UNKNOWN || bytes < -FRAME_MAX_BYTES || bytes > FRAME_MAX_BYTES ||
	    llabs(depth + bytes) > FRAME_MAX_BYTES)
		return UNKNOWN;
	return (int32_t)(depth + bytes);
}

static enum arch_register register_of(const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? x86_register(operand->reg.value) :
							      REG_COUNT;
}

static int32_t depth_of_register(const struct path *path, enum arch_register reg)
{
	if (reg == REG_SP)
		return path->sp_depth;
	return reg == REG_FP ? path->fp_depth : UNKNOWN;
}

static int32_t depth_of_address(const struct path *path, const ZydisDecodedOperand *operand)
{
	if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.index != ZYDIS_REGISTER_NONE)
		return UNKNOWN;
	return deeper(depth_of_register(path, x86_register(operand->mem.base)),
		      -operand->mem.disp.value);
}

static void save(struct path *path, enum arch_register reg, int32_t depth)
{
	if ((arch.preserved_registers >> reg & 1) && !path->saved_at[reg] && depth > 0)
		path->saved_at[reg] = -depth;
}

static void pop(struct path *path, enum arch_register reg)
{
	if (reg < REG_COUNT && path->sp_depth != UNKNOWN && path->saved_at[reg] == -path->sp_depth)
		path->saved_at[reg] = 0;
	path->sp_depth = reg == REG_SP ? UNKNOWN : deeper(path->sp_depth, -8);
	if (reg == REG_FP)
		path->fp_depth = UNKNOWN;
}

/* The depth of the value that an instruction writes to its first operand. */
static int32_t depth_of_result(const struct path *path, const struct decoded *decoded)
{
	const ZydisDecodedOperand *source = &decoded->operands[1];
	int32_t before = depth_of_register(path, register_of(&decoded->operands[0]));
	bool is_constant = source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;

	switch (decoded->info.mnemonic) {
	case ZYDIS_MNEMONIC_MOV:
		return depth_of_register(path, register_of(source));
	case ZYDIS_MNEMONIC_LEA:
		return depth_of_address(path, source);
	case ZYDIS_MNEMONIC_SUB:
		return is_constant ? deeper(before, source->imm.value.s) : UNKNOWN;
	case ZYDIS_MNEMONIC_ADD:
		return is_constant ? deeper(before, -source->imm.value.s) : UNKNOWN;
	default:
		return UNKNOWN;
	}
}

static void apply(struct path *path, const struct decoded *decoded)
{
	const ZydisDecodedOperand *operands = decoded->operands;
	size_t count = decoded->info.operand_count_visible;
	enum arch_register first = count > 0 ? register_of(&operands[0]) : REG_COUNT;
	enum arch_register second = count > 1 ? register_of(&operands[1]) : REG_COUNT;

	switch (decoded->info.mnemonic) {
	case ZYDIS_MNEMONIC_PUSH:
	case ZYDIS_MNEMONIC_PUSHFQ:
		path->sp_depth = deeper(path->sp_depth, 8);
		save(path, first, path->sp_depth);
		return;
	case ZYDIS_MNEMONIC_POP:
	case ZYDIS_MNEMONIC_POPFQ:
		pop(path, first);
		return;
	case ZYDIS_MNEMONIC_LEAVE:
		path->sp_depth = path->fp_depth;
		pop(path, REG_FP);
		return;
	case ZYDIS_MNEMONIC_MOV:
		if (second == REG_FP && path->fp_depth == UNKNOWN)
			save(path, REG_FP, depth_of_address(path, &operands[0]));
		break;
	case ZYDIS_MNEMONIC_XOR:
		/* The ABI's mark of a first frame; any other function would save it first. */
		if (first == REG_FP && second == REG_FP && !path->saved_at[REG_FP])
			path->is_outermost = true;
		break;
	default:
		break;
	}
	if ((first == REG_SP || first == REG_FP) &&
	    (operands[0].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)) {
		int32_t depth = count > 1 ? depth_of_result(path, decoded) : UNKNOWN;

		*(first == REG_SP ? &path->sp_depth : &path->fp_depth) = depth;
	}
}

/* Takes one instruction, and queues where it may branch to. False where the path ends. */
static bool step(struct walk *walk, struct path *path, struct insn *insn)
{
	uint64_t offset = path->vaddr - walk->code->vaddr;
	struct decoded decoded;

	*insn = (struct insn){ .flow = FLOW_TRAP };
	if (x86_decode_operands(walk->code, path->vaddr, &decoded) || walk->visited[offset])
		return false;
	*insn = decoded.insn;
	memset(walk->visited + offset, 1, insn->length);
	apply(path, &decoded);
	path->vaddr += insn->length;
	if (insn->flow == FLOW_BRANCH || (insn->flow == FLOW_JUMP && insn->target_vaddr)) {
		vec_push(&walk->pending, *path);
		vec_last(&walk->pending)->vaddr = insn->target_vaddr;
	}
	return insn->flow != FLOW_JUMP && insn->flow != FLOW_RETURN && insn->flow != FLOW_TRAP;
}

/* A call that never returns can be the last instruction before the next function. */
static bool may_leave_function(const struct walk *walk, const struct path *path,
			       const struct insn *last)
{
	struct insn next;

	return last->flow == FLOW_CALL &&
	       (path->vaddr % FUNCTION_ALIGNMENT == 0 ||
		(x86_decode(walk->code, path->vaddr, &next) == 0 && next.is_padding));
}

/* False if the path arrives at a return with more or less on the stack than its address. */
static bool is_balanced(const struct code *code, struct path path)
{
	AUTO_FREE uint8_t *visited = xcalloc(code->size, 1);
	struct walk walk = { .code = code, .visited = visited };
	struct insn insn = { 0 };

	vec_push(&walk.pending, path);
	while (walk.pending.count && insn.flow != FLOW_RETURN) {
		path = walk.pending.items[--walk.pending.count];
		while (step(&walk, &path, &insn) && !may_leave_function(&walk, &path, &insn))
			continue;
	}
	vec_free(&walk.pending);
	return insn.flow != FLOW_RETURN || path.sp_depth == UNKNOWN ||
	       path.sp_depth == at_entry.sp_depth;
}

static bool passes_check(struct walk *walk, const struct path *path)
{
	return walk->checks++ >= CHECKS_MAX_COUNT || is_balanced(walk->code, *path);
}

/* Follows one path until it ends. True if it stopped at the goal. */
static bool follow(struct walk *walk, struct path *path)
{
	for (;;) {
		struct path before = *path;
		struct insn insn;
		bool goes_on = step(walk, path, &insn);

		if (walk->goal_vaddr - before.vaddr < insn.length) {
			*path = before;
			return true;
		}
		/* A switch: its cases start in this state. */
		if (insn.flow == FLOW_JUMP && !insn.target_vaddr && !insn.slot_vaddr &&
		    path->sp_depth != at_entry.sp_depth)
			walk->resume = *path;
		if (!goes_on ||
		    (may_leave_function(walk, path, &insn) && !passes_check(walk, path)))
			return false;
	}
}

/* The first instruction from vaddr on that no path has reached, padding aside. */
static uint64_t next_unvisited(const struct walk *walk, uint64_t vaddr)
{
	struct insn insn;

	while (vaddr < walk->goal_vaddr) {
		if (walk->visited[vaddr - walk->code->vaddr])
			vaddr++;
		else if (x86_decode(walk->code, vaddr, &insn) == 0 && insn.is_padding)
			vaddr += insn.length;
		else
			break;
	}
	return vaddr;
}

/* Code that no branch reaches is a case of a switch, or another function. */
static bool search(struct walk *walk, struct path *path)
{
	for (uint64_t vaddr = walk->code->vaddr; vaddr <= walk->goal_vaddr;
	     vaddr = next_unvisited(walk, vaddr + 1)) {
		struct path start = walk->resume;

		start.vaddr = vaddr;
		if (!start.function_vaddr || !passes_check(walk, &start)) {
			start = walk->resume = at_entry;
			start.function_vaddr = start.vaddr = vaddr;
			if (!passes_check(walk, &start))
				return false;
		}
		vec_push(&walk->pending, start);
		while (walk->pending.count) {
			*path = walk->pending.items[--walk->pending.count];
			if (follow(walk, path))
				return true;
		}
	}
	return false;
}

int x86_infer_frame(const struct code *code, uint64_t vaddr, struct frame_layout *layout)
{
	if (vaddr - code->vaddr >= code->size)
		return -ENOENT;
	AUTO_FREE uint8_t *visited = xcalloc(code->size, 1);
	struct walk walk = {
		.code = code, .goal_vaddr = vaddr, .visited = visited, .resume = at_entry
	};
	struct path path;
	bool found = search(&walk, &path);

	vec_free(&walk.pending);
	if (!found)
		return -ENOENT;
	/* The frame pointer is the safer base, for it survives pushes in a loop and alloca. */
	bool by_fp = path.fp_depth > 0 && path.saved_at[REG_FP] == -path.fp_depth;

	*layout = (struct frame_layout){
		.function_vaddr = path.function_vaddr,
		.is_outermost = path.is_outermost,
		.cfa_register = by_fp ? REG_FP : REG_SP,
		.cfa_offset = by_fp ? path.fp_depth : path.sp_depth,
	};
	memcpy(layout->saved_at, path.saved_at, sizeof(layout->saved_at));
	layout->saved_at[REG_PC] = -8;
	return layout->cfa_offset > 0 || layout->is_outermost ? 0 : -ENOENT;
}

static bool starts_with(const struct code *code, const char *bytes)
{
	return code && code->size >= strlen(bytes) && !memcmp(code->bytes, bytes, strlen(bytes));
}

struct frame_layout x86_usual_frame(const struct code *next)
{
	struct frame_layout layout = { .cfa_register = REG_FP, .cfa_offset = 16 };

	layout.saved_at[REG_PC] = -8;
	/* push %rbp, endbr64, ret, ret $N */
	if (starts_with(next, "\x55") || starts_with(next, "\xf3\x0f\x1e\xfa\x55") ||
	    starts_with(next, "\xc3") || starts_with(next, "\xc2")) {
		layout.cfa_register = REG_SP;
		layout.cfa_offset = 8;
		return layout;
	}
	/* mov %rsp,%rbp in its two encodings */
	if (starts_with(next, "\x48\x89\xe5") || starts_with(next, "\x48\x8b\xec"))
		layout.cfa_register = REG_SP;
	layout.saved_at[REG_FP] = -16;
	return layout;
}

struct frame_layout x86_frame_of_size(int32_t frame_bytes)
{
	struct frame_layout layout = { .cfa_register = REG_SP,
				       .cfa_offset = MIN(frame_bytes, FRAME_MAX_BYTES) + 8 };

	layout.saved_at[REG_PC] = -8;
	layout.saved_at[REG_FP] = frame_bytes ? -16 : 0;
	return layout;
}

bool x86_is_sigreturn(const struct code *code)
{
	/* mov $15,%rax; syscall */
	static const uint8_t trampoline[] = { 0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05 };

	return code->size >= sizeof(trampoline) &&
	       !memcmp(code->bytes, trampoline, sizeof(trampoline));
}

struct frame_layout x86_frame_of_pushes(int32_t size, uint64_t fp_above_sp)
{
	bool saves_frame_pointer = fp_above_sp == (uint64_t)size - 16;

	return (struct frame_layout){
		.cfa_register = REG_SP,
		.cfa_offset = size,
		.saved_at = { [REG_PC] = -8, [REG_FP] = saves_frame_pointer ? -16 : 0 }
	};
}

struct frame_layout x86_signal_frame(void)
{
	/* The stack pointer is at a ucontext, whose registers start 40 bytes in. */
	static const enum arch_register order[] = {
		REG_8,	REG_9,	REG_10, REG_11, REG_12, REG_13, REG_14, REG_15, REG_DI,
		REG_SI, REG_FP, REG_BX, REG_DX, REG_AX, REG_CX, REG_SP, REG_PC,
	};
	struct frame_layout layout = { .cfa_register = REG_SP };

	for (int i = 0; i < (int)ARRAY_SIZE(order); i++)
		layout.saved_at[order[i]] = 40 + 8 * i;
	return layout;
}
