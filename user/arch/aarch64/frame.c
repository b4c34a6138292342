/*
 * Where the frames of AArch64 keep their callers' state. A function that calls others saves the
 * frame pointer and the link register side by side, as a frame record, and points its frame pointer
 * at that. GCC puts the record at the bottom of the frame, and most others put it at the top.
 */
#include "arch/aarch64/encoding.h"
#include "arch/frame_walk.h"

#define RECORD_BYTES 16
#define SYSCALL_EXIT 93
#define MOV_FP_ZERO 0xd280001dU
#define MOV_FP_XZR 0xaa1f03fdU

static void set_depth(struct frame_path *path, enum arch_register reg, int32_t depth)
{
	if (reg == REG_SP)
		path->sp_depth = depth;
	else if (reg == REG_FP)
		path->fp_depth = depth;
}

static void apply_transfer(struct frame_path *path, const struct a64_transfer *transfer)
{
	int32_t base_depth = frame_depth_of(path, transfer->base);

	for (int i = 0; i < 2; i++) {
		enum arch_register reg = transfer->registers[i];
		int32_t depth = frame_deeper(base_depth, -transfer->offset - i * transfer->size);

		if (transfer->is_load) {
			frame_restore(path, reg, depth);
			set_depth(path, reg, DEPTH_UNKNOWN);
		} else if (transfer->size == sizeof(uint64_t)) {
			frame_save(path, reg, depth);
		}
	}
	if (transfer->base_change)
		set_depth(path, transfer->base, frame_deeper(base_depth, -transfer->base_change));
}

/* For a large frame: "mov x12, size; sub sp, sp, x12", and the same with add. */
static bool moves_sp_by_register(const struct code *code, uint64_t vaddr, int32_t *constant)
{
	uint32_t word = a64_word_at(code, vaddr), before = a64_word_at(code, vaddr - A64_BYTES);

	*constant = (int32_t)a64_field(before, 5, 16) * (a64_field(word, 30, 1) ? -1 : 1);
	return (word & 0xbfe0ffff) == 0x8b2063ff && (before & 0xffe00000) == 0xd2800000 &&
	       a64_rd(before) == a64_field(word, 16, 5);
}

/*
 * The ABI's mark of a first frame is a frame pointer of zero; any other function would save it
 * first. musl starts a thread without that, but exits as soon as the thread's function returns.
 */
static bool marks_first_frame(const struct code *code, const struct frame_path *path)
{
	uint32_t word = a64_word_at(code, path->vaddr);

	return !path->saved_at[REG_FP] &&
	       (word == MOV_FP_ZERO || word == MOV_FP_XZR ||
		(a64_flow(a64_word_at(code, path->vaddr + A64_BYTES)) == FLOW_CALL &&
		 a64_word_at(code, path->vaddr + 2ULL * A64_BYTES) ==
			 A64_CHOOSE_SYSCALL(SYSCALL_EXIT)));
}

static int decode_and_apply(const struct code *code, struct frame_path *path, struct insn *insn)
{
	uint32_t word = a64_word_at(code, path->vaddr);
	struct a64_transfer transfer;
	int32_t constant;
	int error = a64_decode(code, path->vaddr, insn);

	if (error)
		return error;
	path->is_outermost |= marks_first_frame(code, path);
	if (a64_read_transfer(word, &transfer))
		apply_transfer(path, &transfer);
	else if (a64_adds_constant(word, &constant) ||
		 moves_sp_by_register(code, path->vaddr, &constant))
		set_depth(path, a64_rd(word),
			  frame_deeper(frame_depth_of(path, a64_rn(word)), -constant));
	else if (insn->written >> a64_rd(word) & 1)
		set_depth(path, a64_rd(word), DEPTH_UNKNOWN);
	return 0;
}

static bool pushes_record(uint32_t word)
{
	struct a64_transfer transfer;

	return a64_read_transfer(word, &transfer) && !transfer.is_load && transfer.base == REG_SP &&
	       transfer.base_change < 0 && transfer.registers[0] == REG_FP &&
	       transfer.registers[1] == REG_LR;
}

static bool may_start_function(const struct code *code, uint64_t vaddr)
{
	uint32_t word = a64_word_at(code, vaddr);

	return !word || word == A64_NOP || pushes_record(word) || a64_is_landing_pad(word) ||
	       a64_signs_or_checks_lr(word);
}

int a64_infer_frame(const struct code *code, uint64_t vaddr, struct frame_layout *layout)
{
	static const struct frame_effects effects = { decode_and_apply, may_start_function };
	int error = frame_walk(&effects, code, vaddr, layout);

	if (!error)
		layout->saved_at[REG_PC] = layout->saved_at[REG_LR];
	return error;
}

static struct frame_layout frame_below_record(enum arch_register base, int32_t cfa_offset)
{
	return (struct frame_layout){ .cfa_register = base,
				      .cfa_offset = cfa_offset,
				      .saved_at = { [REG_FP] = -16, [REG_PC] = -8 } };
}

struct frame_layout a64_usual_frame(const struct code *next)
{
	/* The caller may not have said at which address the code lies. */
	uint32_t word = next ? a64_word_at(&(struct code){ next->bytes, next->size, 0 }, 0) : 0;

	if (pushes_record(word) || a64_signs_or_checks_lr(word) || a64_flow(word) == FLOW_RETURN)
		return (struct frame_layout){ .cfa_register = REG_SP };
	struct frame_layout layout =
		frame_below_record(word == A64_MOV_FP_SP ? REG_SP : REG_FP, RECORD_BYTES);

	layout.may_end_higher = true;
	return layout;
}

/* As Go lays it out: the link register at the stack pointer, and the frame pointer just below. */
struct frame_layout a64_frame_of_size(int32_t frame_bytes)
{
	struct frame_layout layout = { .cfa_register = REG_SP,
				       .cfa_offset = MIN(frame_bytes, FRAME_MAX_BYTES) };

	if (frame_bytes > 0) {
		layout.saved_at[REG_PC] = -layout.cfa_offset;
		layout.saved_at[REG_FP] = -layout.cfa_offset - 8;
	}
	return layout;
}

/* The first push of any code that calls is its frame record. */
struct frame_layout a64_frame_of_pushes(int32_t size, uint64_t fp_above_sp)
{
	return frame_below_record(REG_SP, size);
}

struct frame_layout a64_signal_frame(void)
{
	struct frame_layout layout = { .cfa_register = REG_SP };

	for (int i = 0; i < REG_COUNT; i++)
		layout.saved_at[i] = A64_SIGNAL_REGISTERS_AT + 8 * i;
	return layout;
}

size_t a64_sigreturn_bytes(const struct code *code)
{
	return a64_word_at(code, code->vaddr) == A64_CHOOSE_SYSCALL(A64_SYSCALL_RT_SIGRETURN) &&
			       a64_word_at(code, code->vaddr + A64_BYTES) == A64_SVC ?
		       2 * A64_BYTES :
		       0;
}
